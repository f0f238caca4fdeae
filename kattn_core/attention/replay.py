"""Rerunning a batch from a given layer up, reusing what the layers below it computed."""

from collections.abc import Callable, Iterable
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
        self.recording = self._with(_Recorded(block, self._outputs, around) for block in self._blocks)

    def from_layer(self, layer: int, copies: int = 1) -> nn.Module:
        """With `copies`, for a batch that holds all the rows that many times over."""
        pairs = zip(self._blocks[:layer], self._outputs, strict=False)
        return self._with([*(_Constant(block, output, copies) for block, output in pairs), *self._blocks[layer:]])

    def every_depth(self, row: int, layers: range) -> nn.Module:
        """For a batch with a copy of that row for each of the layers, which ends with that layer's states."""
        is_tuple = isinstance(self._outputs[0], tuple)
        outputs = self._outputs[layers.start : layers.stop]
        stacked = torch.stack([(output[0] if is_tuple else output)[row].detach() for output in outputs])
        output = (stacked, *self._outputs[0][1:]) if is_tuple else stacked
        return self._with(_Constant(block, output, 1) for block in self._blocks)

    def _with(self, blocks: Iterable[nn.Module]) -> nn.Module:
        return with_module(self._body, self._path, nn.ModuleList(blocks))


class _StandIn(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block
        self.attention_type = getattr(block, "attention_type", None)  # ModernBERT picks each layer's mask by it


class _Recorded(_StandIn):
    def __init__(self, block: nn.Module, outputs: list[Any], around: Callable[..., Any] | None) -> None:
        super().__init__(block)
        self.outputs, self.around = outputs, around

    def forward(self, states: Tensor, *arguments: Any, **keywords: Any) -> Any:
        block = self.block

        def forward(states: Tensor) -> Any:
            return block(states, *arguments, **keywords)

        self.outputs.append(self.around(len(self.outputs), forward, states) if self.around else forward(states))
        return self.outputs[-1]


class _Constant(_StandIn):
    def __init__(self, block: nn.Module, output: Any, copies: int) -> None:
        super().__init__(block)
        self.output, self.copies = output, copies

    def forward(self, *_: Any, **__: Any) -> Any:
        if isinstance(self.output, tuple):
            return self._repeated(self.output[0]), *self.output[1:]
        return self._repeated(self.output)

    def _repeated(self, states: Tensor) -> Tensor:
        return states if self.copies == 1 else states.repeat(self.copies, 1, 1)
