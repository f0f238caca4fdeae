"""Patterns built with no code, by choosing who looks and at what."""

from collections.abc import Iterator
from itertools import pairwise, permutations

from kattn_core.base.wording import Message
from kattn_core.patterns.edges import Instance, Layout, Pattern

ROLES = {
    "first": Message("First token"),
    "inner": Message("Inner tokens"),
    "last": Message("Last token"),
    "before": Message("Token before"),
    "after": Message("Token after"),
    "other": Message("Another name"),
}


def between(who: str, what: str) -> Pattern:
    """One instance a name: the mean share of attention that `who` gives to `what`, leaving out a token's to itself.

    The tokens before and after count only outside all names. Another name is its first token, one instance each.
    """

    def pattern(layout: Layout) -> Iterator[Instance]:
        after = dict(pairwise(layout.tokens.anchored))
        before = {later: earlier for earlier, later in after.items()}
        pairs = permutations(layout.spans, 2) if "other" in (who, what) else ((span, span) for span in layout.spans)
        for span, other in pairs:
            tokens = {
                "first": [span.first],
                "inner": span.tokens[1:-1],
                "last": [span.last],
                "before": [before[span.first]] if before.get(span.first) in layout.outside else [],
                "after": [after[span.last]] if after.get(span.last) in layout.outside else [],
                "other": [other.first],
            }
            weight = 1 / max(1, len(tokens[who]))
            edges = tuple((query, key, weight) for query in tokens[who] for key in tokens[what] if query != key)
            if edges and other is span:
                yield Instance(edges, (span.entity,))
            elif edges:
                yield Instance(edges, (span.entity, other.entity), distance=abs(other.centre - span.centre))

    return pattern
