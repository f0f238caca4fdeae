"""What an ablation over a corpus is asked for, and what it finds."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

from kattn_core.base.arrays import Floats, Head, Json, grid_rows
from kattn_core.base.messages import Message
from kattn_core.base.request import Idle, comma_list, option, require_choice, without
from kattn_core.base.result import Origin, Result, to_json
from kattn_core.model.info import short_name
from kattn_core.scoring.options import WithPlaces, WithSavedScans, WithScoring, WithTypeMap
from kattn_core.stats.bootstrap import Interval, Intervals

# Each part's cost in passes over the corpus, for 12 x 12 heads.
PARTS = {"estimate": 3, "exact": 80, "sets": 25, "knockout": 36, "pruning": 92}


def _checked_parts(parts: Iterable[str]) -> tuple[str, ...]:
    for part in (parts := tuple(parts)) or ("",):
        require_choice(Message("A part of an ablation"), part, PARTS)
    return parts


@dataclass(frozen=True, kw_only=True)
class AblationRequest(WithScoring, WithTypeMap, WithPlaces, WithSavedScans):
    parts: tuple[str, ...] = option(
        ("estimate", "exact", "sets"),
        f"any of {','.join(PARTS)}",
        parse=comma_list,
        write=",".join,
        convert=_checked_parts,
    )
    top: int | None = option(
        None,
        Message("How many of each pattern's top heads to silence together. By default five."),
        Message("Heads in a set"),
        parse=int,
        example="5",
    )

    def idle(self) -> Idle:
        yield from self.idle_among(self.patterns)
        if "knockout" not in self.parts:
            yield ["layers", "heads"], without("--parts knockout")
        if "sets" not in self.parts:
            yield ["top"], without("--parts sets")
        if set(self.parts) == {"knockout"}:
            yield ["weighting", "baseline", "saved"], Message("in a knockout alone, which reads no scan")

    @property
    def passes(self) -> int:
        return sum(PARTS[part] for part in self.parts)


@dataclass(frozen=True)
class Difference(Interval):
    """`verdict` is more, less or unclear."""

    verdict: str
    enough: bool


@dataclass(frozen=True, kw_only=True)
class JudgedSet:
    """A pattern's top heads against random sets with as many from each layer, on the half that didn't choose them."""

    pattern: str
    heads: tuple[Head, ...]
    sentences: int
    random_sets: int
    rise: Interval | None = None
    random_rise: Interval | None = None
    entity_rise: Interval | None = None
    f1_change: Interval | None = None
    control_f1_change: Interval | None = None
    difference: Interval | None = None
    verdict: str = "unclear"
    enough: bool = False
    beaten: int = 0
    random_rises: Floats | None = None


@dataclass(frozen=True)
class NameEffects:
    """On the `count` names that have the pattern: the change in the share with the right type, and the right edges."""

    count: int | None
    type_change: Interval
    edge_change: Interval
    control_type_change: Interval
    control_edge_change: Interval


@dataclass(frozen=True, kw_only=True)
class Cut:
    """Links cut, against a control. `removed` is the attention taken from a token that has such a link, on average."""

    rise: Interval
    control_rise: Interval
    entity_rise: Interval
    f1_change: Interval
    control_f1_change: Interval
    difference: Interval
    verdict: str
    enough: bool
    removed: float | None
    control_removed: float | None
    types: dict[str, Difference]
    names: NameEffects


@dataclass(frozen=True, kw_only=True)
class Knockout(Cut):
    """The full knockout in `layers`, first to last, or only in `heads`; and the same with doses matched."""

    pattern: str
    layers: tuple[int, int]
    heads: tuple[Head, ...] | None
    sentences: int
    dose_matched: Cut | None

    @staticmethod
    def upgrade(stored: Json) -> Json:
        unmeasured = dict.fromkeys(["value", "low", "high"])
        names = {part.name: unmeasured for part in fields(NameEffects)} | {"count": None}
        return {"heads": None, "names": names, "dose_matched": None} | stored


@dataclass(frozen=True)
class Pruning:
    removed: tuple[int, ...]
    least_important_first: Intervals
    random: Intervals
    order: tuple[Head, ...]
    sentences: int
    enough: bool


@dataclass(frozen=True, kw_only=True)
class AblationResult(Result):
    """Arrays are [layer, head]. A part that wasn't asked for is None."""

    model: str
    data: str
    sentences: int
    loss: str
    settings: dict[str, str]
    importance: Floats | None = None
    importance_low: Floats | None = None
    importance_high: Floats | None = None
    entity_importance: Floats | None = None
    f1_change: Floats | None = None
    entity_f1: float | None = None
    enough: bool | None = None
    estimate: Floats | None = None
    rank_correlation: float | None = None
    excess: dict[str, Floats | None] | None = None
    sets: tuple[JudgedSet, ...] | None = None
    knockouts: tuple[Knockout, ...] | None = None
    pruning: Pruning | None = None
    notes: tuple[Message, ...]

    @staticmethod
    def upgrade(stored: Json) -> Json:
        return {"settings": {}} | stored

    def made_from(self) -> Origin:
        return Origin(short_name(self.model), self.data, self.sentences, {"loss": self.loss, **self.settings})

    def head_rows(self) -> list[Json]:
        names = ("importance", "importance_low", "importance_high", "entity_importance", "f1_change", "estimate")
        grids = {name: grid for name in names if (grid := getattr(self, name)) is not None}
        excess = {f"{name}_excess": grid for name, grid in (self.excess or {}).items()}
        return grid_rows(grids | excess) if grids else []

    def rows(self) -> list[Json]:
        return self.head_rows() or [to_json(row) for row in self.sets or self.knockouts or ()]
