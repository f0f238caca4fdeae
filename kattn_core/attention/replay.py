"""Rerunning a batch from a given layer up, reusing what the layers below it computed."""

import copy
from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn

from kattn_core.attention.families import Family


class Replay:
    """Run `recording` once on a batch; after that `from_layer(n)` skips the first n layers for that batch."""

    def __init__(self, network: Any, family: Family) -> None:
        self._network = network
        self._path = f"{network.base_model_prefix}.{family.blocks}"
        self._blocks = network.get_submodule(self._path)
        self._outputs: list[Any] = []
        self.recording = self._with(_Recorded(block, self._outputs) for block in self._blocks)

    def from_layer(self, layer: int) -> nn.Module:
        return self._with([*map(_Constant, self._outputs[:layer]), *self._blocks[layer:]])

    def _with(self, blocks: Iterable[nn.Module]) -> nn.Module:
        return _replaced(self._network, self._path.split("."), nn.ModuleList(blocks))


def _replaced(module: Any, path: list[str], new: nn.Module) -> nn.Module:
    """A shallow copy with one submodule swapped, so the shared model is never touched."""
    if not path:
        return new
    clone = copy.copy(module)
    clone.__dict__["_modules"] = module._modules | {path[0]: _replaced(module._modules[path[0]], path[1:], new)}
    return clone


class _Recorded(nn.Module):
    def __init__(self, block: nn.Module, outputs: list[Any]) -> None:
        super().__init__()
        self.block, self.outputs = block, outputs

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        self.outputs.append(self.block(*arguments, **keywords))
        return self.outputs[-1]


class _Constant(nn.Module):
    def __init__(self, output: Tensor) -> None:
        super().__init__()
        self.output = output

    def forward(self, *_: Any, **__: Any) -> Tensor:
        return self.output
