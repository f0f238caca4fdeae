"""Cutting the links that an explanation ranks highest, and those that its rivals do."""

from functools import partial

import torch
from torch import Tensor

from kattn_core.attention.gates import Links, OnLinks
from kattn_core.attention.probe import Heads, Probe
from kattn_core.attention.target import Reading, Target


class TopLinks:
    """The `count` links with the highest `scores` so far. Each row of `places` is a layer, head, query and key."""

    def __init__(self, count: int, device: torch.device) -> None:
        self._count = count
        self.scores, self.places = torch.empty(0, device=device), torch.empty(0, 4, dtype=torch.long, device=device)

    def add(self, found: OnLinks, scores: Tensor) -> None:
        """`scores` is [head, query, key], and minus infinity where a cell is not to be chosen."""
        _, queries, keys = scores.shape
        rows = scores.flatten(end_dim=1)
        best_rows = rows.amax(dim=-1).topk(min(self._count, len(rows))).indices  # no other can hold a top link
        best, cells = rows[best_rows].flatten().topk(min(self._count, len(best_rows) * keys))
        row = best_rows[cells // keys]
        places = [torch.full_like(row, found.layer), row // queries, row % queries + found.queries.start, cells % keys]
        merged = torch.cat([self.scores, best])
        self.scores, kept = merged.topk(min(self._count, int(merged.isfinite().sum())))
        self.places = torch.cat([self.places, torch.stack(places, dim=1)])[kept]


class Rivals:
    """Each way of choosing `count` links. With a `sign` of -1, the top links are those against the answer."""

    def __init__(self, target: Target, count: int, sign: int) -> None:
        self._target, self._sign, device = target, sign, target.model.device
        self._seeded = torch.Generator().manual_seed(int(target.batch.ids.sum()) + target.deciding[0])
        self._if_deciding = torch.full((target.batch.ids.size(1), 1), -torch.inf, device=device)
        self._if_deciding[target.deciding] = 0
        rivals = ("shares", "gradient", "attention", "name_attention", "chance")
        self._tops = {rival: TopLinks(count, device) for rival in rivals}

    def add(self, found: OnLinks) -> None:
        assert found.gradient is not None
        if_link = torch.where(found.attention > 0, 0.0, -torch.inf)
        scores = {
            "shares": self._sign * found.shares,
            "gradient": self._sign * found.gradient,
            "attention": found.attention,
            "name_attention": found.attention + self._if_deciding[found.queries],
            "chance": torch.rand(if_link.shape, generator=self._seeded).to(if_link.device),
        }
        for rival, top in self._tops.items():
            top.add(found, scores[rival] + if_link)

    def after_cuts(self) -> dict[str, Reading]:
        readings = read_without(self._target, [top.places for top in self._tops.values()])
        return dict(zip(self._tops, readings, strict=True))


def read_without(target: Target, cuts: list[Tensor]) -> list[Reading]:
    """The answer with each of these sets of links cut."""
    links, readings, at_once = Links(target.batch.linked), [], target.rows_at_once
    for part in (cuts[first : first + at_once] for first in range(0, len(cuts), at_once)):
        readings += target.readings(target.run(Probe(mix=partial(_without, links, part)), len(part)))
    return readings


def _without(links: Links, cuts: list[Tensor], heads: Heads) -> Tensor:
    """The heads' outputs, with each row's own links cut. Only the queries that lose one are worked out apart."""
    outputs, in_layer = heads.outputs(), [places[places[:, 0] == heads.layer] for places in cuts]
    rows = torch.cat([torch.full_like(places[:, 0], row) for row, places in enumerate(in_layer)])
    _, head, query, key = torch.cat(in_layer).T
    for part in heads.parts():
        if (here := (part.start <= query) & (query < part.stop)).any():
            queries, among_them = query[here].unique(return_inverse=True)
            logits = heads.logits(queries)
            gates = torch.ones_like(logits)
            gates[rows[here], head[here], among_them, key[here]] = 0
            weights = links.gated(logits, logits.softmax(dim=-1), gates, queries)
            outputs[:, :, queries] = weights.to(outputs.dtype) @ heads.values
    return outputs
