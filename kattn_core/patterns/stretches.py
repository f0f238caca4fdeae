"""A link between any two stretches of a sentence."""

from collections.abc import Iterator

from kattn_core.errors import InputError
from kattn_core.patterns.edges import Instance, Layout, Pattern
from kattn_core.text.sentence import Span


def link(source: tuple[int, int], target: tuple[int, int]) -> Pattern:
    """The mean share of attention that the tokens of one character range give to those of another."""

    def linked(layout: Layout) -> Iterator[Instance]:
        queries, keys = (_tokens(layout, *stretch) for stretch in (source, target))
        yield Instance(tuple((query, key, 1 / len(queries)) for query in queries for key in keys))

    return linked


def _tokens(layout: Layout, start: int, end: int) -> tuple[int, ...]:
    aligned = layout.tokens.align([Span(start, end, "")])
    if not aligned:
        raise InputError(f"No token starts in characters {start} to {end}. Choose a wider stretch.")
    return aligned[0].tokens
