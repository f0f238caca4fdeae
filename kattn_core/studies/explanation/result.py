"""Why a model gave an answer, and the same over a corpus. Fields with a default are missing from older results."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from kattn_core.base.arrays import Floats, Json, grid_rows
from kattn_core.base.result import Origin, Result
from kattn_core.base.wording import Message, warning
from kattn_core.model.info import short_name
from kattn_core.stats.bootstrap import Interval
from kattn_core.text.sentence import Entity

METHOD = 2
_OLD_METHOD = warning(
    "This explanation was made by the old method, in which the isolated model still saw the sentence through [CLS] and "
    "[SEP], so its shares are wrong. Explain it again."
)


@dataclass(frozen=True)
class Link:
    """`query` and `key` are the model's own positions."""

    layer: int
    head: int
    query: int
    key: int
    share: float


@dataclass(frozen=True)
class TextShare:
    """A token or a word, with the shares of the links that look at it. Only a token has a `position`."""

    text: str
    start: int
    end: int
    share: float
    position: int | None = None
    in_second: bool = False


@dataclass(frozen=True)
class AfterCut:
    """What the model says with some links cut."""

    changed: bool
    margin: float
    entities: tuple[Entity, ...]
    answer: str = ""


@dataclass(frozen=True)
class LayerAnswer:
    """What the model's own head makes of one layer's states."""

    layer: int
    answer: str
    margin: float


@dataclass(frozen=True, kw_only=True)
class ByMethod(Result):
    task: str = "name"
    method: int = 1
    model: str
    notes: tuple[Message, ...]

    def __post_init__(self) -> None:
        if self.method < METHOD and _OLD_METHOD not in self.notes:
            object.__setattr__(self, "notes", (_OLD_METHOD, *self.notes))


@dataclass(frozen=True, kw_only=True)
class Explanation(ByMethod):
    """`answer` is the one in question, `model_answer` the model's own, and `given` says whether they are the same.

    `text` and `second` are what the model read, and start at their offsets in the texts as given; other offsets are
    into them. `total` is the sum of all shares, and `residual` what it lacks of `margin` minus `isolated_margin`.
    `score` is the logit of a label that stands alone, `stretch` the characters asked about,
    and `marks` are the model's own tokens by position.

    Of a name: `differs_at` are the tokens whose tags aren't the span's, `particle` follows it, and `alone` is the
    answer under the `no_context` edit. A particle in the name's last token has no share of its own, so its effect is
    the margin that deleting it costs.
    """

    answer: str = ""
    against: str | None = None
    model_answer: str = ""
    isolated_answer: str = ""
    given: bool
    score: float | None = None
    confidence: float
    text: str
    offset: int
    second: str | None = None
    second_offset: int = 0
    stretch: tuple[int, int] | None = None
    margin: float
    isolated_margin: float
    total: float
    residual: float
    steps: int
    heads: Floats
    tokens: tuple[TextShare, ...]
    marks: dict[str, str] = field(default_factory=dict)
    words: tuple[TextShare, ...]
    links: tuple[Link, ...]
    layers: tuple[LayerAnswer, ...] = ()
    settles: int | None = None
    cut: int
    check: dict[str, AfterCut] | None
    entity: Entity | None
    entities: tuple[Entity, ...]
    isolated_entities: tuple[Entity, ...]
    differs_at: tuple[str, ...] = ()
    edge_moved: bool = False
    particle: str = ""
    fused_particle_effect: float | None = None
    alone: str | None = None
    roles: dict[str, float]
    patterns: dict[str, float]
    on_patterns: float

    @property
    def sign(self) -> int:
        """1 if what needs explaining is the case for the answer, and -1 if it is the case against it."""
        return 1 if (self.margin > 0 if self.against else self.given or self.edge_moved) else -1

    def made_from(self) -> Origin:
        subject = f"{self.entity.text} ({self.entity.type})" if self.entity else self.answer.strip()
        settings = {"text": self.text, "second": self.second, "against": self.against}
        return Origin(short_name(self.model), subject, settings={key: text for key, text in settings.items() if text})

    def rows(self) -> list[Json]:
        return [asdict(link) for link in self.links]

    def word_rows(self) -> list[Json]:
        return _word_rows(self.words)


@dataclass(frozen=True)
class Carried(Interval):
    """A share of the summed margins, beside the share of the attention on links that goes the same way."""

    attention: float | None


@dataclass(frozen=True)
class Check:
    """For each way of choosing `cut` links, the share of the `names` or answers that the model gave that change."""

    cut: int
    names: int
    changed: dict[str, Interval]


@dataclass(frozen=True, kw_only=True)
class SummedShares:
    """Over that many `names`, or other answers. Arrays are [layer, head], and the two margins are means."""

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
    on_patterns: Carried | None
    check: Check | None


@dataclass(frozen=True)
class CorpusAnswer:
    """One answer about the row numbered `sentence`. It `is_error` if the row has a `label`, and that is another."""

    sentence: int
    text: str
    second: str | None
    entity: Entity | None
    answer: str
    label: str | None
    is_error: bool
    margin: float
    words: tuple[TextShare, ...]


@dataclass(frozen=True)
class ClassWord:
    """A word's summed `share` in the `count` places where it stands in the texts given one class."""

    word: str
    share: float
    count: int


@dataclass(frozen=True, kw_only=True)
class CorpusExplanation(SummedShares, ByMethod):
    """`types` holds the same by a name's type, or by class."""

    types: dict[str, SummedShares]
    data: str
    sentences: int
    spans: str
    answers: tuple[CorpusAnswer, ...] = ()
    class_words: dict[str, tuple[ClassWord, ...]] = field(default_factory=dict)

    def made_from(self) -> Origin:
        settings = {"spans": self.spans} if self.task == "name" else {}
        return Origin(short_name(self.model), self.data, self.sentences, settings)

    def rows(self) -> list[Json]:
        return [
            {"type": kind, "names": sums.names, **row}
            for kind, sums in {"all": self, **self.types}.items()
            for row in grid_rows(
                {"share": sums.heads, "low": sums.heads_low, "high": sums.heads_high, "attention": sums.head_attention}
            )
        ]

    def word_rows(self) -> list[Json]:
        rows = []
        for row in self.answers:
            name = {"name": row.entity.text, "name_start": row.entity.start} if row.entity else {"label": row.label}
            about = {"sentence": row.sentence, **name, "answer": row.answer, "margin": row.margin}
            rows += [about | word for word in _word_rows(row.words)]
        return rows


def _word_rows(words: Sequence[TextShare]) -> list[Json]:
    return [
        {"word": word.text, "start": word.start, "end": word.end, "in_second": word.in_second, "share": word.share}
        for word in words
    ]
