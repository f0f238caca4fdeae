"""Spans given as numbers. Tools count in different units, so the numbers are checked against the text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message, warning
from kattn_core.corpora.inline import KNOWN_MARK, Passage, add_passages, bare
from kattn_core.corpora.limits import check_length
from kattn_core.corpora.notes import listed, shown
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.spans import Mark
from kattn_core.text.sentence import Sentence, Span
from kattn_core.text.unicode import compose, nfc

UNIT_FIELD = "offsets"
CODE_POINTS = "code points"
Positions = Sequence[int | None]
# What follows a whole name: the word's end, or the first syllable of a particle or of the copula.
_AFTER_NAME = re.compile(r"$|[\W_가이은는을를에의와과도로으만부까께한보처라다였입랑]")


@dataclass(frozen=True, slots=True)
class Annotated:
    number: int
    text: str
    marks: Sequence[Mark] | None
    id: str = ""


@dataclass(frozen=True)
class Unit:
    """`positions` maps each offset of the file to a code point of the text, or to None inside a character."""

    positions: Callable[[str], Positions]
    note: Message | None = None
    past_end: int = 0


def _code_points(text: str) -> Positions:
    if nfc(text) == text:
        return range(len(text) + 1)
    whole = {*compose(text).starts, len(text)}
    return [index if index in whole else None for index in range(len(text) + 1)]


def _utf16_units(text: str) -> Positions:
    units = list(accumulate((2 if character > "\uffff" else 1 for character in text), initial=0))
    positions = {unit: index for index, unit in enumerate(units)}
    return [positions.get(unit) for unit in range(units[-1] + 1)]


def _single_breaks(text: str) -> Positions:
    return [index for index in range(len(text) + 1) if text[max(index - 1, 0) : index + 1] != "\r\n"]


_UNITS = {
    CODE_POINTS: Unit(_code_points),
    "composed": Unit(
        lambda text: [*compose(text).starts, len(text)],
        Message("The offsets count composed characters, though the text is decomposed (NFD), and were converted."),
    ),
    "utf-16": Unit(_utf16_units, Message("The offsets count UTF-16 units, as JavaScript does, and were converted.")),
    "crlf as one": Unit(_single_breaks, Message("The offsets count a CRLF as one character, and were converted.")),
    "inclusive": Unit(_code_points, Message("The offsets include each span's end, and were converted."), past_end=1),
    "from 1": Unit(lambda text: [None, *_code_points(text)], Message("The offsets count from 1, and were converted.")),
}


def add_annotated(records: Sequence[Annotated], reader: CorpusReader, stated_unit: object = None) -> None:
    if all(record.marks is None for record in records):
        add_passages([Passage(record.number, record.text, record.id) for record in records], reader)
        return
    for record, spans in zip(reader.each(records), placed(records, reader, stated_unit), strict=True):
        if not spans and not stated_unit and not reader.options.format and KNOWN_MARK.search(record.text):
            raise InputError("the text holds <text:TAG> marks that its spans lack. Keep either marks or spans.")
        reader.add(Sentence(record.text, spans, record.id))


def placed(
    records: Sequence[Annotated], reader: CorpusReader, stated_unit: object = None
) -> list[tuple[Span, ...] | None]:
    """Each record's spans, counted in the first unit that fits every span of the file."""
    marks = [mark for record in records for mark in record.marks or ()]
    is_quoted = all(mark.quotes for mark in marks)
    # With nothing to check them by, other units would hide a fault.
    units = list(_UNITS) if is_quoted else [CODE_POINTS, "composed"]
    if stated_unit is not None:
        if stated_unit not in list(_UNITS):
            raise InputError(
                "{unit} is no unit of offsets. Use {units}.", unit=shown(stated_unit), units=listed(_UNITS)
            )
        units = [str(stated_unit)]
    elif not is_quoted:
        _check_unit_is_plain(records, reader)
    failures = []
    for name in units:
        try:
            spans = [_spans(record, _UNITS[name]) for record in reader.each(records)]
        except InputError as error:
            failures.append((reader.number, error))
            continue
        if note := _UNITS[name].note:
            reader.note(note)
        names = [(r.text[s.start : s.end], s.type) for r, row in zip(records, spans, strict=True) for s in row or ()]
        if names and all(name == kind for name, kind in names) and not stated_unit:
            raise InputError("each span has its own text where its type belongs. Write [start, end, type].")
        return spans
    reader.number, furthest = max(failures, key=lambda failure: failure[0])
    raise furthest


def may_be_counted_otherwise(text: str) -> bool:
    return max(text, default="") > "\uffff" or "\r\n" in text or nfc(text) != text


def _check_unit_is_plain(records: Sequence[Annotated], reader: CorpusReader) -> None:
    """Names start words, so offsets that only start words in another unit were most likely counted in that."""
    doubtful = []
    for record in reader.each(records):
        before = record.text[: max((mark.end for mark in record.marks or () if not mark.quotes), default=0)]
        if may_be_counted_otherwise(before):
            doubtful.append(record)
            reader.count(
                warning(
                    "Assumed that offsets count code points in {count:,} sentence{count:/s} with emoji, CRLF or NFD "
                    "text ({place})."
                )
            )
    rivals = [
        name
        for name, sample, margin in (("utf-16", doubtful, 0), ("crlf as one", doubtful, 0), ("from 1", records, 1))
        if _word_starts(sample[:1000], name) > _word_starts(sample[:1000], CODE_POINTS) + margin
    ]
    marks = [(record.text, mark) for record in records[:1000] for mark in record.marks or () if not mark.quotes]
    if not rivals and _may_count_words(marks):
        raise InputError(
            'the spans may count words, not characters. Give characters, or add "offsets": "code points" to a record '
            "if they do."
        )
    exclusive, inclusive = (sum(bool(_AFTER_NAME.match(t, m.end + past)) for t, m in marks) for past in (0, 1))
    if rivals or inclusive >= 2 * exclusive + 3:
        raise InputError(
            'the spans fit their words better as "{unit}" than as "code points": tools differ in how they count '
            'emoji, CRLF line breaks and the first and last characters. Say which is right by adding "offsets": '
            '"{unit}" or "offsets": "code points" to a record.',
            unit=rivals[0] if rivals else "inclusive",
        )


def _may_count_words(marks: Sequence[tuple[str, Mark]]) -> bool:
    """Few of the spans are whole names as characters, and none goes past its text's number of words."""
    whole = [not text[: mark.start][-1:].isalnum() and _AFTER_NAME.match(text, mark.end) for text, mark in marks]
    if len(marks) < 3 or sum(map(bool, whole)) * 2 >= len(marks):
        return False
    return all(mark.end <= len(text.split(maxsplit=1000)) for text, mark in marks)


def _word_starts(records: Sequence[Annotated], unit: str) -> int:
    count = 0
    for record in records:
        check_length(record.text)
        positions = _UNITS[unit].positions(record.text) if record.marks else ()
        starts = [positions[mark.start] for mark in record.marks or () if 0 <= mark.start < len(positions)]
        words = {word.start() for word in re.finditer(r"\w+", record.text)}
        count += len(words.intersection(starts))
    return count


def _spans(record: Annotated, unit: Unit) -> tuple[Span, ...] | None:
    if record.marks is None:
        return None
    check_length(record.text)
    positions = _positions(unit, record.text) if record.marks else ()
    return tuple(_span(mark, mark.end + unit.past_end, positions, record.text) for mark in record.marks)


@lru_cache(maxsize=1)
def _positions(unit: Unit, text: str) -> Positions:
    """Kept, since brat's spans come one by one, each with the whole document."""
    return unit.positions(text)


def _span(mark: Mark, last: int, positions: Positions, text: str) -> Span:
    if not 0 <= mark.start < last < len(positions):
        problem = Message("the span {start} to {end} is outside its text of {count:,} characters. Correct its offsets.")
    elif (start := positions[mark.start]) is None or (end := positions[last]) is None:
        problem = Message("the span {start} to {end} cuts a character in two. Correct its offsets.")
    elif mark.quotes and _as_quoted(text[start:end]) not in map(_as_quoted, mark.quotes):
        raise InputError(
            "the span {start} to {end} covers {covered}, not {quote} as it says. Correct its offsets.",
            start=mark.start,
            end=mark.end,
            covered=shown(text[start:end]),
            quote=shown(mark.quotes[0]),
        )
    else:
        return Span(start, end, mark.type)
    raise InputError(problem.template, start=shown(mark.start), end=shown(mark.end), count=len(text))


def _as_quoted(text: str) -> str:
    return bare(text.replace("\\n", "\n"))  # Label Studio quotes a line break as \n
