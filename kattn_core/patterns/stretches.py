"""A link between any two stretches of a sentence."""

from collections.abc import Iterator

from kattn_core.patterns.edges import Instance, Layout, Pattern


def link(source: tuple[int, int], target: tuple[int, int]) -> Pattern:
    """The mean share of attention that the tokens of one character range give to those of another."""

    def linked(layout: Layout) -> Iterator[Instance]:
        queries, keys = (layout.tokens.within(*stretch) for stretch in (source, target))
        yield Instance(tuple((query, key, 1 / len(queries)) for query in queries for key in keys))

    return linked
