"""Taking a pattern's cells from chosen heads: whole, or dose for dose against the rest of their rows.

Both are a `Probe.reweigh`. `cells` is [row, 1, query, key], and `heads[layer, head]` says where. The attention that
each layer loses is added to `removed`, as [row, head, query].
"""

import torch
from torch import Tensor

from kattn_core.attention.gates import Links

_MASKED = -3e4  # padding and causal masks put a logit below this, even in float16


class Forbidding:
    """Forbids the cells before the softmax, but never a row's last key."""

    def __init__(self, cells: Tensor, heads: Tensor) -> None:
        self._cells, self._heads = cells, heads
        self.removed: list[Tensor] = []

    def __call__(self, layer: int, logits: Tensor, weights: Tensor) -> Tensor:
        if not self._heads[layer].any():
            return weights
        cells = self._cells & self._heads[layer, :, None, None]
        keys_left = ((logits > _MASKED) & ~cells).any(dim=-1, keepdim=True)
        best = torch.zeros_like(cells).scatter(-1, logits.argmax(dim=-1, keepdim=True), True)
        cells = cells & (keys_left | ~best)
        self.removed.append((weights * cells).sum(dim=-1))
        return logits.masked_fill(cells, torch.finfo(logits.dtype).min).softmax(dim=-1)


class DoseMatch:
    """For a batch that holds each row twice. The first copy loses attention on the cells that are links, and the
    second the same amount on the row's other links.
    """

    def __init__(self, content: Tensor, cells: Tensor, heads: Tensor) -> None:
        self._links, self._heads = Links(content.repeat(2, 1)), heads
        self._sides = torch.cat([cells, ~cells]) & self._links.mask()
        self.removed: list[Tensor] = []

    def __call__(self, layer: int, logits: Tensor, weights: Tensor) -> Tensor:
        if not self._heads[layer].any():
            return weights
        available = (weights * self._sides).sum(dim=-1)
        dose = torch.minimum(*available.chunk(2)) * self._heads[layer][:, None]
        self.removed.append(dose)
        taken = dose.repeat(2, 1, 1) / available.clamp_min(torch.finfo(weights.dtype).tiny)
        return self._links.gated(logits, weights, 1 - self._sides * taken[..., None])
