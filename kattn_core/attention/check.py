"""Cutting the links that an explanation ranks highest, and those that its rivals do."""

import torch
from torch import Tensor

from kattn_core.attention.gates import Links
from kattn_core.attention.probe import Probe
from kattn_core.attention.shares import plain_gradient
from kattn_core.attention.target import Reading, Target


def cut_top_links(target: Target, attention: Tensor, shares: Tensor, count: int, sign: int) -> dict[str, Reading]:
    """The answer after each way of choosing `count` links. With a `sign` of -1, the top links are those against it."""
    is_link = attention > 0
    is_deciding = torch.zeros(shares.size(-1), 1, dtype=torch.bool, device=shares.device)
    is_deciding[target.deciding] = True
    seeded = torch.Generator().manual_seed(int(target.batch.ids.sum()) + target.deciding[0])
    masks = {
        "shares": _top(sign * shares, is_link, count),
        "gradient": _top(sign * plain_gradient(target), is_link, count),
        "attention": _top(attention, is_link, count),
        "name_attention": _top(attention, is_link & is_deciding, count),
        "chance": _top(torch.rand(shares.shape, generator=seeded).to(shares.device), is_link, count),
    }
    parts = torch.stack(list(masks.values())).split(target.rows_at_once)
    return dict(zip(masks, (reading for part in parts for reading in _without(target, part)), strict=True))


def _without(target: Target, cuts: Tensor) -> list[Reading]:
    """`cuts` is [row, layer, head, query, key], and true where the gate is 0."""
    links = Links(target.batch.linked)
    probe = Probe(reweigh=lambda layer, logits, weights: links.gated(logits, weights, (~cuts[:, layer]).float()))
    return target.readings(target.run(probe, len(cuts)))


def _top(scores: Tensor, allowed: Tensor, count: int) -> Tensor:
    best = scores.masked_fill(~allowed, -torch.inf).flatten().topk(min(count, scores.numel())).indices
    return torch.zeros_like(allowed).flatten().index_fill_(0, best, True).view_as(allowed) & allowed
