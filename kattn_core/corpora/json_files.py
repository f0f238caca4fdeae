"""JSON and JSON Lines, to records."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from kattn_core.base.errors import InputError, first_line
from kattn_core.base.wording import Message
from kattn_core.corpora.fields import TEXT_NAMES, Record, is_prose
from kattn_core.corpora.limits import MAX_JSON_DEPTH
from kattn_core.corpora.lines import head
from kattn_core.corpora.nesting import records_in
from kattn_core.corpora.notes import after, at, listed, shown
from kattn_core.corpora.options import AS_TEXT
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.records import read_records

# A bracket alone isn't enough: news opens with [속보].
_OPENING = re.compile(r"""\s*(?:\{\s*(?:["'}]|\w+\s*:|\Z)|\[\s*(?:[\[{"\]]|\Z))""")
_OBJECT_LINE = re.compile(r"""[\s\[]{0,20}\{?\s{0,20}"\w+"\s*:\s*["\[{\d]""")
_SPACE = re.compile(r"\s*")
_TOO_DEEP = Message("the JSON is nested more than {most} deep, the limit. Flatten it.", most=MAX_JSON_DEPTH)


def recognises(text: str) -> bool:
    return bool(_OPENING.match(text)) or any(_OBJECT_LINE.match(line) for line in head(text, 5))


def read(text: str, reader: CorpusReader) -> None:
    reader.formats[-1] = read_records(records_of(text, reader), reader)


def records_of(text: str, reader: CorpusReader, lines_before: int = 0) -> list[Record]:
    reader.limits.check_values(sum(map(text.count, ",:[{")))
    with after(lines_before):
        values = [(line + lines_before, value) for line, value in islice(_values(text), reader.limits.records + 1)]
    if len(values) == 1 and not lines_before and (items := _items(values[0][1])) is not None:
        reader.part.unit, values = "record", list(enumerate(items, 1))
    elif reader.part.unit == "record" or len({number for number, _ in values}) < len(values):
        reader.part.unit, values = "record", list(enumerate((value for _, value in values), 1))
    reader.limits.check_records(len(values))
    return records_in(values, reader)


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line, so that one document and one a line are read alike."""
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        with at(line):
            value, end = _value(text, start)
        yield line, value


def _value(text: str, start: int) -> tuple[Any, int]:
    """The value that begins at `start`, and its end."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise _syntax_error(error, start) from error
    except RecursionError as error:
        raise InputError(_TOO_DEEP) from error
    except InputError:
        raise
    except ValueError as error:
        raise InputError("a number can't be read ({cause}). Correct it.", cause=first_line(error)) from error
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        if not (nested := [item for item in level if type(item) in (dict, list)]):
            return value, end
        level = [inner for item in nested for inner in (item.values() if isinstance(item, dict) else item)]
    raise InputError(_TOO_DEEP)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise InputError("an object has the same key twice, among {names}. Correct the record.", names=listed(fields))
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _syntax_error(error: json.JSONDecodeError, start: int) -> InputError:
    rest = error.doc[error.pos :].strip()
    if not rest or (error.msg.startswith("Unterminated") and "\n" not in rest):
        last = error.doc.rstrip().count("\n") + 1
        return InputError("the JSON stops before its end: it is cut short. Export or fetch it again.").at(last)
    # In JSON Lines, a record that lacks its last brace only shows at the start of the next.
    is_unclosed = error.colno == 1 and rest.startswith("{") and "\n" not in error.doc[start : error.pos].strip()
    return InputError(
        "the JSON is broken at {text} ({cause}). Correct it. {advice}",
        text=shown(rest[:20]),
        cause=error.msg.removesuffix(" at"),
        advice=AS_TEXT,
    ).at(0 if is_unclosed else error.lineno)


def _items(value: Any) -> list[Any] | None:
    """The items of a list, or the rows of a table as pandas and `datasets` write one."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    header, rows, columns = value.get("columns"), value.get("data"), list(value.values())
    if isinstance(header, list) and isinstance(rows, list):
        if all(isinstance(row, list) and len(row) == len(header) for row in rows):
            return [dict(zip(map(str, header), row, strict=True)) for row in rows]
    elif columns and all(isinstance(column, dict) and column and next(iter(column)).isdecimal() for column in columns):
        keys = dict.fromkeys(key for column in columns[:100] for key in column)
        if all(column.keys() == keys.keys() for column in columns):
            return [{name: column[key] for name, column in value.items()} for key in keys]
    elif columns and all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        has_sentences = "tokens" not in value and any(is_prose(value.get(name, ())) for name in TEXT_NAMES)
        if has_sentences or any(isinstance(tokens, list) for tokens in value.get("tokens", ())):
            return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return None
