"""Rerunning a batch from a given layer up, reusing what the layers below it computed."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from kattn_core.model.info import Family
from kattn_core.model.model import with_module


class Replay:
    """Run `recording` once on a batch; after that `from_layer(n)` skips the first n layers for that batch.

    While recording, each layer is run by `around(layer, forward, states)`, if that is given.
    """

    def __init__(self, body: Any, family: Family, around: Callable[..., Any] | None = None) -> None:
        self._body, self._path = body, family.blocks
        self._blocks = body.get_submodule(self._path)
        self._outputs: list[Any] = []
        self.recording = self._with(partial(_recorded, block, self._outputs, around) for block in self._blocks)

    def from_layer(self, layer: int, copies: int = 1) -> nn.Module:
        """With `copies`, for a batch that holds all the rows that many times over."""
        return self._with(partial(_constant, output, copies) for output in self._outputs[:layer])

    def every_depth(self, row: int, layers: range) -> nn.Module:
        """For a batch with a copy of that row for each of the layers, which ends with that layer's states."""
        is_tuple = isinstance(self._outputs[0], tuple)
        outputs = self._outputs[layers.start : layers.stop]
        stacked = torch.stack([(output[0] if is_tuple else output)[row].detach() for output in outputs])
        output = (stacked, *self._outputs[0][1:]) if is_tuple else stacked
        return self._with(partial(_constant, output, 1) for _ in self._blocks)

    def _with(self, forwards: Iterable[Callable[..., Any]]) -> nn.Module:
        """The body, with these in place of its lowest layers."""
        stand_ins = list(map(_StandIn, self._blocks, forwards))
        return with_module(self._body, self._path, nn.ModuleList([*stand_ins, *self._blocks[len(stand_ins) :]]))


class _StandIn(nn.Module):
    def __init__(self, block: nn.Module, forward: Callable[..., Any]) -> None:
        super().__init__()
        self.forward = forward
        self.attention_type = getattr(block, "attention_type", None)  # ModernBERT picks each layer's mask by it


def _recorded(
    block: nn.Module, outputs: list[Any], around: Any, states: Tensor, /, *arguments: Any, **keywords: Any
) -> Any:
    def forward(states: Tensor) -> Any:
        return block(states, *arguments, **keywords)

    outputs.append(around(len(outputs), forward, states) if around else forward(states))
    return outputs[-1]


def _constant(output: Any, copies: int, /, *_: Any, **__: Any) -> Any:
    if isinstance(output, tuple):
        return _constant(output[0], copies), *output[1:]
    return output if copies == 1 else output.repeat(copies, 1, 1)
