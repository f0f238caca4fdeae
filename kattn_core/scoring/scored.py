"""The attention cells that scoring one sentence needs, as plain index arrays, and then its instances' scores."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kattn_core.base.arrays import Floats, Ints, ratio
from kattn_core.base.messages import InputError, Message, flag, joined
from kattn_core.patterns.catalogue import PAPER_PATTERNS, title_of
from kattn_core.patterns.controls import Places
from kattn_core.patterns.edges import Instance, Layout, Pattern
from kattn_core.scoring.options import QUANTITIES
from kattn_core.tasks.names.token_layer import Tagged
from kattn_core.text.morphemes import PARTICLES, follower, morphemes
from kattn_core.text.tokens import Window, most_central

# Each cell is in one of five sums: an instance's own edges between two tokens, those from a token to itself, and its
# places by the strictest baseline that they belong to.
SLOTS = 5
# Which slots make up the score and each baseline.
PARTS = np.array([[1, 1, 0, 0, 0], [0, 0, 1, 1, 1], [0, 0, 0, 1, 1], [0, 0, 0, 0, 1]], dtype=np.float32)
MAX_INSTANCES = 100_000
MAX_ENTITIES = 2_000


@dataclass(frozen=True)
class Cells:
    """The cells of one window's `instances`, in order of their sums; `counts[instance, slot]` says how many each has.

    Tokens count from the window. `scales` are the instances' total weights.
    """

    instances: Ints
    scales: Floats
    counts: Ints
    query: Ints
    key: Ints
    weight: Floats

    def uniform_excess(self, causal: bool, structural_keys: int) -> Floats:
        """[instance, baseline]: the excess of a head that spreads evenly, or NaN with no place.

        A decoder's early rows have fewer keys, which makes it non-zero.
        """
        slots = np.repeat(np.arange(self.counts.size), self.counts.ravel())
        share = (self.key <= self.query) / (self.query + 1 + structural_keys) if causal else 0
        sums, weights = (
            np.bincount(slots, values, self.counts.size).reshape(-1, SLOTS) @ PARTS.T
            for values in (share * self.weight, np.abs(self.weight))
        )
        scores = ratio(sums, weights) * self.scales[:, None]
        return np.asarray(scores[:, :1] - scores[:, 1:])


class Plan:
    """`instances` are (pattern, instance) pairs. `left_out` counts by pattern those that fit in no window."""

    def __init__(
        self, layout: Layout, patterns: Mapping[str, Pattern], windows: Sequence[Window], grammar: bool
    ) -> None:
        self.layout, self.patterns, self._grammar = layout, tuple(patterns), grammar
        self.instances: list[tuple[str, Instance]] = []
        self.left_out: Counter[str] = Counter()
        self._members: dict[Window, list[int]] = defaultdict(list)
        width = windows[0].end if windows else 0
        for name, pattern in patterns.items():
            for instance in pattern(layout):
                first, last = _reach(name, instance, layout)
                if last - first < width and (window := most_central(windows, first, last)):
                    self._members[window].append(len(self.instances))
                    self.instances.append((name, instance))
                    self._require_room()
                else:
                    self.left_out[name] += 1

    def cells(self, window: Window) -> Cells | None:
        """Made when their window is run, so that memory follows the window and not the whole text."""
        if not (members := self._members.get(window)):
            return None
        slots, cells, weights, scales = [], [], [], []
        for number, member in enumerate(members):
            instance = self.instances[member][1]
            edges = np.array(instance.edges, dtype=float)
            here = edges[:, :2].astype(int)
            elsewhere, strictness = self._places.of(instance, window.start, window.end)
            slots += [SLOTS * number + (here[:, 0] == here[:, 1]), SLOTS * number + 2 + strictness.repeat(len(here))]
            cells += [here, elsewhere.reshape(-1, 2)]
            weights.append(np.tile(edges[:, 2].astype(np.float32), 1 + len(elsewhere)))
            scales.append(np.abs(edges[:, 2]).sum())
        slot = np.concatenate(slots)
        order = np.argsort(slot, kind="stable")
        query, key = (np.concatenate(cells)[order] - window.start).T
        counts = np.bincount(slot, minlength=SLOTS * len(members)).reshape(-1, SLOTS)
        weight = np.concatenate(weights)[order]
        return Cells(np.array(members), np.array(scales, np.float32), counts, query, key, weight)

    @cached_property
    def _places(self) -> Places:
        return Places(self.layout, self._grammar)

    def _require_room(self) -> None:
        if len(self.instances) > MAX_INSTANCES or len(self.layout.spans) > MAX_ENTITIES:
            raise InputError(
                "The text that starts “{start}” has {names:,} names, and too many pairs of them to score as one. Cut "
                "it into sentences or shorter records.",
                start=self.layout.tokens.text[:20],
                names=len(self.layout.spans),
            )


def _reach(name: str, instance: Instance, layout: Layout) -> tuple[int, int]:
    """The first and the last token that a pattern's instance touches, once it is checked."""
    touched = instance.touched
    if not touched or min(touched) < 0 or max(touched) >= len(layout.tokens) or any(token % 1 for token in touched):
        raise InputError(
            "The pattern {name!r} gave the edges {edges} for a sentence of {count} tokens. Give one or more edges "
            "whose queries and keys index layout.tokens.",
            name=name,
            edges=str(instance.edges)[:200],
            count=len(layout.tokens),
        )
    if not all(0 <= entity < len(layout.sentence.spans or ()) for entity in instance.entities):
        raise InputError(
            "The pattern {name!r} names entities {entities}. Use indices of the spans.",
            name=name,
            entities=str(instance.entities),
        )
    return min(touched), max(touched)


@dataclass(frozen=True)
class Scored:
    """`quantities` is [instance, quantity, layer, head], for `plan.instances`. `uniform[instance, baseline]` is the
    excess of a head that spreads evenly. `tagged` is None with no tagger.
    """

    plan: Plan
    quantities: Floats
    uniform: Floats
    tagged: Tagged | None = None

    @property
    def layout(self) -> Layout:
        return self.plan.layout

    def values(self, measure: str = "score", baseline: str = "position") -> Floats:
        """[instance, layer, head] of the score, baseline, excess or kept mass."""
        if measure == "excess":
            return self.values("score") - self.values("baseline", baseline)
        return self.quantities[:, QUANTITIES.index(baseline if measure == "baseline" else measure)]

    def indices(self, pattern: str, entity: int | None = None) -> list[int]:
        """The instances of a pattern: all of them, or those of one entity."""
        return [
            index
            for index, (name, instance) in enumerate(self.plan.instances)
            if name == pattern and entity in (None, *instance.entities)
        ]


def absence(scored: Scored, pattern: str, entity: int | None = None) -> Message:
    """Why the sentence, or one entity, has no instance of the pattern."""
    layout = scored.layout
    spans = [span for span in layout.spans if entity in (None, span.entity)]
    if not layout.sentence.spans:
        return Message("There is no entity here to score.")
    if not spans:
        return Message("No token starts inside this span: the tokenizer joined it to what comes before.")
    left_out = scored.plan.left_out[pattern] > 0
    if left_out and any(entity in (None, *instance.entities) for instance in PAPER_PATTERNS[pattern](layout)):
        return Message("The tokens are too far apart for the model to see them together.")
    if pattern == "cohesion":
        return Message("A span of one token has no inner tokens.")
    if pattern == "alignment" and spans[0].last == layout.tokens.anchored[-1]:
        return Message("No token follows the span.")
    if pattern == "alignment":
        return Message("The next token belongs to another entity.")
    if len(layout.spans) == 1:
        return Message("It takes two entities, and there is only one.")
    return Message("No other entity is {distance} or more tokens away.", distance=layout.min_distance)


def absences(scored: Scored) -> list[tuple[str, int, Message]]:
    """(pattern, entity, reason) for each score that an entity doesn't have."""
    present = {(name, entity) for name, instance in scored.plan.instances for entity in instance.entities}
    patterns = [name for name in PAPER_PATTERNS if name in scored.plan.patterns]
    wanted = ((name, entity) for entity in range(len(scored.layout.sentence.spans or ())) for name in patterns)
    return [(name, entity, absence(scored, name, entity)) for name, entity in wanted if (name, entity) not in present]


ONE_WAY_NOTE = Message(
    "This model is a decoder, so its attention is one-way: dependency is the later name's attention to the earlier, "
    "and links to later tokens are 0."
)


def left_out_note(pattern: str, count: int) -> Message:
    return Message(
        "Instances of {pattern} that could not be scored, as their tokens share no window: {count:,}.",
        pattern=flag(pattern, joined([title_of(pattern)])),
        count=count,
    )


def fused_entities(layout: Layout, ends_with_tokens: bool) -> set[int]:
    """The entities whose last token runs past the name, into a particle or anything else.

    Spans that were read from tokens always end with one (`ends_with_tokens`), so there a particle is looked for inside.
    """
    return {span.entity for span in layout.spans if span.fused} | _with_a_particle_inside(layout, ends_with_tokens)


def before_particle(layout: Layout, ends_with_tokens: bool) -> set[int]:
    """The entities that a particle follows, fused or not."""
    text, spans = layout.tokens.text, layout.sentence.spans or ()
    followed = (
        span.entity for span in layout.spans if follower(text, morphemes(text), spans[span.entity].end) in PARTICLES
    )
    return {*followed, *_with_a_particle_inside(layout, ends_with_tokens)}


def _with_a_particle_inside(layout: Layout, ends_with_tokens: bool) -> set[int]:
    if not ends_with_tokens or not layout.spans:
        return set()
    tokens = layout.tokens
    particles = {piece.start for piece in morphemes(tokens.text) if piece.type.startswith("J")}
    return {
        span.entity
        for span in layout.spans
        if not particles.isdisjoint(range(tokens.starts[span.last] + 1, tokens.ends[span.last]))
    }
