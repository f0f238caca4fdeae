"""Rerunning a batch from a given layer up, reusing what the layers below it computed."""

import copy
from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn

from kattn_core.model.families import Family


class Replay:
    """Run `recording` once on a batch; after that `from_layer(n)` skips the first n layers for that batch."""

    def __init__(self, body: Any, family: Family) -> None:
        self._body, self._path = body, family.blocks
        self._blocks = body.get_submodule(self._path)
        self._outputs: list[Any] = []
        self.recording = self._with(_Recorded(block, self._outputs) for block in self._blocks)

    def from_layer(self, layer: int, copies: int = 1) -> nn.Module:
        """With `copies`, for a batch that holds all the rows that many times over."""
        pairs = zip(self._blocks[:layer], self._outputs, strict=False)
        return self._with([*(_Constant(block, output, copies) for block, output in pairs), *self._blocks[layer:]])

    def _with(self, blocks: Iterable[nn.Module]) -> nn.Module:
        return _replaced(self._body, self._path.split("."), nn.ModuleList(blocks))


def _replaced(module: Any, path: list[str], new: nn.Module) -> nn.Module:
    """A shallow copy with one submodule swapped, so the shared model is never touched."""
    if not path:
        return new
    clone = copy.copy(module)
    clone.__dict__["_modules"] = module._modules | {path[0]: _replaced(module._modules[path[0]], path[1:], new)}
    return clone


class _StandIn(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block
        self.attention_type = getattr(block, "attention_type", None)  # ModernBERT picks each layer's mask by it


class _Recorded(_StandIn):
    def __init__(self, block: nn.Module, outputs: list[Any]) -> None:
        super().__init__(block)
        self.outputs = outputs

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        self.outputs.append(self.block(*arguments, **keywords))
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
