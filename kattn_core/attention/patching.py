"""Giving heads the outputs that they had in another sentence."""

from torch import Tensor


class HeadOutputs:
    """A `Probe.replace` that changes nothing, and keeps each layer's outputs at `positions` of the first row."""

    def __init__(self, positions: list[int]) -> None:
        self.positions = positions
        self.layers: list[Tensor] = []

    def __call__(self, layer: int, outputs: Tensor) -> Tensor:
        self.layers.append(outputs[0, :, self.positions].detach())
        return outputs


class Patch:
    """A `Probe.replace` that moves each head's output `amounts[row, layer, head]` of the way to the `source`'s."""

    def __init__(self, source: HeadOutputs, amounts: Tensor) -> None:
        self._source, self._amounts = source, amounts

    def __call__(self, layer: int, outputs: Tensor) -> Tensor:
        positions, amount = self._source.positions, self._amounts[:, layer, :, None, None].to(outputs.dtype)
        patched = outputs.clone()
        patched[:, :, positions] = (1 - amount) * outputs[:, :, positions] + amount * self._source.layers[layer]
        return patched
