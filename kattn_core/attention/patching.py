"""Changing what heads pass on: silencing them, or giving them the outputs that they had before an edit."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from kattn_core.attention import STEPS
from kattn_core.attention.probe import Probe
from kattn_core.attention.secants import Levels
from kattn_core.attention.shares import Path
from kattn_core.attention.target import Target
from kattn_core.base.arrays import Floats, Head
from kattn_core.base.messages import Message


def scaled_heads(gates: Tensor) -> Callable[[int, Tensor], Tensor]:
    """A `Probe.replace` that multiplies each head's output by `gates[layer, head]`."""
    return lambda layer, outputs: outputs * gates[layer].to(outputs.dtype)[:, None, None]


def why_unpatchable(original: Target, edited: Target) -> Message | None:
    if original.model.mixes_neighbours:
        return Message("This model also mixes tokens in a convolution, so its heads alone can't carry an edit.")
    if original.rival_apart:
        return Message("The answer and its rival are read off different tokens, so no head can be patched.")

    def basis(target: Target) -> tuple[object, ...]:
        held = [part.texts for part in target.parts if part.texts != target.texts]
        return target.patched, target.deciding, target.wanted, target.batch.ids[0, target.steady].tolist(), held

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
        model, levels = self._edited.model, Levels(STEPS)
        amounts = (levels.heights(model.device)[:, None, None] * model.head_gates()).requires_grad_()
        path = Path(model, [self._edited.texts], levels, partial(self._patch, amounts))
        course = path.course(self._edited)
        path.follow({course: []})
        assert amounts.grad is not None
        shares: Floats = (amounts.grad.sum(dim=0) / STEPS).cpu().numpy().astype(float)
        course.require_sum(shares)
        return shares

    def margins(self, sets: Sequence[Sequence[Head]]) -> list[float]:
        """With exactly each set of heads patched."""
        edited, margins = self._edited, []
        for amounts in torch.stack([1 - edited.model.head_gates(heads) for heads in sets]).split(edited.rows_at_once):
            margins += edited.margins(edited.run(Probe(replace=partial(self._patch, amounts)), len(amounts))).tolist()
        return margins

    def _keep(self, layer: int, outputs: Tensor) -> Tensor:
        self._originals.append(outputs[0, :, self._positions])
        return outputs

    def _patch(self, amounts: Tensor, layer: int, outputs: Tensor) -> Tensor:
        """Each head's output goes `amounts[row, layer, head]` of the way to the original's."""
        own, patched = outputs[:, :, self._positions].float(), outputs.clone()
        moved = own + amounts[:, layer, :, None, None] * (self._originals[layer] - own)
        patched[:, :, self._positions] = moved.to(outputs.dtype)
        return patched
