"""One read in progress: every format hands its sentences here, to be checked in the same way."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePosixPath

from kattn_core.base.messages import InputError, Message, warning
from kattn_core.corpora.notes import FilePart, ReadingNotes, RowNumber, at, listed, printable, shown
from kattn_core.corpora.options import (
    ENCODING,
    KEEP_PARAGRAPHS,
    LABEL_ORDER,
    OFFSETS,
    ON_DISK,
    TEXT_COLUMN,
    Limits,
    ReadOptions,
    check_length,
    label_order,
)
from kattn_core.text.paragraphs import split_sentences
from kattn_core.text.sentence import MAX_SENTENCE_CHARACTERS, Corpus, GivenText, Sentence, Span
from kattn_core.text.unicode import is_blank, nfc

HANGUL = re.compile("[가-힣\u1100-\u11ff]")
TRIMMED = Message("Trimmed the space around {count:,} text{count:/s} ({place}).")
SPLIT = Message(
    "Split {count:,} paragraph{count:/s} into sentences ({place}). Use {option} to stop that.",
    count=0,
    place="",
    option=KEEP_PARAGRAPHS,
)
_REPEATED = warning("Kept {count:,} sentence{count:/s} with the id and text of an earlier one ({place}).")
_RELABELLED = warning("Kept {count:,} sentence{count:/s} whose text an earlier one labels differently ({place}).")
_MAY_NOT_APPLY = {"encoding": ENCODING, "text_column": TEXT_COLUMN, "label_order": LABEL_ORDER, "offsets": OFFSETS}
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
_MISREAD_HANGUL = re.compile("(?:[ê-í][\x80-\xbf\u0152-\u2122]{2}){2}|(?:[°-È][¡-þ]){3}")  # its bytes, taken as Latin


class CorpusReader:
    """Each sentence or note comes with the `number` of its line, row or record, or 0 for the whole file.

    With `takes_all`, labels don't matter, so no sentence is set aside for lacking them, and no file for its split.
    One that `streams` leaves paragraphs whole, and reads a large file in batches, which `take` hands on.
    """

    def __init__(
        self, name: str, options: ReadOptions, limits: Limits = ON_DISK, takes_all: bool = False, streams: bool = False
    ) -> None:
        self.takes_all, self.streams = takes_all or streams, streams
        self.name, self.options, self.limits = printable(name), options, limits
        self.order = label_order(options.label_order) if options.label_order else None
        self.unpacked_bytes = self.streamed_bytes = 0
        self.notes = ReadingNotes(self.name)
        self.header_names: Sequence[str] = ()  # what shows the header of a table that has no sentences
        self.formats: list[str] = []
        self.encodings: list[str] = []
        self.used_options: set[str] = set()
        self.sentences: list[Sentence] = []
        self.places: list[RowNumber] = []
        self._values = 0
        self._handed_on: set[RowNumber] = set()  # enough places of what `take` gave for the notes to cover it
        self.begin_rows()

    @property
    def part(self) -> FilePart:
        return self.notes.parts[-1]

    def place(self, number: int = 0) -> RowNumber:
        return RowNumber(len(self.notes.parts) - 1, number)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.part.file.lower().removesuffix(".gz")).suffix

    def begin(self, part: FilePart) -> None:
        self.notes.parts.append(part)
        self.begin_rows()

    def begin_rows(self, row_at: Callable[[int], int] | None = None) -> None:
        """`row_at` gives the row, from 0, that a number stands for. By default each sentence is a row."""
        before = len(self.sentences)
        self._row_at = row_at or (lambda _: len(self.sentences) - before)

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            where = self.notes.where(self.place(error.number))
            raise type(error)(Message("{place}: {message}", place=where, message=error.message)) from error

    def note(self, note: Message) -> None:
        """A note on the whole file."""
        self.notes.of_parts[note].append(self.place().part)

    def note_on_all(self, note: Message) -> None:
        self.notes.of_parts[note] = [0]

    def count(self, note: Message, number: int, times: int = 1) -> None:
        """Count something that was done to the sentence at this place."""
        if times:
            self.notes.of_sentences[note][self.place(number)] += times

    def skip(self, note: Message, number: int = 0) -> None:
        """Count something at this place that gives no sentence."""
        self.notes.of_skipped[note][self.place(number)] += 1

    def count_values(self, count: int) -> None:
        """Add to what is held in memory."""
        self._values += count
        self.limits.check_values(self._values)

    def add_plain(self, text: str, number: int, id: str = "", given: GivenText | None = None) -> None:
        """Unlabelled text, which may be a paragraph."""
        with at(number):
            _check_characters(text)
        if text != text.strip():
            self.count(TRIMMED, number)
        ranges = [] if self.options.keep_paragraphs or self.streams else split_sentences(text)
        if len(ranges) > 1:
            self.count(SPLIT, number)
        else:
            ranges = [(len(text) - len(text.lstrip()), len(text.rstrip()))]
        given = given or self.given(text, number)
        for start, end in ranges:
            self.add(Sentence(text[start:end], None, id, given=given, offset=start), number)

    def add_cut(self, document: Sentence, breaks: Iterable[int], number: int = 0) -> None:
        """A labelled text as several sentences: it is cut at each of `breaks` that lies inside no span."""
        text, spans, given = document.text, sorted(document.spans or ()), self.given(document.text, number)
        inside = {place for span in spans for place in range(span.start + 1, span.end)}
        for start, end in pairwise([0, *(place for place in breaks if place not in inside), len(text)]):
            within = spans[bisect_left(spans, Span(start, 0, "")) : bisect_left(spans, Span(end, 0, ""))]
            if part := text[start:end].strip():
                offset = text.index(part, start)
                edges = [[min(max(edge - offset, 0), len(part)) for edge in (span.start, span.end)] for span in within]
                moved = (Span(left, right, span.type) for (left, right), span in zip(edges, within, strict=True))
                self.add(Sentence(part, tuple(moved), document.id, given=given, offset=offset), number)

    def given(self, text: str, number: int) -> GivenText:
        return GivenText(text, self.part.file, self._row_at(number))

    def add(self, sentence: Sentence, number: int) -> None:
        """A sentence as its author cut it."""
        text = sentence.text
        with at(number):
            if not self.streams:  # or it may be a whole article
                check_length(text, MAX_SENTENCE_CHARACTERS)
            _check_characters(text + sentence.id)
        self.count_values(len(sentence.spans or ()) + len(sentence.words or sentence.word_starts or ()))
        self.limits.check_records(len(self.sentences) + 1)
        if all(map(is_blank, text)):
            self.skip(Message("Skipped {count:,} record{count:/s} with no text ({place})."), number)
            return
        if "\ufffd" in text:
            self.count(
                Message("Kept {count:,} sentence{count:/s} with \ufffd, a character lost earlier ({place})."), number
            )
        if not text.isascii() and not HANGUL.search(text) and _MISREAD_HANGUL.search(text):
            self.count(warning("Kept {count:,} sentence{count:/s} garbled by a wrong encoding ({place})."), number)
        if sentence.spans:
            sentence = replace(sentence, spans=self._outermost(self._trimmed(text, sentence.spans, number), number))
        self.sentences.append(sentence if sentence.given else replace(sentence, given=self.given(text, number)))
        self.places.append(self.place(number))

    def take(self) -> Corpus:
        """The sentences since the last call. Only their notes stay, for `finish` to give."""
        part = Corpus(self.name, tuple(self.sentences))
        if self.sentences:
            self._handed_on |= {RowNumber(place.part, 0) for place in self.places} | self.notes.condense()
        self.sentences, self.places, self._values = [], [], 0
        return part

    def finish(self, limit: int | None = None, sample: int | None = None, seed: int = 0) -> Corpus:
        format, encoding = (", ".join(dict.fromkeys(names)) for names in (self.formats, self.encodings))
        if not self.sentences and not self._handed_on:
            raise InputError("{name}: it holds no sentence to use. Check that it is the right file.", name=self.name)
        kept = self._labelled_alike()
        corpus = Corpus(self.name, tuple(sentence for sentence, _ in kept), format, encoding)
        corpus = corpus.select(limit, sample, seed)
        chosen = set(map(id, corpus))  # by identity, as two sentences may be equal
        taken = [(sentence, place) for sentence, place in kept if id(sentence) in chosen]
        if not self.takes_all:
            self._check_repeats(taken)
            self._check_not_by_entity(taken)
        last = taken[-1][1] if len(taken) < len(kept) else None
        notes = [*self.notes.covering(self._handed_on | {place for _, place in taken}, last)]
        if not self.streams:
            notes += _on_types(corpus)
        for field, option in _MAY_NOT_APPLY.items():
            if getattr(self.options, field) and field not in self.used_options:
                notes.append(Message("{option} doesn't apply to this data, and was not used.", option=option))
        return replace(corpus, notes=tuple(notes))

    def _labelled_alike(self) -> list[tuple[Sentence, RowNumber]]:
        """To say "no entity" would make up a label, and one unlabelled sentence would disqualify the others."""
        pairs = list(zip(self.sentences, self.places, strict=True))
        unlabelled = Counter(place for sentence, place in pairs if sentence.spans is None)
        if self.takes_all or unlabelled.total() == len(pairs):
            return pairs
        note = warning("Set aside {count:,} sentence{count:/s} that nobody labelled ({place}).")
        self.notes.of_skipped[note] = unlabelled
        return [(sentence, place) for sentence, place in pairs if sentence.spans is not None]

    def _check_repeats(self, taken: Sequence[tuple[Sentence, RowNumber]]) -> None:
        """Tools export a file for each annotator, with the same ids and texts in all."""
        firsts: dict[tuple[str, str], tuple[Sentence, RowNumber]] = {}
        for sentence, place in taken:
            first, first_place = firsts.setdefault((sentence.id, sentence.text), (sentence, place))
            if first is sentence or sentence.spans is None:
                continue
            if sentence.id and first.spans != sentence.spans and first_place.part != place.part:
                raise InputError(
                    "{first} and {second} label the same sentence differently. Give one annotator's files.",
                    first=self.notes.where(first_place),
                    second=self.notes.where(place),
                )
            if sentence.id or first.spans != sentence.spans:
                self.notes.of_sentences[_REPEATED if sentence.id else _RELABELLED][place] += 1

    def _check_not_by_entity(self, taken: Sequence[tuple[Sentence, RowNumber]]) -> None:
        """A table with a row for each entity gives its text again with the next span."""
        if any(len(sentence.spans or ()) > 1 for sentence, _ in taken):
            return
        for (before, _), (sentence, place) in pairwise(taken):
            if before.text == sentence.text and before.spans and sentence.spans:
                first, second = sorted((*before.spans, *sentence.spans))
                if first.end <= second.start:
                    raise InputError(
                        "{place} repeats a sentence to give one more of its entities. Give them all in one record.",
                        place=self.notes.where(place),
                    )

    def _trimmed(self, text: str, spans: Iterable[Span], number: int) -> list[Span]:
        trimmed = []
        for span in spans:
            if not span.type.isprintable():
                kind = shown(span.type)
                raise InputError("the type {type} holds an invisible character. Remove it.", type=kind).at(number)
            start, end = span.start, span.end
            while start < end and is_blank(text[start]):
                start += 1
            while start < end and is_blank(text[end - 1]):
                end -= 1
            if start == end:
                self.count(Message("Set aside {count:,} span{count:/s} with nothing visible inside ({place})."), number)
                continue
            if (start, end) != (span.start, span.end):
                self.count(Message("Trimmed space from the edge of {count:,} span{count:/s} ({place})."), number)
            trimmed.append(Span(start, end, nfc(span.type)))
        return trimmed

    def _outermost(self, spans: list[Span], number: int) -> tuple[Span, ...]:
        """Of spans that overlap, the longest; of equals, the earliest, then the first listed."""
        covered = bytearray(max((span.end for span in spans), default=0))
        kept = []
        for span in sorted(spans, key=lambda span: (span.start - span.end, span.start)):
            if covered.find(1, span.start, span.end) < 0:
                covered[span.start : span.end] = b"\1" * (span.end - span.start)
                kept.append(span)
            else:
                self.count(Message("Set aside {count:,} span{count:/s} inside or across another ({place})."), number)
        return tuple(sorted(kept))


def _check_characters(text: str) -> None:
    if match := _NOT_TEXT.search(text):
        raise InputError("U+{code:04X} is a null or half of an emoji, not a character. Remove it.", code=ord(match[0]))


def _on_types(corpus: Corpus) -> Iterator[Message]:
    if corpus.labelled and not corpus.types:
        yield Message("The sentences are labelled, but have no entity.")
    alike: dict[str, list[str]] = {}
    for kind in corpus.types:
        alike.setdefault(re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).casefold(), []).append(kind)
    for kinds in alike.values():
        if len(kinds) > 1:
            yield Message("Kept the types {types} apart, though they may be spellings of one.", types=listed(kinds))
