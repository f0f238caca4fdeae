"""In which order to review a file, and its sentences in that order."""

from collections.abc import Iterable
from dataclasses import dataclass

from kattn_core.base.arrays import Json
from kattn_core.base.messages import Message
from kattn_core.base.request import option
from kattn_core.base.result import Origin, Result
from kattn_core.corpora.rule_tables import WithRules
from kattn_core.model.info import short_name
from kattn_core.scoring.options import WithTypeMap
from kattn_core.text.mending import PredictedName
from kattn_core.text.places import ShapeGroup
from kattn_core.text.sentence import Entity, write_entities

ORDERS = {"disagreement": Message("Likely wrong labels first"), "doubt": Message("Least certain first")}


@dataclass(frozen=True, kw_only=True)
class ReviewRequest(WithTypeMap, WithRules):
    order: str | None = option(
        None,
        "first the sentences where the model most surely disagrees with the labels, or those that it is least sure of "
        "(default: disagreement if there are labels)",
        choices=ORDERS,
    )


@dataclass(frozen=True)
class Disagreement:
    """A label or none, and what the model finds in its place. The greater its `strength`, the likelier a mistake."""

    labelled: tuple[Entity, ...]
    predicted: tuple[PredictedName, ...]
    strength: float


@dataclass(frozen=True)
class RankedSentence:
    """`number` is its place among those read, from 0. `labelled` is None if it has no labels.

    `confidence` is in all its tags together, and `least_sure` the offset of the most doubtful one. `disagreements`
    have the strongest first.
    """

    number: int
    id: str
    text: str
    labelled: tuple[Entity, ...] | None
    predicted: tuple[PredictedName, ...]
    confidence: float
    least_sure: int
    disagreements: tuple[Disagreement, ...]

    @property
    def proposed(self) -> tuple[Entity, ...]:
        """What its review starts from."""
        return self.predicted if self.labelled is None else self.labelled


@dataclass(frozen=True)
class Ranking(Result):
    """`types` are the file's, commonest first, and then the model's others.

    A file without labels has `shapes`: those that recur with low confidence or under more than one type.
    """

    order: str
    sentences: tuple[RankedSentence, ...]
    types: tuple[str, ...]
    model_types: tuple[str, ...]
    model: str
    data: str
    notes: tuple[Message, ...]
    shapes: tuple[ShapeGroup, ...] = ()

    def made_from(self) -> Origin:
        return Origin(short_name(self.model), self.data, len(self.sentences), {"order": self.order})

    def rows(self) -> list[Json]:
        return [
            {
                "number": sentence.number,
                "id": sentence.id,
                "text": sentence.text,
                "labelled": None if sentence.labelled is None else write_entities(sentence.labelled),
                "predicted": write_entities(sentence.predicted),
                "confidence": sentence.confidence,
                "disagreement": sentence.disagreements[0].strength if sentence.disagreements else None,
            }
            for sentence in self.sentences
        ]


def in_order(sentences: Iterable[RankedSentence], order: str) -> list[RankedSentence]:
    """Where the model agrees with the labels, the least certain still come first."""
    by_doubt = sorted(sentences, key=lambda sentence: sentence.confidence)
    if order == "doubt":
        return by_doubt
    disputed = [sentence for sentence in by_doubt if sentence.disagreements]
    disputed.sort(key=lambda sentence: -sentence.disagreements[0].strength)
    return [*disputed, *(sentence for sentence in by_doubt if not sentence.disagreements)]
