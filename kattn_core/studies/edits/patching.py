"""Finding the heads that carry an edit, by giving the edited sentence their outputs from the original."""

from collections.abc import Sequence

import torch
from torch import Tensor

from kattn_core.attention.patching import HeadOutputs, Patch
from kattn_core.attention.probe import Probe
from kattn_core.base.arrays import Floats, Head
from kattn_core.base.wording import Message
from kattn_core.studies.explanation.name import Name

_MIDPOINTS = 8


def why_unpatchable(original: Name, edited: Name) -> Message | None:
    if getattr(original.model.network.config, "conv_kernel_size", 0):
        return Message("This model also mixes tokens in a convolution, so its heads alone can't carry an edit.")
    end = original.members[-1] + 1
    is_same = (original.members, original.deciding, original.labels) == (edited.members, edited.deciding, edited.labels)
    if not is_same or original.tokens.ids[:end] != edited.tokens.ids[:end]:
        return Message("The tokens up to the name's end differ between the two sentences, so no head can be patched.")
    return None


class Patcher:
    """For a pair that `why_unpatchable` lets through."""

    def __init__(self, original: Name, edited: Name) -> None:
        self._edited, self._source = edited, HeadOutputs(original.positions(original.members))
        original.margins(Probe(replace=self._source), copies=1)

    def shares(self) -> Floats:
        """[layer, head]: the margin that each head wins back, as all go from the edited outputs to the original."""
        model, total = self._edited.model, torch.zeros((), device=self._edited.model.device)
        levels = (torch.arange(_MIDPOINTS, device=model.device) + 0.5) / _MIDPOINTS
        for part in levels.split(self._edited.rows_at_once):
            with torch.enable_grad():
                amounts = (part[:, None, None] * model.head_gates()).requires_grad_()
                total = total + torch.autograd.grad(self._margins(amounts).sum(), amounts)[0].sum(dim=0)
        shares: Floats = (total / _MIDPOINTS).cpu().numpy().astype(float)
        return shares

    def margins(self, sets: Sequence[Sequence[Head]]) -> list[float]:
        """With exactly each set of heads patched."""
        amounts = torch.stack([1 - self._edited.model.head_gates(heads) for heads in sets])
        return [margin for part in amounts.split(self._edited.rows_at_once) for margin in self._margins(part).tolist()]

    def _margins(self, amounts: Tensor) -> Tensor:
        return self._edited.margins(Probe(replace=Patch(self._source, amounts)), len(amounts))
