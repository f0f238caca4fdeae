"""Tagging quality, as counts that add up across sentences."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from kattn_core.arrays import Json
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import compose

METRICS = ("entity_f1", "char_f1", "precision", "recall", "accuracy")


@dataclass
class Matches:
    """By label: how many were in the gold, how many were predicted, and how many were both."""

    gold: Counter[str] = field(default_factory=Counter)
    predicted: Counter[str] = field(default_factory=Counter)
    correct: Counter[str] = field(default_factory=Counter)

    def add(self, gold: set[Span], predicted: set[Span]) -> None:
        for counter, spans in ((self.gold, gold), (self.predicted, predicted), (self.correct, gold & predicted)):
            counter.update(span.type for span in spans)

    def by_label(self) -> dict[str, Json]:
        labels = sorted(self.gold | self.predicted)
        return {label: _scores(self.correct[label], self.predicted[label], self.gold[label]) for label in labels}

    def macro_f1(self) -> float | None:
        scores = [row["f1"] for row in self.by_label().values()]
        return sum(scores) / len(scores) if scores else None

    def micro(self) -> Json:
        return _scores(self.correct.total(), self.predicted.total(), self.gold.total())


@dataclass
class Tally:
    entities: Matches = field(default_factory=Matches)
    characters: Matches = field(default_factory=Matches)
    tokens: int = 0
    correct_tokens: int = 0

    def add(self, text: str, gold: Sequence[Span], predicted: Sequence[Span]) -> None:
        composed = compose(text)
        letters = [start for start, letter in zip(composed.starts, composed.text, strict=True) if not letter.isspace()]
        sides = [_without_spaces(letters, spans) for spans in (gold, predicted)]
        self.entities.add(*sides)
        self.characters.add(*(_character_tags(len(letters), spans) for spans in sides))

    def add_tags(self, gold: Sequence[str | None], predicted: Sequence[str | None]) -> None:
        pairs = [(wanted, given) for wanted, given in zip(gold, predicted, strict=True) if wanted is not None]
        self.tokens += len(pairs)
        self.correct_tokens += sum(wanted == given for wanted, given in pairs)

    def to_json(self) -> Json:
        micro = self.entities.micro()
        return {
            "entity_f1": self.entities.macro_f1(),
            "char_f1": self.characters.macro_f1(),
            "precision": micro["precision"],
            "recall": micro["recall"],
            "micro_f1": micro["f1"],
            "accuracy": self.correct_tokens / self.tokens if self.tokens else None,
            "types": self.entities.by_label(),
        }


def _scores(correct: int, predicted: int, gold: int) -> Json:
    return {
        "precision": correct / predicted if predicted else 0.0,
        "recall": correct / gold if gold else 0.0,
        "f1": 2 * correct / (predicted + gold) if predicted + gold else 0.0,
        "gold": gold,
        "predicted": predicted,
    }


def _without_spaces(letters: Sequence[int], spans: Sequence[Span]) -> set[Span]:
    moved = (Span(bisect_left(letters, span.start), bisect_left(letters, span.end), span.type) for span in spans)
    return {span for span in moved if span.start < span.end}


def _character_tags(length: int, spans: set[Span]) -> set[Span]:
    tags = [OUTSIDE] * length
    for span in spans:
        tags[span.start : span.end] = [f"B-{span.type}"] + [f"I-{span.type}"] * (span.end - span.start - 1)
    return {Span(index, index + 1, tag) for index, tag in enumerate(tags)}
