"""What a pattern is given, and what it yields."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from kattn_core.text.sentence import Sentence
from kattn_core.text.tokens import Tokens, TokenSpan

Edge = tuple[int, int, float]
"""(query, key, weight). Queries and keys index `Layout.tokens`."""


@dataclass(frozen=True)
class Layout:
    """A sentence as one model cuts it."""

    sentence: Sentence
    tokens: Tokens
    causal: bool = False
    min_distance: int = 10

    @cached_property
    def spans(self) -> tuple[TokenSpan, ...]:
        return self.tokens.align(self.sentence.spans or ())

    @cached_property
    def outside(self) -> frozenset[int]:
        """The anchored tokens that lie in no span."""
        return frozenset(self.tokens.anchored).difference(*(span.tokens for span in self.spans))


@dataclass(frozen=True)
class Instance:
    """One occurrence of a pattern. Its score is the weighted sum of the attention on its `edges`.

    `entities` index the sentence's spans. `type` and `distance` are for slicing; `type` defaults to the entities'.
    `places` replaces the sliding baseline: each holds the same edges somewhere else.
    """

    edges: tuple[Edge, ...]
    entities: tuple[int, ...] = ()
    type: str | None = None
    distance: float | None = None
    places: tuple[tuple[Edge, ...], ...] | None = None

    @property
    def touched(self) -> list[int]:
        return [token for query, key, _ in self.edges for token in (query, key)]


Pattern = Callable[[Layout], Iterable[Instance]]


def reverse(pattern: Pattern) -> Pattern:
    """The same pattern with each edge turned round, so that the key looks at the query."""

    def turned(edges: tuple[Edge, ...]) -> tuple[Edge, ...]:
        return tuple((key, query, weight) for query, key, weight in edges)

    def reversed_pattern(layout: Layout) -> Iterator[Instance]:
        for instance in pattern(layout):
            places = None if instance.places is None else tuple(map(turned, instance.places))
            yield replace(instance, edges=turned(instance.edges), places=places)

    return reversed_pattern
