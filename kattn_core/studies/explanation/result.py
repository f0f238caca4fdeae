"""Why a name got its tag, and the same over a corpus."""

from dataclasses import asdict, dataclass

from kattn_core.base.arrays import Floats, Json, grid_rows
from kattn_core.base.result import Origin, Result
from kattn_core.base.wording import Message
from kattn_core.model.info import short_name
from kattn_core.stats.bootstrap import Interval
from kattn_core.text.sentence import Entity


@dataclass(frozen=True)
class Link:
    """`query` and `key` are the model's own positions."""

    layer: int
    head: int
    query: int
    key: int
    share: float


@dataclass(frozen=True)
class Part:
    """A token or a word, with the shares of the links that look at it. Only a token has a `position`."""

    text: str
    start: int
    end: int
    share: float
    position: int | None = None


@dataclass(frozen=True)
class AfterCut:
    """What the model says with some links cut."""

    changed: bool
    margin: float
    entities: tuple[Entity, ...]


@dataclass(frozen=True)
class Explanation(Result):
    """`total` is the sum of all shares, and `residual` what it lacks of `margin` minus `isolated_margin`.

    `text` is what the model read, and starts at `offset` in the text as given; other offsets are into `text`. `given`
    says whether the model gave this tag. With no `steps`, the shares are the plain gradient, and don't add up.
    """

    text: str
    offset: int
    entity: Entity
    given: bool
    confidence: float
    entities: tuple[Entity, ...]
    isolated_entities: tuple[Entity, ...]
    margin: float
    isolated_margin: float
    total: float
    residual: float
    steps: int
    heads: Floats
    roles: dict[str, float]
    patterns: dict[str, float]
    on_patterns: float
    tokens: tuple[Part, ...]
    words: tuple[Part, ...]
    links: tuple[Link, ...]
    cut: int
    check: dict[str, AfterCut] | None
    model: str
    notes: tuple[Message, ...]

    def origin(self) -> Origin:
        name = f"{self.entity.text} ({self.entity.type})"
        return Origin(short_name(self.model), name, settings={"text": self.text})

    def rows(self) -> list[Json]:
        return [asdict(link) for link in self.links]


@dataclass(frozen=True)
class Carried(Interval):
    """A share of the summed margins, beside the share of the attention on links that goes the same way."""

    attention: float | None


@dataclass(frozen=True)
class Check:
    """For each way of choosing `cut` links, the share of the `names` that the model gave whose tags then change."""

    cut: int
    names: int
    changed: dict[str, Interval]


@dataclass(frozen=True, kw_only=True)
class SharesOfNames:
    """Arrays are [layer, head]. `margin` and `isolated_margin` are means over the names."""

    names: int
    enough: bool
    margin: Interval
    isolated_margin: Interval
    heads: Floats
    heads_low: Floats
    heads_high: Floats
    head_attention: Floats
    roles: dict[str, Carried]
    patterns: dict[str, Carried]
    on_patterns: Carried
    check: Check | None


@dataclass(frozen=True, kw_only=True)
class CorpusExplanation(SharesOfNames, Result):
    types: dict[str, SharesOfNames]
    model: str
    data: str
    sentences: int
    spans: str
    notes: tuple[Message, ...]

    def origin(self) -> Origin:
        return Origin(short_name(self.model), self.data, self.sentences, {"spans": self.spans})

    def rows(self) -> list[Json]:
        return [
            {"type": kind, "names": own.names, **row}
            for kind, own in {"all": self, **self.types}.items()
            for row in grid_rows(
                {"share": own.heads, "low": own.heads_low, "high": own.heads_high, "attention": own.head_attention}
            )
        ]
