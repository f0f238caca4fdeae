"""Gates on links. A link is a cell in which any token, even [CLS], looks at another that is content."""

import torch
from torch import Tensor


class Links:
    """The links of a batch. `content` is [row, position], 1 on content tokens."""

    def __init__(self, content: Tensor) -> None:
        itself = torch.eye(content.size(1), dtype=torch.bool, device=content.device)
        self.mask = (content[:, None, :].bool() & ~itself)[:, None]

    def fallback(self, logits: Tensor) -> Tensor:
        """Where a row's lost attention goes: a softmax over only the token itself and the structural tokens."""
        return logits.masked_fill(self.mask, torch.finfo(logits.dtype).min).softmax(dim=-1)

    def gated(self, logits: Tensor, weights: Tensor, gates: Tensor) -> Tensor:
        """`gates` broadcasts to [row, head, query, key], and counts only on links."""
        lost = weights * (self.mask * (1 - gates))
        return weights - lost + lost.sum(dim=-1, keepdim=True) * self.fallback(logits)


class GateGradients:
    """A `Probe.reweigh` that holds all of a row's gates at `levels[row]`, and reads their gradients on the way back.

    They are left in `by_layer`, as [row, head, query, key]. No gate is ever stored.
    """

    def __init__(self, links: Links, levels: Tensor) -> None:
        self._links = links
        self.by_layer: dict[int, Tensor] = {}
        self.levels = levels.clone().requires_grad_()  # asking for their gradient runs the whole backward pass

    def __call__(self, layer: int, logits: Tensor, weights: Tensor) -> Tensor:
        fallback = self._links.fallback(logits)
        # With equal gates, a row is a blend of its own weights and its fallback.
        level = self.levels[:, None, None, None]
        gated = torch.lerp(fallback, weights, level)

        def read(gradient: Tensor) -> None:
            instead = (gradient * fallback).sum(dim=-1, keepdim=True)
            self.by_layer[layer] = weights * self._links.mask * (gradient - instead)

        fallback, weights = fallback.detach(), weights.detach()
        gated.register_hook(read)
        return gated
