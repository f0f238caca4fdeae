"""Spans given as numbers. Tools count in different units, so the numbers are checked against the text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from kattn_core.corpora.reading import Reading, shown
from kattn_core.corpora.tagged import NUMBER
from kattn_core.errors import InputError
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import compose, nfc

_STARTS = ("start", "start_offset", "begin")
_ENDS = ("end", "end_offset")
_TYPES = ("labels", "label", "entity_group", "entity", "tag", "type")
_QUOTES = ("text", "form", "word")


@dataclass(frozen=True, slots=True)
class Mark:
    """A span as the file counts it. `quote` is the text that it claims to cover, if the file says."""

    start: int
    end: int
    type: str
    quote: str | None


@dataclass(frozen=True, slots=True)
class Annotated:
    place: str
    text: str
    marks: Sequence[Mark] | None
    id: str


def is_span(item: object) -> bool:
    if isinstance(item, dict):
        return any(key in item for key in _STARTS)
    return isinstance(item, list | tuple) and len(item) >= 3 and _whole(item[0]) is not None


def marks_of(place: str, items: object, reading: Reading) -> list[Mark]:
    """From `[start, end, type]` lists, or from objects with those fields under any usual name."""
    if not isinstance(items, list | tuple):
        raise reading.error(place, f"{shown(items)} is no list of spans. Write it as [[start, end, type]].")
    marks = []
    for item in items:
        fields: Sequence[Any] = (None,) * 4
        if isinstance(item, dict):
            fields = [next((item[k] for k in keys if k in item), None) for keys in (_STARTS, _ENDS, _TYPES, _QUOTES)]
        elif isinstance(item, list | tuple) and len(item) == 3:
            fields = (*item, None)
        start, end, quote = _whole(fields[0]), _whole(fields[1]), fields[3]
        types = fields[2] if isinstance(fields[2], list) and fields[2] else [fields[2]]
        if start is None or end is None or not all(isinstance(kind, str) and kind.strip() for kind in types):
            raise reading.error(place, f"{shown(item)} is no span. Give it a start, an end and the name of a type.")
        marks += [Mark(start, end, kind.strip(), quote if isinstance(quote, str) else None) for kind in types]
    return marks


def add_annotated(records: Sequence[Annotated], reading: Reading) -> None:
    """Count in the first unit that fits every span of the file."""
    failures = []
    for unit, positions in _UNITS.items():
        placed = []
        try:
            for record in records:
                placed.append(_place(record, positions, reading))
        except InputError as error:
            failures.append((len(placed), error))
            continue
        if failures:
            reading.note(f"The offsets count {unit}, and were converted to code points.")
        break
    else:
        raise max(failures, key=lambda failure: failure[0])[1]
    is_labelled = any(spans is not None for spans in placed)
    for record, spans in zip(records, placed, strict=True):
        if not failures and _is_unchecked(record):
            reading.count(record.place, "Assumed that offsets count code points in {sentence} with emoji or NFD text")
        if is_labelled:
            reading.add(record.place, record.text, spans, record.id)
        else:
            reading.add_plain(record.place, record.text, record.id)


def _whole(value: object) -> int | None:
    if type(value) is int:
        return value
    if (isinstance(value, float) and value.is_integer()) or (isinstance(value, str) and NUMBER.fullmatch(value)):
        return int(value)
    return None


def _code_points(record: Annotated) -> Sequence[int | None]:
    if nfc(record.text) == record.text:
        return range(len(record.text) + 1)
    whole = {*compose(record.text).starts, len(record.text)}
    return [index if index in whole else None for index in range(len(record.text) + 1)]


def _utf16_units(record: Annotated) -> Sequence[int | None]:
    if any(mark.quote is None for mark in record.marks or ()):  # with nothing to check it by, it would hide a fault
        return _code_points(record)
    units = list(accumulate((1 + (character > "\uffff") for character in record.text), initial=0))
    positions = {unit: index for index, unit in enumerate(units)}
    return [positions.get(unit) for unit in range(units[-1] + 1)]


def _composed_characters(record: Annotated) -> Sequence[int | None]:
    return [*compose(record.text).starts, len(record.text)]


# Each maps an offset of the file to a code point of the text, or to None inside a character.
_UNITS: dict[str, Callable[[Annotated], Sequence[int | None]]] = {
    "code points": _code_points,
    "UTF-16 units, as JavaScript does": _utf16_units,
    "composed characters, though the text is decomposed (NFD)": _composed_characters,
}


def _place(record: Annotated, unit: Callable[[Annotated], Sequence[int | None]], reading: Reading) -> list[Span] | None:
    if record.marks is None:
        return None
    positions = unit(record) if record.marks else ()
    spans = []
    for mark in record.marks:
        fault = None
        if not 0 <= mark.start < mark.end < len(positions):
            fault = f"is no stretch of its text of {len(record.text)} characters"
        elif (start := positions[mark.start]) is None or (end := positions[mark.end]) is None:
            fault = "cuts a character in two"
        elif mark.quote is not None and _bare(mark.quote) != _bare(record.text[start:end]):
            fault = f"covers {shown(record.text[start:end])}, not {shown(mark.quote)} as it says"
        else:
            spans.append(Span(start, end, mark.type))
        if fault:
            raise reading.error(
                record.place, f"the span {shown(mark.start)} to {shown(mark.end)} {fault}. Correct its offsets."
            )
    return spans


def _bare(text: str) -> list[str]:
    return nfc(text).replace("\\n", "\n").split()  # Label Studio quotes a line break as \n


def _is_unchecked(record: Annotated) -> bool:
    """Whether another unit would move a span, and no quote shows which is right."""
    before = record.text[: max((mark.end for mark in record.marks or () if mark.quote is None), default=0)]
    return bool(before) and (max(before) > "\uffff" or nfc(before) != before)
