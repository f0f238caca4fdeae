"""Spans given as numbers. Tools count in different units, so the numbers are checked against the text."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

import regex

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora.fields import Record, named, plain_name
from kattn_core.corpora.inline import KNOWN_MARK, Passage, add_passages, bare
from kattn_core.corpora.notes import at, listed, shown
from kattn_core.corpora.options import OFFSETS, check_length
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.tags import NUMBER
from kattn_core.text.paragraphs import split_sentences
from kattn_core.text.sentence import MAX_SENTENCE_CHARACTERS, Sentence, Span
from kattn_core.text.unicode import compose, nfc

# Under these names an end is exclusive in every tool. Under the others, only the span's own text can show that.
_USUAL_STARTS = ("start", "startoffset", "begin", "startchar", "charstart")
_USUAL_ENDS = ("end", "endoffset", "endchar", "charend")
_STARTS = (*_USUAL_STARTS, "startpos", "startposition", "startidx", "startindex", "beginoffset", "from", "시작")
_ENDS = (*_USUAL_ENDS, "endpos", "endposition", "endidx", "endindex", "to", "끝")
_PAIRS = ("span", "offset", "offsets", "position", "range")
_ENGLISH_TYPE_NAMES = ("labels", "label", "entitygroup", "entitytype", "tagcode", "tag", "type", "category", "class")
_TYPE_NAMES = (*_ENGLISH_TYPE_NAMES, "유형", "태그", "라벨", "레이블")
_QUOTES = ("text", "form", "word", "surface", "mention", "tagtext", "entitytext", "keyword", "entity", "name")
UNIT_FIELD = "offsets"
# kattn writes each span's text there. So a span that it wrote is still known after other spans were corrected.
OWN_NAMES_FIELD = "label_texts"
CODE_POINTS = "code points"
_TOO_LONG = Message("Split {count:,} labelled text{count:/s} too long to be one sentence ({place}).")
Positions = Sequence[int | None]
Spans = tuple[Span, ...] | None


@dataclass(frozen=True, slots=True)
class Mark:
    """A span as the file counts it. `quotes` are what it says that it covers; one of them must be right."""

    start: int
    end: int
    type: str
    quotes: tuple[str, ...] = ()


def _whole_number(value: object) -> int | None:
    if type(value) is int:
        return value
    if (isinstance(value, float) and value.is_integer()) or (isinstance(value, str) and NUMBER.fullmatch(value)):
        return int(value)
    return None


def offsets_of(item: object) -> tuple[int, int] | None:
    pair: Any = item
    if isinstance(item, dict):
        pair = item.get(named(item, _PAIRS)) or [item.get(named(item, names)) for names in (_STARTS, _ENDS)]
    if not isinstance(pair, list | tuple) or len(pair) < 2:
        return None
    start, end = _whole_number(pair[0]), _whole_number(pair[1])
    return None if start is None or end is None else (start, end)


def is_span(item: object) -> bool:
    """Offsets with a type, unlike a token's offsets or a list of numbers."""
    if isinstance(item, dict):
        return _type_name(item, "") is not None and offsets_of(item) is not None
    is_typed = isinstance(item, list | tuple) and len(item) > 2 and isinstance(item[2], str)
    return is_typed and offsets_of(item) is not None


def marks_of(items: object, text: str, number: int) -> list[Mark]:
    """The spans of the record with that `number`."""
    with at(number):
        if not isinstance(items, list | tuple):
            raise InputError("{value} is no list of spans. Write it as [[start, end, type]].", value=shown(items))
        if len({str(item.get("user", item.get("annotator"))) for item in items if isinstance(item, dict)}) > 1:
            raise InputError("the spans are those of several annotators. Export one annotator's, or the agreed ones.")
        return [mark for item in items for mark in _marks(item, text)]


def _marks(item: Any, text: str) -> list[Mark]:
    """One for each of a span's types."""
    kind, quotes = _type_and_quotes(item, text) if isinstance(item, dict) else (None, ())
    if isinstance(item, list | tuple) and len(item) == 3:
        kind = item[2]
    types: list[Any] = kind if isinstance(kind, list) and kind else [kind]
    offsets = offsets_of(item)
    if offsets is None or not all(isinstance(kind, str) and kind.strip() for kind in types):
        raise InputError("{span} is no span. Give it a start, an end and the name of a type.", span=shown(item))
    if any(re.fullmatch(r"[BI][-_][A-Z_]{2,}|O", kind) for kind in types):
        raise InputError("{span} holds a token's tag, not a type. Give one span for each entity.", span=shown(item))
    return [Mark(*offsets, kind.strip(), quotes) for kind in types]


def _type_name(item: Mapping[str, Any], text: str) -> str | None:
    """Some tools keep the type under "entity", and others the name."""
    names = [name for name in item if item[name] is not None]
    return named(names, _TYPE_NAMES) or named([name for name in names if str(item[name]) not in text], ["entity"])


def _type_and_quotes(item: Mapping[str, Any], text: str) -> tuple[Any, tuple[str, ...]]:
    type_name = _type_name(item, text)
    strings = {name: value for name, value in item.items() if isinstance(value, str) and name != type_name}
    quotes = [value for name, value in strings.items() if plain_name(name) in _QUOTES or _is_excerpt(value, text)]
    if offsets_of(item) and not quotes and not (named(item, _USUAL_STARTS) and named(item, _USUAL_ENDS)):
        raise InputError(
            "nothing shows whether {span} includes its end. Add its text, or name its fields start and end.",
            span=shown(item),
        )
    if item.get("answer", "accept") != "accept":
        raise InputError("the span {span} was not accepted. Remove it, or export corrected data.", span=shown(item))
    return item.get(type_name or ""), tuple(quotes)


def _is_excerpt(value: str, text: str) -> bool:
    return 1 < len(value) < len(text) and (not value.isascii() or (text.isascii() and len(value) > 3)) and value in text


@dataclass(frozen=True, slots=True)
class Annotated:
    """`written_names` are the texts of the spans that kattn gave the record, if it wrote it."""

    number: int
    text: str
    marks: Sequence[Mark] | None
    id: str = ""
    written_names: Sequence[str] | None = None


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


def _graphemes(text: str) -> Positions:
    return [0, *(grapheme.end() for grapheme in regex.finditer(r"\X", text))]


UNITS = {
    CODE_POINTS: Unit(_code_points),
    "composed": Unit(
        lambda text: [*compose(text).starts, len(text)],
        Message("The offsets count composed characters, though the text is decomposed (NFD), and were converted."),
    ),
    "utf-16": Unit(_utf16_units, Message("The offsets count UTF-16 units, as JavaScript does, and were converted.")),
    "crlf as one": Unit(_single_breaks, Message("The offsets count a CRLF as one character, and were converted.")),
    "graphemes": Unit(_graphemes, Message("The offsets count each emoji as one character, and were converted.")),
    "inclusive": Unit(_code_points, Message("The offsets include each span's end, and were converted."), past_end=1),
    "from 1": Unit(lambda text: [None, *_code_points(text)], Message("The offsets count from 1, and were converted.")),
}


# What the tools count, by their sources. Label Studio, Prodigy, spaCy and brat count code points.
_DOCCANO_UNIT = "utf-16"
_RIVALS = (CODE_POINTS, "utf-16", "crlf as one", "graphemes")  # the last is a setting of a doccano project


def unit_of(records: Sequence[Record], reader: CorpusReader) -> tuple[str, bool]:
    """The unit that the records' tool counts in, and whether the user stated it."""
    stated = [unit for record in records if isinstance(unit := record.fields.get(UNIT_FIELD), str)]
    is_doccano = all("Comments" in record.fields for record in records)  # only its exports have that field
    if is_doccano and stated == [CODE_POINTS] * len(records):
        stated = []  # doccano exports the field as it was imported, whatever its own corrections count
    if reader.options.offsets:
        reader.used_options.add("offsets")
    if not (unit := reader.options.offsets or next(iter(stated), None)):
        return _DOCCANO_UNIT if is_doccano else CODE_POINTS, False
    if unit not in UNITS:
        raise InputError("{unit} is no unit of offsets. Use {units}.", unit=shown(unit), units=listed(UNITS))
    return unit, True


def add_annotated(
    records: Sequence[Annotated], reader: CorpusReader, unit: str = CODE_POINTS, is_stated: bool = False
) -> None:
    if all(record.marks is None for record in records):
        add_passages([Passage(record.number, record.text, record.id) for record in records], reader)
        return
    for record, spans in zip(records, placed(records, reader, unit, is_stated), strict=True):
        is_as_meant = is_stated or reader.options.format or record.written_names is not None
        if not spans and not is_as_meant and KNOWN_MARK.search(record.text):
            with at(record.number):
                raise InputError("the text holds <text:TAG> marks that its spans lack. Keep either marks or spans.")
        sentence = Sentence(record.text, spans, record.id)
        if spans is not None and len(record.text) > MAX_SENTENCE_CHARACTERS:
            reader.count(_TOO_LONG, record.number)
            reader.add_cut(sentence, (end for _, end in split_sentences(record.text)), record.number)
        elif spans is None:
            reader.add_plain(record.text, record.number, record.id)
        else:
            reader.add(sentence, record.number)


def placed(
    records: Sequence[Annotated], reader: CorpusReader, unit: str = CODE_POINTS, is_stated: bool = False
) -> list[Spans]:
    """Each record's spans. If all quote their text, they count in the first unit that bears every quote out."""
    if is_stated:
        units = [unit]
    elif all(mark.quotes for record in records for mark in record.marks or ()):
        units = list(UNITS)
    else:
        units = [unit, "composed"] if any(nfc(record.text) != record.text for record in records) else [unit]
        _check_no_rival_fits_better(records, units)
    failures = []
    for name in units:
        try:
            spans = [_spans(record, UNITS[name]) for record in records]
        except InputError as error:
            failures.append(error)
            continue
        is_converted = name != _DOCCANO_UNIT or any(may_be_counted_otherwise(record.text) for record in records)
        if is_converted and (note := UNITS[name].note):
            reader.note(note)
        names = [(r.text[s.start : s.end], s.type) for r, row in zip(records, spans, strict=True) for s in row or ()]
        if names and all(text == kind for text, kind in names) and not is_stated and records[0].written_names is None:
            raise InputError("each span has its own text where its type belongs. Write [start, end, type].")
        return spans
    raise max(failures, key=lambda failure: failure.number)  # the unit that got furthest


def may_be_counted_otherwise(text: str) -> bool:
    return max(text, default="") > "\uffff" or bool(regex.search(r"\r\n|[\p{M}\u200d]", text)) or nfc(text) != text


def _check_no_rival_fits_better(records: Sequence[Annotated], units: Sequence[str]) -> None:
    """Units differ only after an emoji, a CRLF or a decomposed letter. No name there is taken on trust."""
    doubtful = [record for record in records if record.marks and may_be_counted_otherwise(record.text)]
    fits = {name: [_whole_names(record, UNITS[name]) for record in doubtful] for name in (*units, *_RIVALS)}
    best = max(fits, key=lambda name: sum(map(len, fits[name])))
    if best in units:
        return
    for record, usual, better in zip(doubtful, fits[units[0]], fits[best], strict=True):
        if len(better) > len(usual):
            raise InputError(
                'counted as "{best}", the spans give {names}, but as "{unit}" they don\'t fit their words. Tools '
                "differ in how they count emoji and line breaks. Set {option} to the one that is right.",
                best=best,
                names=listed(better),
                unit=units[0],
                option=OFFSETS,
            ).at(record.number)


def _whole_names(record: Annotated, unit: Unit) -> list[str]:
    """The texts of the spans that start a word and end in no space."""
    try:
        spans = _spans(record, unit) or ()
    except InputError:
        return []
    names = [record.text[span.start : span.end] for span in spans if not record.text[: span.start][-1:].isalnum()]
    return [name for name in names if name == name.strip()]


def _spans(record: Annotated, unit: Unit) -> Spans:
    if record.marks is None or not record.text.strip():
        return None  # a record with no text is set aside, whatever its spans
    with at(record.number):
        check_length(record.text)
        return tuple(_span(mark, record, unit) for mark in record.marks)


@lru_cache(maxsize=1)
def _positions(unit: Unit, text: str) -> Positions:
    """Kept, since brat's spans come one by one, each with the whole document."""
    return unit.positions(text)


def _span(mark: Mark, record: Annotated, unit: Unit) -> Span:
    text = record.text
    if text[mark.start : mark.end] in (record.written_names or ()):
        unit = UNITS[CODE_POINTS]
    positions, last = _positions(unit, text), mark.end + unit.past_end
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
