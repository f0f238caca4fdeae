"""A span as a file writes it: `[start, end, type]`, or an object with those fields under any usual name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kattn_core.base.messages import InputError
from kattn_core.corpora.fields import named, plain_name
from kattn_core.corpora.notes import at, shown
from kattn_core.corpora.tags import NUMBER

# Under these names an end is exclusive in every tool. Under the others, only the span's own text can show that.
_USUAL_STARTS = ("start", "startoffset", "begin", "startchar", "charstart")
_USUAL_ENDS = ("end", "endoffset", "endchar", "charend")
_STARTS = (*_USUAL_STARTS, "startpos", "startposition", "startidx", "startindex", "beginoffset", "from", "시작")
_ENDS = (*_USUAL_ENDS, "endpos", "endposition", "endidx", "endindex", "to", "끝")
_PAIRS = ("span", "offset", "offsets", "position", "range")
_ENGLISH_TYPE_NAMES = ("labels", "label", "entitygroup", "entitytype", "tagcode", "tag", "type", "category", "class")
TYPE_NAMES = (*_ENGLISH_TYPE_NAMES, "유형", "태그", "라벨", "레이블")
_QUOTES = ("text", "form", "word", "surface", "mention", "tagtext", "entitytext", "keyword", "entity", "name")


@dataclass(frozen=True, slots=True)
class Mark:
    """A span as the file counts it. `quotes` are what it says that it covers; one of them must be right."""

    start: int
    end: int
    type: str
    quotes: tuple[str, ...] = ()


def whole_number(value: object) -> int | None:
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
    start, end = whole_number(pair[0]), whole_number(pair[1])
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
    return named(names, TYPE_NAMES) or named([name for name in names if str(item[name]) not in text], ["entity"])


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
