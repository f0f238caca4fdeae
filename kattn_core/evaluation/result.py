"""Tagging quality and errors."""

import re
from dataclasses import asdict, dataclass

from kattn_core.base.arrays import Head, Json, head_name
from kattn_core.base.notes import MOST_TRAINED_ON, flattered_note, share_trained_on
from kattn_core.base.result import Origin, Result
from kattn_core.base.wording import Message
from kattn_core.model.info import short_name
from kattn_core.stats.bootstrap import Interval
from kattn_core.text.sentence import Entity

ENOUGH_NAMES = 30  # to judge a model or a type by
ERROR_KINDS = {
    "tokenizer": Message("Tokenizer"),
    "boundary": Message("Boundary"),
    "type": Message("Type"),
    "boundary_and_type": Message("Boundary and type"),
    "missed": Message("Missed"),
    "spurious": Message("Spurious"),
}


@dataclass(frozen=True)
class GroupScores:
    """For the entities of one type or one group. `low` and `high` bound its F1, which rests on `sentences`."""

    precision: float
    recall: float
    f1: float
    gold: int
    predicted: int
    low: float | None = None
    high: float | None = None
    sentences: int | None = None


@dataclass(frozen=True)
class TagChance:
    tag: str
    probability: float


@dataclass(frozen=True)
class TaggingError:
    """The `tag` and the figures after it are for the token or character where the gold tag was least likely."""

    kind: str
    text: str
    gold: tuple[Entity, ...]
    predicted: tuple[Entity, ...]
    sentence_gold: tuple[Entity, ...]
    tag: str | None = None
    confidence: float | None = None
    runner_up: TagChance | None = None
    gold_tag: str | None = None
    gold_probability: float | None = None

    @property
    def name(self) -> Entity:
        return (self.gold or self.predicted)[0]


@dataclass(frozen=True)
class ErrorGroup:
    """The errors on one name."""

    name: str
    count: int
    confidence: float


@dataclass(frozen=True)
class ConfidenceBand:
    """The predicted names with a confidence from `low` up to `high`: their mean one, and the share that is `right`."""

    low: float
    high: float
    names: int
    confidence: float
    right: float


@dataclass(frozen=True)
class Calibration:
    """`error` is the mean gap between a band's confidence and its share of right names, weighted by its names.

    Of all its `errors`, `caught` lie in the least sure tenth of the sentences. Few errors give their share no interval.
    """

    confidence: float
    right: float
    error: float
    bands: tuple[ConfidenceBand, ...]
    least_sure_sentences: int
    errors: int
    caught: int
    caught_share: Interval


@dataclass(frozen=True)
class Rival:
    """Another model, or another reading, on the same sentences. `difference` is the first one minus this, paired."""

    model: str
    figures: dict[str, Interval]
    difference: dict[str, Interval]
    error_counts: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class Evaluation(Result):
    """`by_tokens` is the plain reading of a model that has a character head, and `other` a second model.

    `left_out` counts the gold entities of each type that the model has no tag for, which no figure covers.
    """

    left_out: dict[str, int]
    entity_f1: float | None
    strict_entity_f1: float | None
    char_f1: float | None
    precision: float
    recall: float
    micro_f1: float
    accuracy: float | None
    intervals: dict[str, Interval]
    types: dict[str, GroupScores]
    breakdown: dict[str, dict[str, GroupScores]]
    error_counts: dict[str, int]
    calibration: Calibration | None = None
    errors: tuple[TaggingError, ...] | None = None
    error_groups: tuple[ErrorGroup, ...] | None = None
    by_tokens: Rival | None = None
    other: Rival | None = None
    sentences: int
    model: str
    tagging: str
    data: str
    ablated: tuple[Head, ...]
    type_map: dict[str, str]
    model_types: tuple[str, ...]
    notes: tuple[Message, ...]

    @staticmethod
    def upgrade(stored: Json) -> Json:
        figures = ("entity_f1", "strict_entity_f1", "char_f1", "precision", "recall", "micro_f1", "accuracy")
        intervals = {name: {"value": stored.get(name), "low": None, "high": None} for name in figures}
        added: Json = {"left_out": {}, "strict_entity_f1": None, "breakdown": {}, "model_types": []}
        added |= {"intervals": intervals, "model": "", "tagging": "tokens"}
        return added | stored | {"notes": list(map(_upgraded_note, stored["notes"]))}

    @property
    def names(self) -> int:
        return sum(scores.gold for scores in self.types.values())

    @property
    def is_flattered(self) -> bool:
        return share_trained_on(self.notes) > MOST_TRAINED_ON

    @property
    def can_be_judged(self) -> bool:
        return self.names >= ENOUGH_NAMES and not self.is_flattered

    def to_json(self) -> Json:
        unasked = ("errors", "error_groups") if self.errors is None else ()
        return {key: value for key, value in super().to_json().items() if key not in unasked}

    def made_from(self) -> Origin:
        silenced = ", ".join(map(head_name, self.ablated))
        described = [Message("with heads {heads} silenced", heads=silenced)] if silenced else []
        settings = {"tagging": self.tagging} | ({"ablated": silenced} if silenced else {})
        return Origin(short_name(self.model), self.data, self.sentences, settings, described)

    def rows(self) -> list[Json]:
        return [{"type": kind, **asdict(scores)} for kind, scores in self.types.items()]


@dataclass(frozen=True)
class LabelOrders(Result):
    """Entity F1 under each of KLUE's label orders."""

    entity_f1: dict[str, float | None]
    intervals: dict[str, Interval]
    model: str
    data: str
    sentences: int | None
    notes: tuple[Message, ...]

    @staticmethod
    def upgrade(stored: Json) -> Json:
        intervals = {order: {"value": f1, "low": None, "high": None} for order, f1 in stored["entity_f1"].items()}
        return {"intervals": intervals, "model": "", "data": "", "sentences": None, "notes": []} | stored

    def made_from(self) -> Origin:
        return Origin(short_name(self.model), self.data, self.sentences)

    def rows(self) -> list[Json]:
        return [{"order": order, "entity_f1": f1} for order, f1 in self.entity_f1.items()]


def _upgraded_note(note: Json | str) -> Json | str:
    counts = isinstance(note, str) and re.match(
        r"Warning: (\d+) of these (\d+) sentences are in", note.replace(",", "")
    )
    return flattered_note(int(counts[1]), int(counts[2])).to_stored() if counts else note
