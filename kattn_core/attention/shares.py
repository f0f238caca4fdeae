"""Exact shares of a margin: one forward pass at each level of a path, and one backward pass for each step between."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from kattn_core.attention.gates import Fold, LevelledAttention, Links, OnLinks
from kattn_core.attention.probe import Heads, Probe, Replay, probing
from kattn_core.attention.secants import Levels, Secants
from kattn_core.attention.target import Reading, Target
from kattn_core.base.arrays import Bools, Floats
from kattn_core.base.messages import InputError, Message
from kattn_core.base.processes import mps_turns
from kattn_core.model.batches import Batch
from kattn_core.model.info import short_name
from kattn_core.model.model import Model
from kattn_core.text.tokens import Tokens

MOST_TOKENS = 4096  # time grows with the square of the text
KEPT_STATES = 2**25  # numbers between layers, for each of which a backward pass keeps a dozen more
_LEAST_FILLED = 0.75  # of a padded row
_ROUNDING = {torch.float32: 1e-4, torch.float16: 0.02, torch.bfloat16: 0.15}  # of the numbers that are added up
_NO_RULE = Message("It must use an operation that kattn has no rule for. Choose another model, and report this one.")
_TOO_COARSE = Message("Half precision may be too coarse for it. Use the precision float32.")
Texts = tuple[Tokens, ...]
Replace = Callable[[int, Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Course:
    """A target's `margins` along a path, with what the model answers at its `bottom` and at its `top`.

    `pooling_gates` are [level, position], on the links from an embedding model's pooled vector to its tokens.
    """

    target: Target
    margins: Tensor
    bottom: Reading
    top: Reading
    typical_logit: float
    pooling_gates: Tensor

    def completed(self, sums: "LinkSums") -> "LinkSums":
        """The shares that following it gave, with those of any pooling, and checked."""
        if (slopes := self.pooling_gates.grad) is not None:
            pooled = (slopes[:-1] * self.pooling_gates.detach().diff(dim=0)).sum(dim=0).cpu().numpy()
            sums = replace(sums, by_key=sums.by_key + pooled, pooling=float(pooled.sum()))
        self.require_sum(np.append(sums.heads, sums.pooling))
        return sums

    def require_sum(self, heads: Floats) -> None:
        """Every rule is exact, so more than rounding is left over only if some operation has none."""
        model, difference = self.target.model, self.top.margin - self.bottom.margin
        rounding = _ROUNDING[model.network.dtype] * (1 + self.typical_logit + abs(heads).sum())
        if not abs(difference - heads.sum()) <= rounding:
            raise InputError(
                "kattn can't explain {name}: its shares add up to {total:.3f} and not to {difference:.3f}. {cause}",
                cause=_NO_RULE if model.network.dtype == torch.float32 else _TOO_COARSE,
                name=short_name(model.info.name),
                total=float(heads.sum()),
                difference=difference,
            )


class Path:
    """The forward passes of some `inputs`, as the gates rise from the isolated model to the intact one.

    Targets that have the same input share its passes. With `patch`, the gates stay open, and that `Probe.replace`
    makes the levels differ.
    """

    def __init__(self, model: Model, inputs: Sequence[Texts], levels: Levels, patch: Replace | None = None) -> None:
        self._levels, self._batches = levels, {texts: model.batch_of_texts(texts) for texts in dict.fromkeys(inputs)}
        self._rows, self._dtype = {texts: row for row, texts in enumerate(self._batches)}, model.network.dtype
        batch = _stacked(list(self._batches.values()), model.tokenizer.pad_id)
        if batch.ids.size(1) > MOST_TOKENS:
            raise InputError(
                "“{text}…” has {count:,} tokens, and at most {most:,} can be explained. Shorten it.",
                text=inputs[0][0].text[:30],
                count=batch.ids.size(1),
                most=MOST_TOKENS,
            )
        heights = levels.heights(model.device)
        self._gates = torch.ones_like(heights) if patch else heights
        self._attention = LevelledAttention(batch.linked, levels, self._gates)
        probe = Probe(mix=self._attention, replace=patch)
        states = len(levels) * batch.ids.numel() * model.info.layers * model.network.config.hidden_size
        around = partial(_recomputed, probe, levels, self._attention.start) if states > KEPT_STATES else None
        self._replay = Replay(model.network.base_model, model.family, around)
        with _following(levels):
            self._encoded = model.encoded(batch.repeated(len(levels)), probe, self._replay.recording)

    def intact(self, texts: Texts) -> Callable[..., Any]:
        """Stands in for the model's body, with the top level's pass over that input."""
        with torch.no_grad():
            return self._body(texts, [self._levels.steps])

    def as_explained(self, target: Target) -> Target:
        return target.as_explained(self.intact(target.texts))

    def course(self, target: Target) -> Course:
        body = self._body(target.texts, range(len(self._levels)))
        gates = self._gates[:, None].repeat(1, target.batch.ids.size(1)).requires_grad_()
        if target.model.embedder:
            body = partial(_gated_pooling, body, target.batch.linked[0], gates)
        with _following(self._levels):
            outputs = target.run(copies=len(self._levels), body=body)
            margins = target.margins(outputs)
        with torch.no_grad():
            bottom, top = target.readings(outputs.rows([0, -1]))
            return Course(target, margins, bottom, top, float(target.logits(outputs)[-1].abs().median()), gates)

    def follow(self, folds: Mapping[Course, Sequence[Fold]]) -> None:
        """Hands each course's shares to its folds. One backward pass serves a course of every input."""
        by_row = defaultdict(list)
        for course in folds:
            by_row[self._rows[course.target.texts]].append(course)
        for turn in zip_longest(*by_row.values()):
            courses = {row: course for row, course in zip(by_row, turn, strict=True) if course}
            lengths = {row: course.target.batch.ids.size(1) for row, course in courses.items()}
            self._attention.folds = [(row, lengths[row], fold) for row in courses for fold in folds[courses[row]]]
            with torch.enable_grad(), mps_turns():
                steps = [self._levels.ends(course.margins)[0] for course in courses.values()]
                torch.cat(steps).sum().backward(retain_graph=True)  # as a method, it takes its turn in any torch
        self._attention.folds = []

    def lens(self, target: Target) -> list[Reading]:
        """What the model's own head makes of each layer's intact states, for a path of this one input."""
        layers, at_once = range(target.model.info.layers), target.rows_at_once
        readings = []
        for part in (layers[first : first + at_once] for first in layers[::at_once]):
            readings += target.readings(target.run(copies=len(part), body=self._replay.every_depth(-1, part)))
        return readings

    def _body(self, texts: Texts, levels: Sequence[int]) -> Callable[..., Any]:
        rows = [level * len(self._rows) + self._rows[texts] for level in levels]
        own = {name: values[rows].to(self._dtype) for name, values in self._encoded.items()}
        own["last_hidden_state"] = own["last_hidden_state"][:, : self._batches[texts].ids.size(1)]
        return lambda **_: type(self._encoded)(**own)


def _gated_pooling(body: Callable[..., Any], linked: Tensor, gates: Tensor, /, **_: Any) -> Any:
    """The body's states as its pooling gets them: what a token's gate holds back, the structural tokens make up."""
    encoded = body()
    states = encoded.last_hidden_state
    fallback = states[:, linked == 0].mean(dim=1, keepdim=True)
    encoded.last_hidden_state = states + (linked * (1 - gates))[..., None] * (fallback - states)
    return encoded


@dataclass(frozen=True)
class Subtracted:
    """What a rival apart takes from the answer's figures. `by_key` is by the answer's positions."""

    by_layer: Sequence[float]
    margin: float = 0.0
    isolated_margin: float = 0.0
    heads: Floats | float = 0.0
    by_key: Floats | float = 0.0


class Passes:
    """Runs a task's input, to find the model's own answer. With `levels`, that pass is the top of a path, which an
    explanation needs anyway.
    """

    def __init__(self, levels: Levels | None = None) -> None:
        self._levels = levels
        self._paths: dict[Texts, Path] = {}

    def path(self, model: Model, texts: Texts) -> Path:
        if texts not in self._paths:
            assert self._levels is not None
            self._paths[texts] = Path(model, [texts], self._levels)
        return self._paths[texts]

    def body(self, model: Model, texts: Texts) -> Any:
        """What stands in for the model's body. None is the body itself."""
        return None if self._levels is None else self.path(model, texts).intact(texts)

    def logits(self, target: Target) -> Tensor:
        """[place, option]"""
        return target.run(body=self.body(target.model, target.texts)).logits[0]

    def rival_apart(self, target: Target) -> Subtracted:
        if (rival := target.rival_apart) is None:
            return Subtracted([0.0] * target.model.info.layers)
        path, tally = self.path(rival.model, rival.texts), ShareSums(rival)
        course = path.course(rival)
        path.follow({course: [tally.add_shares]})
        sums, by_key = course.completed(tally.sums()), np.zeros(target.batch.ids.size(1))
        for text, (ours, theirs) in enumerate(zip(target.texts, rival.texts, strict=True)):
            # Each of its tokens goes to the same token of the answer's input, or else to the one that holds its start.
            starts = np.add(theirs.starts, rival.offsets[text] - target.offsets[text])
            places = np.searchsorted(ours.starts, starts) + np.arange(len(starts)) - np.searchsorted(starts, starts)
            places = np.minimum(places, np.searchsorted(ours.starts, starts, side="right") - 1).clip(min=0)
            np.add.at(by_key, np.take(target.positions[text], places), sums.by_key[rival.positions[text]])
        by_layer = [read.margin for read in path.lens(rival)] if target.has_lens else []
        return Subtracted(by_layer, course.top.margin, course.bottom.margin, sums.heads, by_key)


@dataclass(frozen=True)
class LinkSums:
    """`heads` is [layer, head], and `by_key` is by the model's own position. `pooling` belongs to no head."""

    heads: Floats
    by_key: Floats
    roles: dict[str, float]
    patterns: dict[str, float]
    on_patterns: float
    pooling: float = 0.0

    @property
    def total(self) -> float:
        return float(self.heads.sum()) + self.pooling


class ShareSums:
    """Values on a target's links, summed as they come. `roles` and `patterns` are groups of [query, key] cells."""

    def __init__(self, target: Target, roles: Mapping[str, Bools] = {}, patterns: Mapping[str, Bools] = {}) -> None:
        info, length, device = target.model.info, target.batch.ids.size(1), target.model.device
        self._roles, self._patterns = list(roles), list(patterns)
        groups = [*roles.values(), *patterns.values()]
        if patterns:
            groups.append(np.logical_or.reduce([*patterns.values()]))
        self._groups = torch.as_tensor(np.reshape(groups, (-1, length, length)), dtype=torch.bool, device=device)
        shapes = (info.layers, info.heads), (length,), (len(groups),)
        self._heads, self._keys, self._in_groups = (torch.zeros(shape, device=device) for shape in shapes)

    def add_shares(self, found: OnLinks) -> None:
        self._add(found, found.shares)

    def add_attention(self, found: OnLinks) -> None:
        self._add(found, found.attention)

    def sums(self) -> LinkSums:
        heads, by_key = (part.cpu().numpy().astype(float) for part in (self._heads, self._keys))
        totals = iter(self._in_groups.tolist())
        roles, patterns = ({name: next(totals) for name in names} for names in (self._roles, self._patterns))
        return LinkSums(heads, by_key, roles, patterns, on_patterns=next(totals, 0.0))

    def _add(self, found: OnLinks, values: Tensor) -> None:
        cells = values.sum(dim=0)
        self._heads[found.layer] += values.sum(dim=(1, 2))
        self._keys += cells.sum(dim=0)
        self._in_groups += (self._groups[:, found.queries] * cells).sum(dim=(1, 2))


def in_batches(targets: Sequence[Target], levels: Levels) -> Iterator[list[int]]:
    """The targets' numbers, for one path each. Its inputs are of like length, and have equally many targets."""
    sharing = defaultdict(list)
    for number, target in enumerate(targets):
        sharing[target.texts].append(number)
    lengths = {texts: len(texts[0].whole) or sum(map(len, texts)) for texts in sharing}
    ranked = sorted(sharing, key=lambda texts: (len(sharing[texts]), -lengths[texts]))
    for _, alike in groupby(ranked, key=lambda texts: len(sharing[texts])):
        inputs = list(alike)
        while inputs:
            longest = lengths[inputs[0]]
            fitting = inputs[: max(1, targets[0].model.rows_that_fit(longest) // len(levels))]
            size = sum(lengths[texts] >= _LEAST_FILLED * longest for texts in fitting)
            yield [number for texts in inputs[:size] for number in sharing[texts]]
            del inputs[:size]


def _stacked(batches: Sequence[Batch], pad_id: int) -> Batch:
    """Batches of one row each, padded into one."""
    paddings = {"ids": pad_id, "mask": 0, "content": 0} | ({} if batches[0].segments is None else {"segments": 0})
    parts: dict[str, Any] = {
        part: pad_sequence([getattr(batch, part)[0] for batch in batches], batch_first=True, padding_value=padding)
        for part, padding in paddings.items()
    }
    return replace(batches[0], rows=[batch.rows[0] for batch in batches], **parts)


@contextmanager
def _following(levels: Levels) -> Iterator[None]:
    with torch.enable_grad(), Secants(levels):
        yield


def _recomputed(
    probe: Probe, levels: Levels, start: Tensor, layer: int, forward: Callable[[Tensor], Any], states: Tensor
) -> Any:
    """Runs a layer and keeps only its input, from which the backward pass runs it again."""

    def run(states: Tensor, _start: Tensor) -> Any:
        probe.next_layer = layer
        with probing(probe), Secants(levels):
            return forward(states)

    return checkpoint(run, states, start, use_reentrant=True, preserve_rng_state=False)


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
    """Each way of choosing `count` links, if any. With a `sign` of -1, the top links are those against the answer."""

    def __init__(self, target: Target, count: int, sign: int) -> None:
        self._target, self._sign, device = target, sign, target.model.device
        self._seeded = torch.Generator().manual_seed(int(target.batch.ids.sum()) + target.deciding[0])
        self._if_deciding = torch.full((target.batch.ids.size(1), 1), -torch.inf, device=device)
        self._if_deciding[target.deciding] = 0
        rivals = ("shares", "gradient", "attention", "name_attention", "chance")
        self._tops = {rival: TopLinks(count, device) for rival in rivals} if count else {}

    def add(self, found: OnLinks) -> None:
        if not self._tops:
            return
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
