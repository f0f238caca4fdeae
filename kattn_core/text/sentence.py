"""Text and the character spans that tags, tokens and morphemes all refer to, checked where a user gives them."""

import hashlib
import json
import random
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from kattn_core.base.messages import InputError, Message
from kattn_core.base.request import without
from kattn_core.text.unicode import is_blank

MAX_SENTENCE_CHARACTERS = 20_000
SECOND_COLUMNS = ("second", "passage", "context", "hypothesis", "sentence2", "text_pair", "text2", "text_b")


@dataclass(frozen=True, order=True, slots=True)
class Span:
    """Code points `start` to `end` (exclusive) of the text as it was given."""

    start: int
    end: int
    type: str

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


@dataclass(frozen=True)
class Entity:
    """A span as results give it, with its text."""

    text: str
    type: str
    start: int
    end: int

    @staticmethod
    def of(text: str, span: Span) -> "Entity":
        return Entity(text[span.start : span.end], span.type, span.start, span.end)

    @property
    def span(self) -> Span:
        return Span(self.start, self.end, self.type)


def entities_of(text: str, spans: Iterable[Span]) -> tuple[Entity, ...]:
    return tuple(Entity.of(text, span) for span in spans)


def write_entities(entities: Iterable[Entity]) -> str:
    return ", ".join(f"{entity.text} ({entity.type})" for entity in entities)


@dataclass(frozen=True, slots=True)
class Word:
    """A node of a dependency tree. `head` indexes the sentence's words, and is None for the root."""

    start: int
    end: int
    head: int | None
    relation: str


@dataclass(frozen=True, slots=True, eq=False)
class GivenText:
    """A line or a row as it was given: its whole text, its file, and its other columns.

    `row` is its place in the file, from 0: among a table's rows or records, a text's lines, or else the sentences.
    `class_names` are what the file says that the numbers in a column stand for.
    """

    text: str
    file: str = ""
    row: Hashable = 0
    columns: dict[str, Any] = field(default_factory=dict)
    class_names: dict[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Sentence:
    """`spans` is None when nobody labelled the sentence, and empty when it was found to have no entity.

    `word_starts` are the offsets of its words, if its corpus came cut into words. One that was read has the line or
    row that it came from as `given`, in whose text it begins at `offset`. The sentences of a paragraph share theirs.
    """

    text: str
    spans: tuple[Span, ...] | None = None
    id: str = ""
    words: tuple[Word, ...] | None = None
    word_starts: tuple[int, ...] | None = field(default=None, compare=False)
    given: GivenText | None = field(default=None, compare=False, repr=False)
    offset: int = field(default=0, compare=False, repr=False)

    @property
    def columns(self) -> Mapping[str, Any]:
        """The other columns of its row, by name. Those of CSV and Excel are all text."""
        return self.given.columns if self.given else {}

    def content(self) -> bytes:
        """What a corpus's fingerprint covers of it."""
        spans = None if self.spans is None else [[span.start, span.end, span.type] for span in self.spans]
        words = [[word.start, word.end, word.head, word.relation] for word in self.words or ()]
        return json.dumps([self.text, spans, self.id, words]).encode()

    def entities(self) -> list[dict[str, str | int]]:
        return [asdict(entity) for entity in entities_of(self.text, self.spans or ())]


@dataclass(frozen=True)
class ListedSentence:
    """A sentence as results give it."""

    text: str
    entities: tuple[Entity, ...]
    id: str

    @staticmethod
    def of(sentence: Sentence) -> "ListedSentence":
        return ListedSentence(sentence.text, entities_of(sentence.text, sentence.spans or ()), sentence.id)


@dataclass(frozen=True)
class Corpus:
    """Sentences, how they were read, and `notes` on whatever was set aside or assumed on the way.

    `selection` says which of its source's sentences these are, if not all.
    """

    name: str
    sentences: tuple[Sentence, ...]
    format: str = ""
    encoding: str = ""
    notes: tuple[str, ...] = ()
    selection: Message | None = field(default=None, compare=False)

    def __len__(self) -> int:
        return len(self.sentences)

    def __iter__(self) -> Iterator[Sentence]:
        return iter(self.sentences)

    @cached_property
    def labelled(self) -> bool:
        return all(sentence.spans is not None for sentence in self.sentences)

    @cached_property
    def has_trees(self) -> bool:
        return any(sentence.words for sentence in self.sentences)

    @cached_property
    def has_words(self) -> bool:
        """Whether it came cut into words."""
        return any(sentence.word_starts for sentence in self.sentences)

    @property
    def gold(self) -> list[tuple[Span, ...]]:
        return [sentence.spans or () for sentence in self.sentences]

    @cached_property
    def name_counts(self) -> Counter[str]:
        """How many labelled names it has of each type."""
        return Counter(span.type for spans in self.gold for span in spans)

    @cached_property
    def types(self) -> tuple[str, ...]:
        return tuple(sorted(self.name_counts))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content alone, so the same data in another format has the same one."""
        hashed = hashlib.sha256()
        for sentence in self.sentences:
            hashed.update(sentence.content())
        return hashed.hexdigest()

    def with_spans(self, spans: Iterable[tuple[Span, ...]]) -> "Corpus":
        pairs = zip(self.sentences, spans, strict=True)
        return replace(self, sentences=tuple(replace(sentence, spans=given) for sentence, given in pairs))

    def require_labels(self) -> None:
        if not self.labelled:
            raise InputError("{name} has no entity labels. Give a labelled file, such as KLUE's TSV.", name=self.name)

    def select(self, limit: int | None = None, sample: int | None = None, seed: int = 0) -> "Corpus":
        """The first `limit` sentences, or a seeded random `sample` of them in their own order."""
        if limit is not None and sample is not None:
            raise InputError(
                "Both limit {limit} and sample {sample} were given. Choose one.", limit=limit, sample=sample
            )
        for count in (limit, sample):
            if count is not None and count < 1:
                raise InputError("Can't take {count} sentences. Ask for 1 or more.", count=count)
        if sample is None and seed:
            raise InputError("{setting} does nothing {when}. Leave it out.", setting="seed", when=without("sample"))
        if (count := limit or sample) is None or count >= len(self):
            return self
        counts = {"count": count, "total": len(self)}
        if limit:
            chosen, selection = list(range(count)), Message("the first {count:,} of {total:,} sentences", **counts)
        else:
            chosen = sorted(random.Random(seed).sample(range(len(self)), count))
            selection = Message("a random {count:,} of {total:,} sentences (seed {seed})", seed=seed, **counts)
        if self.selection:
            selection = Message("{selection}, which were {earlier}", selection=selection, earlier=self.selection)
        return replace(self, sentences=tuple(self.sentences[index] for index in chosen), selection=selection)


@dataclass(frozen=True, kw_only=True)
class Judged:
    """The model's `answer` beside the row's `label`. It `is_error` if there is a label, and that is another.

    `rival` is the class that it should have chosen. A model of independent labels has all those that it gives in
    `given`, and one that gives a score has a `target_score` to come near, and makes no errors.
    """

    answer: str
    label: str | None = None
    is_error: bool = False
    rival: str | None = None
    given: tuple[str, ...] | None = None
    target_score: float | None = None


def whole_rows(corpus: Corpus) -> list[Sentence]:
    """A row that was cut into sentences counts once, with its whole text."""
    rows = {id(sentence.given or sentence): sentence for sentence in corpus}
    return [
        replace(row, text=row.given.text, spans=None, offset=0) if row.given and row.spans is None else row
        for row in rows.values()
    ]


def column(row: Sentence, names: Sequence[str]) -> str | None:
    """The first of these columns that the row fills."""
    values = {str(name).strip().lower(): value for name, value in row.columns.items() if value is not None}
    return next((str(values[name]) for name in names if not all(map(is_blank, str(values.get(name, ""))))), None)


def check_text(text: str) -> str:
    if all(map(is_blank, text)):
        raise InputError("The sentence is empty. Type a sentence, such as 부산에 갔다.")
    if len(text) > MAX_SENTENCE_CHARACTERS:
        raise InputError(
            "The text has {count:,} characters, over the limit of {limit:,}. Save it as a file and scan that.",
            count=len(text),
            limit=MAX_SENTENCE_CHARACTERS,
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            "Character {place} of the text is not valid Unicode. Give the text as UTF-8.", place=error.start
        ) from None
    return text


def check_spans(text: str, spans: Iterable[Span]) -> tuple[Span, ...]:
    ordered = tuple(sorted(spans))
    for span in ordered:
        if not 0 <= span.start < span.end <= len(text):
            raise InputError(
                "The span {span} is not within the text's {count} characters. Give a start from 0 and a later, "
                "exclusive end.",
                span=f"{span.start}-{span.end}",
                count=len(text),
            )
    for span, after in pairwise(ordered):
        if after.start < span.end:
            raise InputError(
                "The spans {first} and {second} overlap. Remove one.",
                first=f"{span.start}-{span.end}",
                second=f"{after.start}-{after.end}",
            )
    return ordered


def parse_spans(written: str) -> tuple[Span, ...]:
    """Spans written as `0-2-LC,5-7-PS`, or `none`."""
    try:
        parts = [item.strip().split("-", 2) for item in written.split(",") if item.strip() not in ("", "none")]
        return tuple(Span(int(start), int(end), kind) for start, end, kind in parts)
    except ValueError:
        raise InputError(
            "{value!r} is not a list of spans. Write each as start-end-type, such as 0-2-LC.", value=written
        ) from None


def write_spans(spans: Iterable[Span]) -> str:
    return ",".join(f"{span.start}-{span.end}-{span.type}" for span in sorted(spans)) or "none"
