"""Which heads to switch off in one sentence and which links to cut, and its tags before and after."""

from dataclasses import asdict, dataclass

from kattn_core.base.arrays import Head, Json
from kattn_core.base.messages import Message
from kattn_core.base.request import Idle, as_heads, option, parse_heads, without, write_heads
from kattn_core.base.result import Origin, Result
from kattn_core.loading.options import WithText
from kattn_core.model.info import short_name
from kattn_core.patterns.catalogue import Patterns
from kattn_core.scoring.options import WithDistance, WithPlaces
from kattn_core.text.sentence import Entity


@dataclass(frozen=True, kw_only=True)
class InterventionRequest(WithText, WithDistance, WithPlaces):
    silence: tuple[Head, ...] = option(
        (),
        "heads to switch off, as layer.head, such as 8.3,9.0",
        parse=parse_heads,
        write=write_heads,
        convert=as_heads,
    )
    cut: Patterns = option(
        Patterns(),
        Message(
            "Forbids the links of these patterns, for the entities that the intact model finds. By default in every "
            "head."
        ),
        parse=Patterns.of,
        write=",".join,
        convert=Patterns.of,
    )

    def idle(self) -> Idle:
        if not self.cut:
            yield ["layers", "heads", "min_distance"], without("--cut")
        yield from self.idle_among(self.cut)


@dataclass(frozen=True)
class ChangedToken:
    """`old_tag_confidence` is what the changed model gives to the tag that the intact one chose."""

    label: str
    tag_before: str | None
    confidence_before: float
    tag_after: str | None
    confidence_after: float
    old_tag_confidence: float


@dataclass(frozen=True)
class Intervention(Result):
    """`removed` is the mean share of attention taken from a token that had a cut link."""

    text: str
    entities_before: tuple[Entity, ...]
    entities_after: tuple[Entity, ...]
    tokens: tuple[ChangedToken, ...]
    cells_cut: int
    removed: float | None
    model: str
    settings: dict[str, str]
    notes: tuple[Message, ...]

    def made_from(self) -> Origin:
        return Origin(short_name(self.model), settings=self.settings)

    def rows(self) -> list[Json]:
        return [asdict(token) for token in self.tokens]
