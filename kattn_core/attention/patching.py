"""Changing what heads pass on: silencing them, or giving them the outputs that they had before an edit."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.attention.target import Target
from kattn_core.base.arrays import Floats, Head
from kattn_core.base.wording import Message
from kattn_core.model.mps import mps_turns

_MIDPOINTS = 8


def scaled_heads(gates: Tensor) -> Callable[[int, Tensor], Tensor]:
    """A `Probe.replace` that multiplies each head's output by `gates[layer, head]`."""
    return lambda layer, outputs: outputs * gates[layer].to(outputs.dtype)[:, None, None]


def why_unpatchable(original: Target, edited: Target) -> Message | None:
    if original.model.mixes_neighbours:
        return Message("This model also mixes tokens in a convolution, so its heads alone can't carry an edit.")

    def basis(target: Target) -> tuple[object, ...]:
        return target.patched, target.deciding, target.wanted, target.batch.ids[0, target.steady].tolist()

    if basis(original) != basis(edited):
        return Message("The edit moves or changes the tokens that the answer is read off, so no head can be patched.")
    return None


class Patcher:
    """Finds the heads that carry an edit, for a pair that `why_unpatchable` lets through."""

    def __init__(self, original: Target, edited: Target) -> None:
        self._edited, self._positions = edited, original.patched
        self._originals: list[Tensor] = []
        original.run(Probe(replace=self._keep))

    def shares(self) -> Floats:
        """[layer, head]: the margin that each head wins back, as all go from the edited outputs to the original."""
        model, total = self._edited.model, torch.zeros((), device=self._edited.model.device)
        levels = (torch.arange(_MIDPOINTS, device=model.device) + 0.5) / _MIDPOINTS
        for part in levels.split(self._edited.rows_at_once):
            with torch.enable_grad(), mps_turns():
                amounts = (part[:, None, None] * model.head_gates()).requires_grad_()
                total = total + torch.autograd.grad(self._margins(amounts).sum(), amounts)[0].sum(dim=0)
        shares: Floats = (total / _MIDPOINTS).cpu().numpy().astype(float)
        return shares

    def margins(self, sets: Sequence[Sequence[Head]]) -> list[float]:
        """With exactly each set of heads patched."""
        amounts = torch.stack([1 - self._edited.model.head_gates(heads) for heads in sets])
        return [margin for part in amounts.split(self._edited.rows_at_once) for margin in self._margins(part).tolist()]

    def _keep(self, layer: int, outputs: Tensor) -> Tensor:
        self._originals.append(outputs[0, :, self._positions])
        return outputs

    def _margins(self, amounts: Tensor) -> Tensor:
        """Each head's output goes `amounts[row, layer, head]` of the way to the original's."""

        def patch(layer: int, outputs: Tensor) -> Tensor:
            amount, patched = amounts[:, layer, :, None, None].to(outputs.dtype), outputs.clone()
            patched[:, :, self._positions] = torch.lerp(outputs[:, :, self._positions], self._originals[layer], amount)
            return patched

        return self._edited.margins(self._edited.run(Probe(replace=patch), len(amounts)))
