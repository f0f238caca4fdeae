"""Cutting the links that an explanation ranks highest, and those that its rivals do."""

import torch
from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.studies.explanation.name import Name
from kattn_core.studies.explanation.result import AfterCut
from kattn_core.studies.explanation.shares import Ends, plain_gradient
from kattn_core.text.sentence import entities_of


def cut_top_links(name: Name, ends: Ends, shares: Tensor, count: int, given: bool) -> dict[str, AfterCut]:
    """For a tag that the model didn't give, the top links are those most against it."""
    sign, own_rows = 1 if given else -1, torch.zeros(shares.size(-1), 1, device=shares.device)
    own_rows[name.positions(name.members)] = 1
    seeded = torch.Generator().manual_seed(sum(name.tokens.ids) + name.span.start)
    is_link = ends.attention > 0
    masks = {
        "shares": _top(sign * shares, is_link, count),
        "gradient": _top(sign * plain_gradient(name, ends), is_link, count),
        "attention": _top(ends.attention, is_link, count),
        "name_attention": _top(ends.attention, is_link & own_rows.bool(), count),
        "chance": _top(torch.rand(shares.shape, generator=seeded).to(shares.device), is_link, count),
    }
    found = []
    for part in torch.stack(list(masks.values())).split(name.rows_at_once):
        found += name.read(Probe(forbidden=dict(enumerate(part.unbind(dim=1)))), len(part))
    return {
        rival: AfterCut(
            name.tags_in(tagged) != name.tags_in(ends.tagged), margin, entities_of(name.tokens.text, tagged.spans)
        )
        for rival, (margin, tagged) in zip(masks, found, strict=True)
    }


def _top(scores: Tensor, allowed: Tensor, count: int) -> Tensor:
    best = scores.masked_fill(~allowed, -torch.inf).flatten().topk(min(count, scores.numel())).indices
    return torch.zeros_like(allowed).flatten().index_fill_(0, best, True).view_as(allowed) & allowed
