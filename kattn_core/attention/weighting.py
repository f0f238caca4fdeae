"""From a layer's raw attention to the weights that are scored."""

from dataclasses import dataclass

import torch
from torch import Tensor

_NOTHING_LEFT = 1e-30  # below this, float32 has no digits left to rescale


@dataclass(frozen=True)
class Weighted:
    """The cell [row, head, query, key] is `weights * key_scale[..., key] / row_total[..., query]`.

    `row_total` is NaN for a row with nothing left. `kept` is the raw share of a row that is on content tokens.
    """

    weights: Tensor
    key_scale: Tensor
    row_total: Tensor
    kept: Tensor

    def matrix(self) -> Tensor:
        return self.weights * self.key_scale[:, :, None, :] / self.row_total[..., None]


def weigh(weights: Tensor, content: Tensor, weighting: str, norms: Tensor | None = None) -> Weighted:
    """`content` is [row, token], 1 on content tokens. The "norm" weighting needs `norms` [row, head, token]."""
    on_content = content[:, None, :].expand(weights.shape[:3])
    kept = (weights @ on_content[..., None]).squeeze(-1)
    if weighting == "raw":
        return Weighted(weights, torch.ones_like(kept), torch.ones_like(kept), kept)
    scale, total = on_content, kept
    if weighting == "norm":
        assert norms is not None
        scale = on_content * norms
        total = (weights @ scale[..., None]).squeeze(-1)
    return Weighted(weights, scale, total.masked_fill(total < _NOTHING_LEFT, torch.nan), kept)


def value_norms(values: Tensor, gram: Tensor) -> Tensor:
    """[row, head, token]: the norm of each value after its head's slice of the output projection."""
    values = values.float()
    return ((values @ gram) * values).sum(dim=-1).clamp_min(0).sqrt()
