"""A tagger's errors: their kinds, how sure it was of each, and the order that puts doubtful labels first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kattn_core.evaluation.result import ErrorGroup, TagChance, TaggingError
from kattn_core.tasks.names.tagged import Decisions, Tagged
from kattn_core.tasks.names.token_layer import entity_labels, outside_label
from kattn_core.text.bio import OUTSIDE, parse_label
from kattn_core.text.sentence import Span, entities_of
from kattn_core.text.tokens import Tokens
from kattn_core.text.types import TypeMap

KINDS = ("tokenizer", "boundary", "type", "boundary_and_type", "missed", "spurious")


def find_errors(
    tokens: Tokens, gold: Sequence[Span], tagged: Tagged, types: TypeMap, by_characters: bool
) -> Iterator[TaggingError]:
    """One for each gold entity that wasn't found exactly, and each prediction that touches no gold entity.

    The spans of both sides have been through `types` already.
    """
    predicted, all_gold = tagged.spans, entities_of(tokens.text, gold)
    # A character head can end a name anywhere, so none of its errors is the tokenizer's.
    best_possible = set(gold if by_characters else tokens.decode(tokens.tags(gold)))
    found: list[tuple[str, list[Span], list[Span]]] = []
    for span in gold:
        touching = [other for other in predicted if span.overlaps(other)]
        if span not in touching:
            found.append((kind_of(span, touching, best_possible), [span], touching))
    found += [("spurious", [], [span]) for span in predicted if not any(map(span.overlaps, gold))]
    wanted = _gold_labels(tagged.decisions, gold, types) if found else {}
    for kind, own, given in found:
        error = TaggingError(
            kind, tokens.text, entities_of(tokens.text, own), entities_of(tokens.text, given), all_gold
        )
        yield _with_confidence(error, tagged.decisions, wanted)


def kind_of(span: Span, touching: Sequence[Span], best_possible: set[Span]) -> str:
    """It is `tokenizer` when the tags were as right as this tokenizer allows."""
    if not touching:
        return "missed"
    if any((other.start, other.end) == (span.start, span.end) for other in touching):
        return "type"
    if all(other.type != span.type for other in touching):
        return "boundary_and_type"
    return "tokenizer" if span not in best_possible and best_possible.issuperset(touching) else "boundary"


def grouped(errors: Sequence[TaggingError]) -> tuple[ErrorGroup, ...]:
    """Names on which the model most often and most surely disagrees with the labels come first."""
    confidences = defaultdict(list)
    for error in errors:
        confidences[error.name.text].append(error.confidence or 0)
    groups = (ErrorGroup(name, len(own), sum(own) / len(own)) for name, own in confidences.items())
    return tuple(sorted(groups, key=lambda group: -group.count * group.confidence))


def ordered(errors: Sequence[TaggingError], order: str) -> tuple[TaggingError, ...]:
    if order == "length":
        return tuple(sorted(errors, key=lambda error: len(error.text)))
    ranks = {group.name: rank for rank, group in enumerate(grouped(errors))} if order == "name" else {}
    return tuple(sorted(errors, key=lambda error: (ranks.get(error.name.text, 0), -(error.confidence or 0))))


def _gold_labels(decisions: Decisions, gold: Sequence[Span], types: TypeMap) -> dict[int, tuple[str, int | None]]:
    """For each unit inside a gold entity, its tag and that tag's place among the model's labels, if it has one."""
    found = {}
    own_types = {parse_label(label)[1] for label in decisions.labels}
    for span in gold:
        units = [unit for unit in decisions.within(span) if decisions.starts[unit] >= span.start]
        names = [kind for kind in own_types if kind and types.rename(kind) == span.type]
        for unit, label in zip(units, entity_labels(decisions.labels, names, len(units)), strict=True):
            found[unit] = f"{'B' if unit == units[0] else 'I'}-{span.type}", label
    return found


def _with_confidence(
    error: TaggingError, decisions: Decisions, wanted: dict[int, tuple[str, int | None]]
) -> TaggingError:
    outside = OUTSIDE, outside_label(decisions.labels)

    def gold_probability(unit: int) -> float:
        label = wanted.get(unit, outside)[1]
        return 0.0 if label is None else float(decisions.probabilities[unit, label])

    units = [unit for entity in (*error.gold, *error.predicted) for unit in decisions.within(entity.span)]
    if not units:
        return error
    unit = min(
        [own for own in units if decisions.chosen[own] != wanted.get(own, outside)[1]] or units, key=gold_probability
    )
    chosen, probabilities = decisions.chosen[unit], decisions.probabilities[unit]
    second = max((label for label in range(len(probabilities)) if label != chosen), key=probabilities.__getitem__)
    return replace(
        error,
        tag=decisions.labels[chosen],
        confidence=decisions.confidence(unit),
        runner_up=TagChance(decisions.labels[second], float(probabilities[second])),
        gold_tag=wanted.get(unit, outside)[0],
        gold_probability=gold_probability(unit),
    )
