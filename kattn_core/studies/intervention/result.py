"""One sentence's tags before and after."""

from dataclasses import asdict, dataclass

from kattn_core.base.arrays import Json
from kattn_core.base.result import Origin, Result
from kattn_core.base.wording import Message
from kattn_core.model.info import short_name
from kattn_core.text.sentence import Entity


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
