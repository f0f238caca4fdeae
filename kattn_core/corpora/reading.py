"""One read in progress: every format hands its sentences here, to be checked in the same way."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from kattn_core.corpora import limits
from kattn_core.corpora.options import ReadOptions, label_order
from kattn_core.errors import InputError
from kattn_core.text.paragraphs import split_sentences
from kattn_core.text.sentence import Corpus, Sentence, Span, Word
from kattn_core.text.unicode import is_blank, nfc

HANGUL = re.compile("[가-힣\u1100-\u11ff]")
AS_TEXT = "set the format (--format) to text if it is plain sentences"
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
_COUNTED_NOUN = re.compile(r"\{([a-z ]+)\}")


def shown(value: object) -> str:
    """A value from the input, short and safe enough for a one-line message."""
    quoted = repr(value)
    return quoted if len(quoted) <= 60 else quoted[:59] + "…"


def listed(values: Iterable[object]) -> str:
    names = [shown(value) for value in values]
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def printable(name: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in name)


class Reading:
    """A `place` is where something stands in the input, such as "line 4"."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name = printable(name)
        self.suffix = PurePosixPath(self.name.lower().removesuffix(".gz")).suffix
        self.options = options
        self.order = label_order(options.label_order) if options.label_order else None
        self.used_options: set[str] = set()
        self._sentences: list[Sentence] = []
        self._counts: Counter[str] = Counter()
        self._notes: dict[str, str] = {}

    def error(self, place: str, message: str, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{self.name}, {place}: {message}" if place else f"{self.name}: {message}")

    def check_size(self, size: int) -> None:
        if size > limits.MAX_UNPACKED_BYTES:
            most = limits.MAX_UNPACKED_BYTES // limits.MEGABYTE
            raise self.error("", f"it holds more than the limit of {most} MB. Split it into smaller files.")

    def note(self, note: str) -> None:
        self._notes[note] = ""

    def count(self, place: str, note: str, times: int = 1) -> None:
        """Add to a note such as "Skipped {empty row}", whose braces become a count and a noun."""
        if times:
            self._counts[note] += times
            self._notes.setdefault(note, place)

    def add_plain(self, place: str, text: str, id: str = "") -> None:
        """Unlabelled text, which may be a paragraph."""
        self._check_characters(place, text)
        if text != text.strip() and text.strip():
            self.count(place, "Trimmed the space around {text}")
        ranges = [] if self.options.keep_paragraphs else split_sentences(text)
        if len(ranges) < 2:
            self.add(place, text.strip(), None, id)
            return
        self.count(place, "Split {paragraph} into sentences; keep paragraphs (--keep-paragraphs) to stop that")
        for start, end in ranges:
            self.add(place, text[start:end], None, id)

    def add(
        self, place: str, text: str, spans: Iterable[Span] | None, id: str = "", words: tuple[Word, ...] | None = None
    ) -> None:
        """A sentence as its author cut it."""
        if len(text) > limits.MAX_SENTENCE_CHARACTERS:
            raise self.error(
                place,
                f"the sentence has {len(text):,} characters, and the limit is {limits.MAX_SENTENCE_CHARACTERS:,}. "
                "Cut it into shorter ones.",
            )
        self._check_characters(place, text + id)
        kept = None if spans is None else self._outermost(place, self._trimmed(place, text, spans))
        if all(map(is_blank, text)):
            self.count(place, "Skipped {record} with no text")
            return
        if "\ufffd" in text:
            self.count(place, "Kept {sentence} with \ufffd, the mark of a character lost in an earlier conversion")
        self._sentences.append(Sentence(text, kept, id, words))

    def finish(self, format: str, encoding: str = "") -> Corpus:
        sentences = self._sentences
        if not sentences:
            raise self.error("", f"read as {format}, it holds no sentence. Check that it is the right file.")
        if any(sentence.spans is not None for sentence in sentences):
            # "No entity" would be a made-up label, and one unlabelled sentence would disqualify all the others.
            sentences = [sentence for sentence in sentences if sentence.spans is not None]
            self.count("", "Set aside {sentence} that nobody labelled", len(self._sentences) - len(sentences))
            self._check_types({span.type for sentence in sentences for span in sentence.spans or ()})
        if not any(HANGUL.search(sentence.text) for sentence in sentences):
            self.note("The text holds no Hangul. If it looks garbled, check the encoding (--encoding).")
        for option in ("encoding", "text_column", "label_order"):
            if getattr(self.options, option) and option not in self.used_options:
                self.note(
                    f"The {option.replace('_', ' ')} that was given doesn't apply to this data, and was not used."
                )
        return Corpus(self.name, tuple(sentences), format, encoding, tuple(map(self._worded, self._notes)))

    def _check_types(self, types: set[str]) -> None:
        if not types:
            self.note("The data is labelled, but marks no entity.")
        alike: dict[str, list[str]] = {}
        for kind in sorted(types):
            alike.setdefault(re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).casefold(), []).append(kind)
        for kinds in alike.values():
            if len(kinds) > 1:
                self.note(f"Kept the types {listed(kinds)} apart, though they may be spellings of one.")

    def _worded(self, note: str) -> str:
        times, place = self._counts[note], self._notes[note]
        if not times:
            return note
        counted = _COUNTED_NOUN.sub(lambda noun: f"{times:,} {noun[1]}{'s' * (times > 1)}", note)
        return f"{counted} ({'first at ' * (times > 1)}{place})." if place else f"{counted}."

    def _check_characters(self, place: str, text: str) -> None:
        if found := _NOT_TEXT.search(text):
            raise self.error(
                place, f"U+{ord(found[0]):04X} is no character of a text (a null, or half of an emoji). Remove it."
            )

    def _trimmed(self, place: str, text: str, spans: Iterable[Span]) -> list[Span]:
        trimmed = []
        for span in spans:
            if not span.type.isprintable():
                raise self.error(place, f"the type {shown(span.type)} holds an invisible character. Remove it.")
            start, end = span.start, span.end
            while start < end and is_blank(text[start]):
                start += 1
            while start < end and is_blank(text[end - 1]):
                end -= 1
            if start == end:
                self.count(place, "Set aside {span} with nothing visible inside")
                continue
            if (start, end) != (span.start, span.end):
                self.count(place, "Trimmed space from the edge of {span}")
            trimmed.append(Span(start, end, nfc(span.type)))
        return trimmed

    def _outermost(self, place: str, spans: list[Span]) -> tuple[Span, ...]:
        """Of spans that overlap, the longest; of equals, the earliest, then the first listed."""
        taken = bytearray(max((span.end for span in spans), default=0))
        kept = []
        for span in sorted(spans, key=lambda span: (span.start - span.end, span.start)):
            if taken.find(1, span.start, span.end) < 0:
                taken[span.start : span.end] = b"\1" * (span.end - span.start)
                kept.append(span)
        self.count(place, "Set aside {span} inside or across another, keeping the outermost", len(spans) - len(kept))
        return tuple(sorted(kept))
