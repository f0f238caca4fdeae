"""What a test of tagging quality is asked for, and what it finds."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from kattn_core.base.arrays import Head, Json, head_name
from kattn_core.base.messages import InputError, Message, Progress, flag, silent
from kattn_core.base.request import Idle, Request, as_heads, option, parse_heads, without, write_heads
from kattn_core.base.result import MOST_TRAINED_ON, Origin, Result, flattered_note, share_trained_on
from kattn_core.corpora.rule_tables import WithRules
from kattn_core.loading.options import idle_on_labels
from kattn_core.model.info import short_name
from kattn_core.scoring.options import WithTypeMap
from kattn_core.stats.bootstrap import Interval
from kattn_core.text.mending import Rule
from kattn_core.text.places import ShapeGroup
from kattn_core.text.sentence import Corpus, Entity, Sentence
from kattn_core.text.types import klue_name

if TYPE_CHECKING:
    from kattn_core.model.model import Model

ANSWERS = {"skip": Message("Leave them out"), "keep": Message("They have no names")}
_FEWEST_ROWS, _LEAST_SHARE = 3, 0.05
_MOST_TAGGED = 200
ERROR_ORDERS = {
    "confidence": Message("Surest first"),
    "name": Message("By name"),
    "length": Message("Shortest sentence first"),
}
ENOUGH_NAMES = 30  # to judge a model or a type by
ERROR_KINDS = {
    "tokenizer": Message("Tokenizer"),
    "boundary": Message("Boundary"),
    "type": Message("Type"),
    "boundary_and_type": Message("Boundary and type"),
    "missed": Message("Missed"),
    "spurious": Message("Spurious"),
}


@dataclass(frozen=True, kw_only=True)
class WithEmptyRows(Request):
    empty_rows: str | None = option(
        None,
        Message(
            "What to do with rows that have no label: skip them, as rows that nobody has opened, or keep them, as rows "
            "without names. By default kattn asks, if there are many and the model finds names in them."
        ),
        Message("Rows without labels"),
        choices=ANSWERS,
        unset=Message("Ask if they look unopened"),
    )


def settle_empty_rows(
    corpus: Corpus, answer: str | None, tagger: Callable[[], "Model | None"], progress: Progress = silent
) -> Corpus:
    """The corpus to test or train on, by the user's `answer`. With none, it refuses if the rows look unopened.

    `tagger` is called only when many rows are empty. If it gives no model that tags, nothing can be told.
    """
    empty = [sentence for sentence in corpus if sentence.spans == ()]
    if answer == "skip" and empty:
        labelled = tuple(sentence for sentence in corpus if sentence.spans != ())
        if not labelled:
            raise InputError("No row of {name} has a label, so none would be left. Label some first.", name=corpus.name)
        note = Message("Left out, as asked: {count:,} row{count:/s} without labels.", count=len(empty))
        return replace(corpus, sentences=labelled, notes=(*corpus.notes, note))
    are_many = len(empty) >= max(_FEWEST_ROWS, _LEAST_SHARE * len(corpus))
    if answer is None and are_many and (model := tagger()) and model.tags:
        _ask_if_unopened(corpus, empty, model, progress)
    return corpus


def is_question(error: Message | None) -> bool:
    """Whether a job stopped to ask this, so that a page can offer the answers."""
    return error is not None and "empty_count" in error.values


def _ask_if_unopened(corpus: Corpus, empty: list[Sentence], model: "Model", progress: Progress) -> None:
    from kattn_core.tasks.names.predict import spans_by

    tried = Corpus(corpus.name, tuple(empty)).select(sample=_MOST_TAGGED)
    # A file that labels only people is right to leave a row of places empty.
    labelled_types = set(map(klue_name, corpus.types or model.types))
    examples = []
    for sentence, spans in zip(tried, spans_by(model, tried, progress), strict=True):
        names = [sentence.text[span.start : span.end] for span in spans if klue_name(span.type) in labelled_types]
        examples += names[:1]
    with_names = len(examples) / len(tried) * len(empty)
    # Every model finds a few names that aren't there. Far more than that, by either measure, is no slip of its own.
    if len(examples) >= _FEWEST_ROWS and with_names >= min(len(empty) / 2, (len(corpus) - len(empty)) / 4):
        raise InputError(
            "{empty_count:,} of the {total:,} rows of {name} have no label, but {model} finds names in {share:.0%} of "
            "them, such as {examples}. Tools like doccano export the rows that nobody has opened that way. {remedy}",
            empty_count=len(empty),
            total=len(corpus),
            name=corpus.name,
            model=short_name(model.info.name),
            share=len(examples) / len(tried),
            examples=", ".join(list(dict.fromkeys(examples))[:3]),
            remedy=flag(
                "Give --empty-rows skip to leave them out, or --empty-rows keep if they truly have no names.",
                Message("Should they be left out, or do they truly have no names?"),
            ),
        )


@dataclass(frozen=True, kw_only=True)
class EvaluationRequest(WithTypeMap, WithEmptyRows, WithRules):
    ablate: tuple[Head, ...] = option(
        (),
        Message("Heads to silence, each as layer.head from 0, such as 8.3,9.0."),
        Message("Silence these heads"),
        parse=parse_heads,
        write=write_heads,
        convert=as_heads,
        example="8.3,9.0",
    )
    errors: bool = option(False, "group the errors by shape, and list each with its kind and the model's confidence")
    sort_errors: str = option(
        "length",
        Message(
            "Where the model is sure and the labels disagree, above all for one name many times, the labels may be "
            "wrong."
        ),
        Message("Order"),
        choices=ERROR_ORDERS,
    )
    other: str | None = option(None, "test this second model on the same sentences, and give the paired difference")
    train_data: str | None = option(None, "what the model was trained on, if it keeps no record of its training names")

    def idle(self) -> Idle:
        yield from idle_on_labels()
        if not self.errors:
            yield ["sort_errors"], without("--errors")
        if self.ablate:
            yield ["rules"], Message("while heads are silenced, which is a study of the model alone")


@dataclass(frozen=True, kw_only=True)
class LabelOrdersRequest(Request):
    """It has no setting."""

    def idle(self) -> Idle:
        yield from idle_on_labels()
        yield ["labels", "tagging"], Message("here, as each of KLUE's label orders is tried, by token")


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
    """The `tag` and the figures after it are for the token or character where the gold tag was least likely.

    If a `rule` decided there, the error is its own, and has no such figures.
    """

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
    rule: Rule | None = None

    @property
    def name(self) -> Entity:
        return (self.gold or self.predicted)[0]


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
class RuleEffect(Rule):
    """Of the places that it `matches`, it `fixed` those that were wrong and are right, and `broke` those where the
    model was right or had a right name. `broke_in` is the first such sentence.
    """

    matches: int
    fixed: int
    broke: int
    broke_in: str | None


@dataclass(frozen=True, kw_only=True)
class Evaluation(Result):
    """`by_tokens` is the plain reading of a model that has a character head, and `other` a second model.

    `left_out` counts the gold entities of each type that the model has no tag for, which no figure covers. In the
    `error_groups`, a place's `type` is its label, and its `entities` are the model's wrong names.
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
    error_groups: tuple[ShapeGroup, ...] | None = None
    by_tokens: Rival | None = None
    other: Rival | None = None
    without_rules: Rival | None = None
    rules: tuple[RuleEffect, ...] = ()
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
        if self.without_rules:
            described, settings = [Message("with rules")], settings | {"rules": "yes"}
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
