"""A tagger's errors: their kinds, how sure it was of each, their groups by shape, and their order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kattn_core.base.messages import Message, warning
from kattn_core.base.result import from_stored
from kattn_core.evaluation.schema import ENOUGH_NAMES, Evaluation, TagChance, TaggingError
from kattn_core.loading.head_file import read_head_record
from kattn_core.tasks.names.token_layer import Decisions, Tagged, entity_labels, outside_label
from kattn_core.text.bio import OUTSIDE, parse_label
from kattn_core.text.mending import whole_words
from kattn_core.text.metrics import has_right_edges
from kattn_core.text.places import Place, ShapeGroup, by_shape
from kattn_core.text.sentence import Entity, ListedSentence, Span, entities_of
from kattn_core.text.tokens import Tokens
from kattn_core.text.types import TypeMap

if TYPE_CHECKING:
    from kattn_core.model.model import Model

Difference = tuple[list[Span], list[Span]]  # a gold entity or none, and the predictions in its place


def differences(gold: Sequence[Span], predicted: Sequence[Span]) -> list[Difference]:
    """One for each gold entity that wasn't found exactly, and each prediction that touches no gold entity."""
    missed = [([span], list(filter(span.overlaps, predicted))) for span in gold if span not in predicted]
    return [*missed, *(([], [span]) for span in predicted if not any(map(span.overlaps, gold)))]


def find_errors(
    tokens: Tokens, gold: Sequence[Span], tagged: Tagged, types: TypeMap, by_characters: bool
) -> Iterator[TaggingError]:
    """The spans of both sides have been through `types` already."""
    # A character head can end a name anywhere, so none of its errors is the tokenizer's.
    best_possible = set(gold if by_characters else tokens.decode(tokens.tags(gold)))
    wanted, named = gold_labels(tagged.decisions, gold, types), partial(entities_of, tokens.text)
    for labelled, touching in differences(gold, tagged.spans):
        kind = _kind_of(labelled[0], touching, best_possible) if labelled else "spurious"
        rule = next((rule for match, rule in tagged.matches.items() if match.overlaps((labelled or touching)[0])), None)
        error = TaggingError(kind, tokens.text, named(labelled), named(touching), named(gold), rule=rule)
        yield error if rule else _with_confidence(error, tagged.decisions, wanted)


def _kind_of(span: Span, touching: Sequence[Span], best_possible: set[Span]) -> str:
    """It is `tokenizer` when the tags were as right as this tokenizer allows."""
    if not touching:
        return "missed"
    if has_right_edges(span, touching):
        return "type"
    if all(other.type != span.type for other in touching):
        return "boundary_and_type"
    return "tokenizer" if span not in best_possible and best_possible.issuperset(touching) else "boundary"


def grouped(errors: Sequence[TaggingError]) -> tuple[ShapeGroup, ...]:
    """An error goes by the shape of its labelled name, or with none, of the words in which the model found one."""
    wrong_names, found = defaultdict[str, set[Entity]](set), []
    for error in errors:
        wrong_names[error.text].update(error.predicted)
    for error in sorted(errors, key=lambda error: len(error.text)):
        span = error.name.span if error.gold else replace(whole_words(error.text, error.name.span), type=OUTSIDE)
        names = tuple(sorted(wrong_names[error.text], key=lambda name: name.start))
        found.append((Place.at(ListedSentence(error.text, names, ""), span), error.confidence or 0))
    return tuple(by_shape(found))


def ordered(errors: Sequence[TaggingError], order: str) -> tuple[TaggingError, ...]:
    """By name, those on which the model most often and most surely disagrees with the labels come first."""
    if order == "length":
        return tuple(sorted(errors, key=lambda error: len(error.text)))
    listed = sorted(errors, key=lambda error: -(error.confidence or 0))
    if order == "name":
        disputed = defaultdict[str, float](float)
        for error in errors:
            disputed[error.name.text] += error.confidence or 0
        listed.sort(key=lambda error: (-disputed[error.name.text], error.name.text))
    return tuple(listed)


def unlike_notes(model: "Model", confidences: Counter[float]) -> list[Message]:
    """A warning if it doubts these names half as much again as those of its own test data, and not by chance."""
    head = read_head_record(model.checkpoint.folder) if model.character_head else {}
    stored = head.get("figures") or model.checkpoint.record.get("figures")
    if not stored or confidences.total() < ENOUGH_NAMES:
        return []
    own = from_stored(stored, Evaluation)
    if not own.calibration or own.is_flattered or (own.tagging == "characters") != bool(model.character_head):
        return []
    values, weights = np.array(list(confidences.items())).T
    here, usual = float(np.average(values, weights=weights)), own.calibration.confidence
    variance = np.average((values - here) ** 2, weights=weights)
    error = np.sqrt(variance / confidences.total() + variance / own.names)
    if 1 - here < 1.5 * (1 - usual) or usual - here < 3 * error:
        return []
    note = warning(
        "This text is unlike what the model learnt from: it is {here:.0%} sure of a name here, and {usual:.0%} on its "
        "own test data. Expect more mistakes.",
        here=here,
        usual=usual,
    )
    return [note]


def gold_labels(decisions: Decisions, gold: Sequence[Span], types: TypeMap) -> list[tuple[str, int | None]]:
    """Each unit's gold tag, and that tag's place among the model's labels, if it has one."""
    wanted = [(OUTSIDE, outside_label(decisions.labels))] * len(decisions.starts)
    model_types = sorted({parse_label(label)[1] for label in decisions.labels} - {""})
    for span in gold:
        units = [unit for unit in decisions.within(span) if decisions.starts[unit] >= span.start]
        names = [kind for kind in model_types if types.rename(kind) == span.type]
        for unit, label in zip(units, entity_labels(decisions.labels, names, len(units)), strict=True):
            wanted[unit] = f"{'B' if unit == units[0] else 'I'}-{span.type}", label
    return wanted


def _with_confidence(error: TaggingError, decisions: Decisions, wanted: list[tuple[str, int | None]]) -> TaggingError:
    units = [unit for entity in (*error.gold, *error.predicted) for unit in decisions.within(entity.span)]
    if not units:
        return error
    differing = [unit for unit in units if decisions.chosen[unit] != wanted[unit][1]] or units
    unit = min(differing, key=lambda unit: decisions.probability(unit, wanted[unit][1]))
    chosen, probabilities = decisions.chosen[unit], decisions.probabilities[unit]
    second = max((label for label in range(len(probabilities)) if label != chosen), key=probabilities.__getitem__)
    return replace(
        error,
        tag=decisions.labels[chosen],
        confidence=decisions.confidence(unit),
        runner_up=TagChance(decisions.labels[second], float(probabilities[second])),
        gold_tag=wanted[unit][0],
        gold_probability=decisions.probability(unit, wanted[unit][1]),
    )
