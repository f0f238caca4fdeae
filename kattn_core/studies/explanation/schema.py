"""Which answer to explain, and why the model gave it; or the same over a corpus."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise

import numpy as np

from kattn_core.attention import STEPS
from kattn_core.attention.view import Details
from kattn_core.base.arrays import Floats, Json, grid_rows
from kattn_core.base.messages import Message, warning
from kattn_core.base.request import Idle, option
from kattn_core.base.result import INTEGRATED_NOTE, Origin, Result
from kattn_core.loading.options import idle_on_a_text
from kattn_core.model.info import short_name
from kattn_core.scoring.options import WithPatterns, WithSpans, WithTypeMap
from kattn_core.stats.bootstrap import Interval
from kattn_core.tasks.table import Question, with_models_answer
from kattn_core.text.paragraphs import prose_sentences
from kattn_core.text.places import Precedents
from kattn_core.text.sentence import Entity, Judged, write_entities

_PARAGRAPH = re.compile(r"\S+(?:[^\S\n]*+\n?[^\S\n]*+\S+)*")
_LEAKY_METHOD = warning(
    "This explanation was made by the old method, in which the isolated model still saw the sentence through [CLS] and "
    "[SEP], so its shares are wrong. Explain it again."
)


@dataclass(frozen=True, kw_only=True)
class ExplanationRequest(Question, WithSpans, WithTypeMap, WithPatterns):
    cut: int = option(
        50,
        Message("The check cuts this many of the top links, and as many by each rival. 0 leaves the check out."),
        Message("Links to cut"),
        within=(0, 100_000),
    )
    steps: int | None = option(
        None,
        Message(
            "Shares add up at any number of steps: by default 2, or 1 for a reply. More take longer, and come closer "
            "to integrated gradients."
        ),
        Message("Steps"),
        parse=int,
        within=(1, 64),
    )
    label_column: str | None = option(
        None,
        Message("The column or key that holds each row's right answer, if it has an unusual name."),
        Message("Label column"),
    )
    train_data: str | None = option(None, "show the name's precedents in this labelled corpus")
    csv: str | None = option(None, "write each word's share to this file", convert=str, writes=True)

    def idle(self) -> Idle:
        yield from super().idle()
        yield from self.idle_among(self.patterns)
        if self.text is not None:
            yield from idle_on_a_text(self, "spans", "type_map", "label_column")
            return
        yield ["train_data"], Message("without a text to ask about")
        if self.spans == "predicted":
            yield ["type_map"], Message("with the model's own spans")

    @property
    def step_count(self) -> int:
        return self.steps or (1 if self.reply else STEPS)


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
    """A token or a word, with the shares of the links that look at it. Only a token has a `position`.

    A decoder's first token is not `measured`, nor is a word that has no other.
    """

    text: str
    start: int
    end: int
    share: float
    position: int | None = None
    in_second: bool = False
    measured: bool = True


@dataclass(frozen=True)
class AfterCut:
    """What the model says with some links cut."""

    changed: bool
    margin: float
    entities: tuple[Entity, ...]
    answer: str


@dataclass(frozen=True)
class LayerAnswer:
    """What the model's own head makes of one layer's states."""

    layer: int
    answer: str
    margin: float


@dataclass(frozen=True, kw_only=True)
class ByMethod(Result):
    task: str
    method: int
    model: str
    notes: tuple[Message, ...]


@dataclass(frozen=True, kw_only=True)
class Explanation(Details, ByMethod):
    """`answer` is the one in question, `model_answer` the model's own, and `given` says whether they are the same.

    `text` and `second` are what the model read, and start at their offsets in the texts as given; other offsets are
    into them. `total` is the sum of all shares, and `residual` what it lacks of `margin` minus `isolated_margin`.
    `score` is the logit of a label that stands alone, `stretch` the characters asked about,
    and `marks` are the model's own tokens by position.

    A match is explained for its passage, with the similarity as `score`. `first` is the same for the query, and `other`
    for a rival passage. `pooling` is the part of the total that belongs to no head.

    A `summed` margin is a log-probability. Only a reply has `sentences` and `paragraphs`.
    """

    answer: str
    against: str | None
    model_answer: str
    isolated_answer: str
    given: bool
    score: float | None
    confidence: float | None
    text: str
    offset: int
    second: str | None
    second_offset: int
    stretch: tuple[int, int] | None
    margin: float
    isolated_margin: float
    total: float
    residual: float
    steps: int
    heads: Floats
    tokens: tuple[TextShare, ...]
    marks: dict[str, str]
    words: tuple[TextShare, ...]
    links: tuple[Link, ...]
    layers: tuple[LayerAnswer, ...]
    settles: int | None
    cut: int
    check: dict[str, AfterCut] | None
    entities: tuple[Entity, ...]
    isolated_entities: tuple[Entity, ...]
    roles: dict[str, float]
    patterns: dict[str, float]
    on_patterns: float
    pooling: float = 0.0
    first: "Explanation | None" = None
    other: "Explanation | None" = None
    precedents: Precedents | None = None
    summed: bool = False
    sentences: tuple[TextShare, ...] = ()
    paragraphs: tuple[TextShare, ...] = ()

    @staticmethod
    def upgrade(stored: Json) -> Json:
        if "method" not in stored:  # it was of a name, and said little else
            name = stored["entity"]
            stored = stored | dict.fromkeys(["against", "score", "second", "settles"])
            stored |= {"answer": name["type"], "stretch": (name["start"], name["end"])}
            stored |= {"model_answer": name["type"]} if stored["given"] else {}
            stored |= {"isolated_answer": "", "second_offset": 0, "marks": {}, "layers": []}
            cuts = (stored["check"] or {}).items()
            stored["check"] = {by: with_models_answer(after | {"entity": name}, "answer") for by, after in cuts} or None
        lists_names = (stored.get("alone") or "").endswith(")")  # nothing else is stored that would tell
        return {"alone_edges_differ": lists_names} | _with_its_method(with_models_answer(stored, "model_answer"))

    @property
    def sign(self) -> int:
        return sign_of(self.margin, self.against, self.given or self.edge_moved or self.task == "reply")

    @property
    def parts(self) -> list["Explanation"]:
        """One for each text that was read apart, in the order given."""
        return list(filter(None, [self.first, self, self.other]))

    def is_asked(self, piece: TextShare) -> bool:
        return piece.in_second == (self.second is not None) and piece.start in range(*self.stretch or (0, 0))

    def pieces(self) -> tuple[TextShare, ...]:
        """The words, cut so that a name and its particle stand apart, as does a token that holds a part of each."""
        start, end = self.stretch or (-1, -1)
        last = [token for token in self.tokens if token.in_second == (self.second is not None)]
        edges = {token.start for token in last if token.start in (start, end) or start < token.start < end < token.end}
        return by_word([self.text] if self.second is None else [self.text, self.second], self.tokens, edges)

    def made_from(self) -> Origin:
        subject = write_entities([self.entity]) if self.entity else self.answer.strip()
        first, second = (self.first.text, self.text) if self.first else (self.text, self.second)
        settings = {"text": first, "second": second, "against": self.against}
        return Origin(short_name(self.model), subject, settings={key: text for key, text in settings.items() if text})

    def rows(self) -> list[Json]:
        return self._rows_by_text(lambda part: list(map(asdict, part.links)))

    def word_rows(self) -> list[Json]:
        return self._rows_by_text(lambda part: _word_rows(part.words))

    def _rows_by_text(self, rows: Callable[["Explanation"], list[Json]]) -> list[Json]:
        named = zip(("query", "passage", "other passage"), self.parts, strict=False)
        return [{"of": name} | row for name, part in named for row in rows(part)] if self.first else rows(self)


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


@dataclass(frozen=True, kw_only=True)
class CorpusAnswer(Judged):
    """One answer about the row numbered `sentence`."""

    sentence: int
    text: str
    second: str | None
    entity: Entity | None
    margin: float
    words: tuple[TextShare, ...]
    sentences: tuple[TextShare, ...] = ()
    paragraphs: tuple[TextShare, ...] = ()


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
    steps: int | None
    answers: tuple[CorpusAnswer, ...]
    class_words: dict[str, tuple[ClassWord, ...]]

    @staticmethod
    def upgrade(stored: Json) -> Json:
        return {"steps": None, "answers": [], "class_words": {}} | _with_its_method(stored)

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


def sign_of(margin: float, against: str | None, tokens_agree: bool) -> int:
    """1 if what needs explaining is the case for the answer, and -1 if it is the case against it."""
    is_for = margin > 0 if against else tokens_agree
    return 1 if is_for else -1


def by_word(texts: Sequence[str], tokens: Sequence[TextShare], edges: Collection[int] = ()) -> tuple[TextShare, ...]:
    """The last text's words are also cut at the `edges`. A token with no anchor goes with the word after it."""
    words = []
    for number, text in enumerate(texts):
        own = [token for token in tokens if token.in_second == bool(number)]
        cuts = edges if number == len(texts) - 1 else ()
        parts: list[tuple[int, int]] = []
        for word in re.finditer(r"\S+", text):
            parts += pairwise(sorted({*word.span(), *(cut for cut in cuts if word.start() < cut < word.end())}))
        owners = np.searchsorted([end for _, end in parts[:-1]], [token.start for token in own], side="right")
        totals = np.bincount(owners, [token.share for token in own], len(parts)).tolist()
        unmeasured = set(owners) - {owner for owner, token in zip(owners, own, strict=True) if token.measured}
        for index, ((start, end), total) in enumerate(zip(parts, totals, strict=True)):
            words.append(TextShare(text[start:end], start, end, total, None, bool(number), index not in unmeasured))
    return tuple(words)


def by_passage(texts: Sequence[str], words: Sequence[TextShare]) -> dict[str, tuple[TextShare, ...]]:
    """The words' shares summed by `sentences`, and by `paragraphs`, between which a line is empty."""

    def summed(cut: Callable[[str], Iterable[tuple[int, int]]]) -> Iterator[TextShare]:
        for number, text in enumerate(texts):
            for start, end in cut(text):
                share = sum(
                    word.share for word in words if word.in_second == bool(number) and start <= word.start < end
                )
                yield TextShare(text[start:end], start, end, share, in_second=bool(number))

    paragraphs = summed(lambda text: (found.span() for found in _PARAGRAPH.finditer(text)))
    return {"sentences": tuple(summed(prose_sentences)), "paragraphs": tuple(paragraphs)}


def _with_its_method(stored: Json) -> Json:
    notes = {1: [_LEAKY_METHOD, INTEGRATED_NOTE], 2: [INTEGRATED_NOTE]}.get(stored.get("method", 1), [])
    lacking = [note.to_stored() for note in notes if note.to_stored() not in stored["notes"]]
    return {"task": "name", "method": 1, **stored} | {"notes": [*lacking, *stored["notes"]]}


def _word_rows(words: Sequence[TextShare]) -> list[Json]:
    return [
        {"word": word.text, "start": word.start, "end": word.end, "in_second": word.in_second}
        | {"share": word.share if word.measured else None}
        for word in words
    ]
