"""What an atlas is asked for, and every head of a model, described."""

from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached

from kattn_core.base.arrays import Bools, Floats, Head, Json
from kattn_core.base.messages import InputError, Message, worded
from kattn_core.base.request import as_heads, option, parse_heads, write_heads
from kattn_core.base.result import Origin, Result, from_stored
from kattn_core.loading import atlases
from kattn_core.model.info import short_name
from kattn_core.patterns.rules import WHAT, WHO, rule_name, rule_of
from kattn_core.scoring.options import WithSpans
from kattn_core.stats.bootstrap import Interval
from kattn_core.text.sentence import Span

USUAL_NAMES = 100  # enough to tell a head with 5% of the tags from one with none
_PASSES_A_NAME = 15


def _checked_rule(name: str) -> str:
    if rule_of(name) is None:
        raise InputError(
            "There is no rule {name!r}. Write WHO_at_WHAT, such as particle_at_own_word. Who: {who}. What: {what}.",
            name=name[:60],
            who=", ".join(WHO),
            what=", ".join(WHAT),
        )
    return name


def _one_or_more(heads: Any) -> tuple[Head, ...]:
    return as_heads([heads] if len(heads) and isinstance(heads[0], Integral) else heads)


@dataclass(frozen=True, kw_only=True)
class AtlasRequest(WithSpans):
    head: tuple[Head, ...] = option(
        (), "give only these heads' cards, such as 7.7", parse=parse_heads, write=write_heads, convert=_one_or_more
    )
    rule: str | None = option(
        None, "ask which heads follow a rule, such as particle_at_own_word", convert=_checked_rule
    )
    shares: int = option(
        0,
        f"also measure each head's share of the tags, on this many names; {USUAL_NAMES} will do",
        within=(0, 10**9),
    )
    changes: bool = option(False, "also say what fine-tuning changed, against the model that --model was tuned from")
    other: str | None = option(None, "say what changed from this model instead")
    html: str | None = option(
        None, "write the atlas to this file, as one page that needs no network", convert=str, writes=True
    )
    csv: str | None = option(None, "write a row for every head to this file", convert=str, writes=True)

    @property
    def passes(self) -> float:
        """Over a corpus of the sample's size."""
        return 1 + (self.changes or bool(self.other)) + self.shares * _PASSES_A_NAME / 250


@dataclass(frozen=True)
class Habit:
    """Where most of a head's attention goes. `shares` has every kind."""

    kind: str
    share: float
    shares: dict[str, float]


@dataclass(frozen=True)
class Speciality:
    """Its figures are those of the half that didn't choose it, in which `tokens` tokens had such a target."""

    who: str
    what: str
    score: float
    position: float
    excess: Interval
    tokens: int


@dataclass(frozen=True)
class ShownLink:
    """The characters that look, and those looked at."""

    query: tuple[int, int]
    key: tuple[int, int]
    weight: float
    follows_rule: bool


@dataclass(frozen=True)
class ShownSentence:
    """`score` is what the first link's token gives to the rule's targets. It is None for a head with no rule."""

    text: str
    spans: tuple[Span, ...]
    links: tuple[ShownLink, ...]
    score: float | None = None
    fails: bool = False


@dataclass(frozen=True)
class Before:
    """The same head in the other model. `score` is its score there on the speciality that it has here."""

    summary: Message
    habit: Habit
    speciality: Speciality | None
    score: float | None
    changed_job: bool


@dataclass(frozen=True)
class HeadCard:
    """`share` is of the tags. It and `before` are None unless they were asked for."""

    layer: int
    head: int
    summary: Message
    description: Message
    habit: Habit
    speciality: Speciality | None
    examples: tuple[ShownSentence, ...] = ()
    share: Interval | None = None
    before: Before | None = None

    @property
    def place(self) -> Head:
        return self.layer, self.head


@dataclass(frozen=True)
class RuleMap:
    """One rule at every [layer, head], on the judging half. It `counts` where it does so on both halves."""

    who: str
    what: str
    tokens: int
    score: Floats
    position: Floats
    counts: Bools

    @property
    def excess(self) -> Floats:
        return self.score - self.position


@dataclass(frozen=True)
class Atlas(Result):
    """`spans` is None where nothing gave names. `tags` says whether the model does.

    `names` is how many were explained for exact shares of the tags, in `steps` steps. `other` is the model of each
    card's `before`. `asked_heads` and `asked_rule` are the request's, and `identity` is of the model, data and method.
    """

    heads: tuple[HeadCard, ...]
    rules: tuple[RuleMap, ...]
    shape: tuple[int, int]
    model: str
    data: str
    sentences: int
    spans: str | None
    tags: bool
    identity: str
    notes: tuple[Message, ...]
    other: str | None = None
    names: int = 0
    steps: int = 0
    asked_heads: tuple[Head, ...] = ()
    asked_rule: str | None = None

    def card(self, head: Head) -> HeadCard:
        return next(card for card in self.heads if card.place == head)

    def rule(self, name: str) -> RuleMap | None:
        """None if too few tokens had such a target."""
        return next((rule for rule in self.rules if rule_name(rule.who, rule.what) == name), None)

    def made_from(self) -> Origin:
        return Origin(short_name(self.model), self.data, self.sentences, {"spans": self.spans, "weighting": "raw"})

    def rows(self) -> list[Json]:
        return [_row(card) for card in self.heads]


def _row(card: HeadCard) -> Json:
    rule, share, before = card.speciality, card.share, card.before
    row: Json = {"layer": card.layer, "head": card.head, "description": str(worded(card.description))}
    row |= {"habit": card.habit.kind, "habit_share": card.habit.share}
    row |= {name: rule and getattr(rule, name) for name in ("who", "what", "tokens", "score", "position")}
    row |= _with_interval("excess", rule.excess if rule else Interval(None, None, None))
    if share:
        row |= _with_interval("share_of_tags", share)
    if before:
        row |= {"before": str(worded(before.summary)), "score_before": before.score, "changed_job": before.changed_job}
    return row


def _with_interval(name: str, figure: Interval) -> Json:
    return {name: figure.value, f"{name}_low": figure.low, f"{name}_high": figure.high}


def kept_atlas(model: str) -> Atlas | None:
    """It needs no torch. A damaged one is simply made again."""
    with suppress(KeyError, TypeError, ValueError):
        if stored := atlases.kept(model).get("atlas"):
            return _opened(stored | {"model": model})
    return None


@cached(
    LRUCache(3), key=lambda stored: tuple(stored[key] for key in ("model", "identity", "other", "names")), lock=Lock()
)
def _opened(stored: Json) -> Atlas:
    return from_stored(stored, Atlas)
