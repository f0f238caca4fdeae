"""Gates on links, and knocking links out. A link is a cell in which any token, even [CLS], looks at another token
that is content.

Both are a `Probe.reweigh`. `cells` is [row, 1, query, key], and `heads[layer, head]` says where. The attention that
each layer loses is added to `removed`, as [row, head, query].
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from kattn_core.attention.probe import Heads
from kattn_core.attention.secants import Levels, with_rule

_ALL = slice(None)
_MASKED = -3e4  # padding and causal masks put a logit below this, even in float16


class Links:
    """The links of a batch. `content` is [row, position], 1 on content tokens."""

    def __init__(self, content: Tensor) -> None:
        self._content, self._positions = content.bool(), torch.arange(content.size(1), device=content.device)
        is_mark, marks = (1 - content)[:, None].topk(int((1 - content).sum(dim=1).max()))
        by_query = (*content.shape, -1)
        self._open_keys = torch.cat([self._positions.expand_as(content)[..., None], marks.expand(by_query)], dim=-1)
        self._is_open = torch.cat([content[..., None], is_mark.expand(by_query)], dim=-1).bool()

    def mask(self, queries: slice | Tensor = _ALL) -> Tensor:
        """[row, 1, query, key]"""
        return self._content[:, None, None] & (self._positions[queries, None] != self._positions)

    def fallback(self, logits: Tensor, queries: slice | Tensor = _ALL) -> tuple[Tensor, Tensor]:
        """Where each row's lost attention goes: its own key and the marks', and their log-softmax among themselves."""
        keys = self._open_keys[:, None, queries].expand(*logits.shape[:3], -1)
        theirs = logits.gather(-1, keys).masked_fill(~self._is_open[:, None, queries], torch.finfo(logits.dtype).min)
        return keys, theirs.log_softmax(dim=-1)

    def gated(self, logits: Tensor, weights: Tensor, gates: Tensor, queries: slice | Tensor = _ALL) -> Tensor:
        """`gates` broadcasts to [row, head, query, key], and counts only on links."""
        lost = weights * (self.mask(queries) * (1 - gates))
        keys, fallback = self.fallback(logits, queries)
        return (weights - lost).scatter_add(-1, keys, lost.sum(dim=-1, keepdim=True) * fallback.exp())


@dataclass(frozen=True)
class OnLinks:
    """What the backward pass finds on the links of some `queries` of one layer, as [head, query, key].

    `attention` and `gradient` are the intact model's, and the latter is there only if it was asked for.
    """

    layer: int
    queries: slice
    shares: Tensor
    attention: Tensor
    gradient: Tensor | None


Fold = Callable[[OnLinks], None]


class LevelledAttention:
    """A `Probe.mix` that holds all the gates of each level at one height, and follows the secant rules on the way back.

    It keeps no attention, but computes it again then, and hands what it finds to the `folds`, each of which is
    for one row of some length.
    """

    def __init__(self, content: Tensor, levels: Levels, gates: Tensor) -> None:
        self._links, self._levels, self._rows = Links(content.repeat(len(levels), 1)), levels, len(content)
        self._gates = gates.repeat_interleave(len(content))[:, None, None, None]
        self.start = gates.clone().requires_grad_()  # the backward pass runs down to this
        self.folds: list[tuple[int, int, Fold]] = []

    def __call__(self, given: Heads) -> Tensor:
        mask = None if given.mask is None else given.mask.detach()
        queries, keys, values = (
            part.detach().float().contiguous() for part in (given.queries, given.keys, given.values)
        )
        heads, outputs = replace(given, queries=queries, keys=keys, values=values, mask=mask), []
        for part in heads.parts():
            logits = heads.logits(part)
            open_keys, fallback = self._links.fallback(logits, part)
            outputs.append(self._blend(logits.softmax(dim=-1), open_keys, fallback.exp()) @ values)
        # DeBERTa's mask holds its relative positions' terms, which change along the path.
        bias = given.mask if given.mask is not None and given.mask.requires_grad else None
        has_bias, inputs = bias is not None, [self.start, given.queries, given.keys, given.values, bias]
        mixed = torch.cat(outputs, dim=2).to(given.values.dtype)
        return with_rule(mixed, inputs, lambda gradient: [None, *self._back(heads, gradient, has_bias)])

    def _blend(self, weights: Tensor, open_keys: Tensor, fallback: Tensor) -> Tensor:
        """With equal gates, a row is a blend of its own weights and its fallback."""
        return (weights * self._gates).scatter_add_(-1, open_keys, fallback * (1 - self._gates))

    def _back(self, heads: Heads, gradient: Tensor, has_bias: bool) -> list[Tensor | None]:
        """The gradients in the queries, keys, values and mask, from that in the heads' outputs."""
        queries, keys, values = map(self._levels.mean, (heads.queries, heads.keys, heads.values))
        in_queries, in_keys, in_values = (torch.zeros_like(heads.values) for _ in range(3))
        in_mask = gradient.new_zeros(*gradient.shape[:3], gradient.size(2)) if has_bias else None
        steps = slice(len(values))
        for part in heads.parts():
            in_outputs = gradient[steps, :, part].float()
            gated, in_logits = self._through_gates(heads, part, in_outputs @ values.transpose(2, 3))
            in_values[steps] += gated.transpose(2, 3) @ in_outputs
            if in_mask is not None:
                in_mask[steps, :, part] = in_logits
            if heads.softcap:
                scores = heads.scores(part)
                in_logits *= self._levels.slope(heads.capped, scores, heads.capped(scores))
            in_queries[steps, :, part] = in_logits @ keys
            in_keys[steps] += in_logits.transpose(2, 3) @ queries[:, :, part]
        return [in_queries.mul_(heads.scaling), in_keys.mul_(heads.scaling), in_values, in_mask]

    def _through_gates(self, heads: Heads, part: slice, in_gated: Tensor) -> tuple[Tensor, Tensor]:
        """Each step's mean gated weights, and the gradient in its logits."""
        levels, logits = self._levels, heads.logits(part)
        log_weights, (open_keys, log_fallback) = logits.log_softmax(dim=-1), self._links.fallback(logits, part)
        weights, fallback, gates = log_weights.exp(), log_fallback.exp(), levels.mean(self._gates)
        in_fallback = in_gated.gather(-1, open_keys[: len(gates)])
        if self.folds:
            self._fold(heads.layer, part, weights, fallback, in_gated, in_fallback)
        in_logits = levels.through_softmax(in_gated, weights, log_weights).mul_(gates)
        in_open_logits = levels.through_softmax(in_fallback, fallback, log_fallback).mul_(1 - gates)
        in_logits.scatter_add_(-1, open_keys[: len(gates)], in_open_logits)
        return levels.mean(self._blend(weights, open_keys, fallback)), in_logits

    def _fold(
        self, layer: int, part: slice, weights: Tensor, fallback: Tensor, in_gated: Tensor, in_fallback: Tensor
    ) -> None:
        """At each end of a step, a gate's slope is its link's weight times what that key gains over the fallback."""
        lower, upper = (
            (in_gated - (in_fallback * instead).sum(dim=-1, keepdim=True)).mul_(weight)
            for weight, instead in zip(self._levels.ends(weights), self._levels.ends(fallback), strict=True)
        )
        slopes, steps = lower.lerp_(upper, 0.5).unflatten(0, (-1, self._rows)), self._levels.steps
        is_link = self._links.mask(part)[: self._rows].float()
        gradient = slopes[steps] * is_link if self._levels.with_gradient else None
        shares, attention = slopes[:steps].sum(dim=0) * (is_link / steps), weights[-self._rows :] * is_link
        for row, length, fold in self.folds:
            queries = slice(part.start, min(part.stop, length))
            if queries.start < queries.stop:
                own = (row, _ALL, slice(queries.stop - queries.start), slice(length))  # without the row's padding
                fold(OnLinks(layer, queries, shares[own], attention[own], None if gradient is None else gradient[own]))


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
