"""Sorting a tagger's errors by kind."""

from collections.abc import Iterator, Sequence

from kattn_core.arrays import Json
from kattn_core.text.sentence import Sentence, Span
from kattn_core.text.tokens import Tokens

KINDS = ("tokenizer", "boundary", "type", "boundary_and_type", "missed", "spurious")


def mistakes(tokens: Tokens, gold: Sequence[Span], predicted: Sequence[Span]) -> Iterator[Json]:
    """One for each gold entity that wasn't found exactly, and each prediction that touches no gold entity.

    The kind is `tokenizer` when the tags were as right as this tokenizer allows.
    """
    best_possible = set(tokens.decode(tokens.tags(gold)))
    found: list[tuple[str, list[Span], list[Span]]] = []
    for span in gold:
        touching = [other for other in predicted if _overlap(span, other)]
        if span not in touching:
            found.append((_kind(span, touching, best_possible), [span], touching))
    found += [("spurious", [], [span]) for span in predicted if not any(_overlap(span, other) for other in gold)]
    for kind, wanted, given in found:
        sides = {"gold": wanted, "predicted": given, "sentence_gold": gold}
        yield {"kind": kind, "text": tokens.text} | {
            side: Sentence(tokens.text, tuple(spans)).entities() for side, spans in sides.items()
        }


def _kind(span: Span, touching: list[Span], best_possible: set[Span]) -> str:
    if not touching:
        return "missed"
    if any((other.start, other.end) == (span.start, span.end) for other in touching):
        return "type"
    same_type = [other for other in touching if other.type == span.type]
    if not same_type:
        return "boundary_and_type"
    return "tokenizer" if span not in best_possible and best_possible.issuperset(touching) else "boundary"


def _overlap(first: Span, second: Span) -> bool:
    return first.start < second.end and second.start < first.end
