"""JSON and JSON Lines, to records."""

import json
import re
from collections.abc import Iterator
from typing import Any

from kattn_core.corpora import limits
from kattn_core.corpora.fields import TEXT_NAMES, Record
from kattn_core.corpora.lines import head
from kattn_core.corpora.reading import AS_TEXT, Reading, listed, shown

# A bracket alone isn't enough: news opens with [속보].
_OPENING = re.compile(r"""\s*(?:\{\s*(?:["'}]|\w+\s*:|\Z)|\[\s*(?:[\[{"\]]|\Z))""")
_OBJECT_LINE = re.compile(r"""[\s\[]{0,20}\{?\s{0,20}"\w+"\s*:\s*["\[{\d]""")
_SPACE = re.compile(r"\s*")
_WRAPPERS = ("sentences", "data", "rows", "records", "examples", "items", "tasks")


def recognises(text: str) -> bool:
    return bool(_OPENING.match(text)) or any(_OBJECT_LINE.match(line) for line in head(text, 5))


def load(text: str, reading: Reading) -> list[Record]:
    values = list(_values(text, reading))
    if len(values) == 1 and (items := _items(values[0][1], reading)) is not None:
        values = [(f"record {number}", item) for number, item in enumerate(items, 1)]
    if not values:
        raise reading.error("", "the JSON holds no record. Check that it is the right file.")
    return [Record(place, _fields(place, value, reading)) for place, value in values]


def _values(text: str, reading: Reading) -> Iterator[tuple[str, Any]]:
    """Each top-level value, so that one document and one a line are read alike."""
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise _syntax_error(error, line, start, reading) from error
        except RecursionError as error:
            raise _too_deep(f"line {line}", reading) from error
        except ValueError as error:
            raise reading.error(f"line {line}", f"{str(error).split(';')[0]}. Correct the record.") from error
        level = [value]
        for _ in range(limits.MAX_JSON_DEPTH + 1):
            if not (nested := [item for item in level if type(item) in (dict, list)]):
                break
            level = [inner for item in nested for inner in (item.values() if isinstance(item, dict) else item)]
        else:
            raise _too_deep(f"line {line}", reading)
        yield f"line {line}", value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError(f"an object has the same key twice, among {listed(fields)}")
    return fields


def _syntax_error(error: json.JSONDecodeError, line: int, start: int, reading: Reading) -> Exception:
    rest = error.doc[error.pos :].strip()
    if not rest or (error.msg.startswith("Unterminated") and "\n" not in rest):
        last = error.doc.rstrip().count("\n") + 1
        return reading.error(
            f"line {last}", "the JSON stops before its end: it is cut short. Export or fetch it again."
        )
    # In JSON Lines, a record that lacks its last brace only shows at the start of the next.
    is_unclosed = error.colno == 1 and rest.startswith("{") and "\n" not in error.doc[start : error.pos].strip()
    return reading.error(
        f"line {line if is_unclosed else error.lineno}",
        f"the JSON is broken at {shown(rest[:20])} ({error.msg.removesuffix(' at')}). Correct it, or {AS_TEXT}.",
    )


def _too_deep(place: str, reading: Reading) -> Exception:
    return reading.error(place, f"the JSON is nested more than {limits.MAX_JSON_DEPTH} deep, the limit. Flatten it.")


def _items(value: Any, reading: Reading) -> list[Any] | None:
    """The records of a document, or None if it is a single record."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict) or any(isinstance(value.get(name), str) for name in TEXT_NAMES):
        return None
    for name in _WRAPPERS:
        if isinstance(items := value.get(name), list):
            if others := [key for key in value if key != name and isinstance(value[key], list | dict) and value[key]]:
                reading.note(f"Read the records under {name!r}, and not {listed(others)}.")
            header = value.get("columns")  # pandas, with orient="split"
            if isinstance(header, list) and all(isinstance(row, list) and len(row) == len(header) for row in items):
                return [dict(zip(map(str, header), row, strict=True)) for row in items]
            # The hub's viewer wraps each row.
            return [
                item["row"] if isinstance(item, dict) and "row_idx" in item and "row" in item else item
                for item in items
            ]
    columns = list(value.values())
    if columns and all(isinstance(column, dict) and "0" in column for column in columns):  # pandas, by default
        keys = dict.fromkeys(key for column in columns for key in column)
        return [{name: column.get(key) for name, column in value.items()} for key in keys]
    if columns and all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        has_sentences = "tokens" not in value and any(
            isinstance(text, str) and " " in text.strip() for name in TEXT_NAMES for text in value.get(name, ())
        )
        if has_sentences or any(isinstance(tokens, list) for tokens in value.get("tokens", ())):  # Dataset.to_dict()
            return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _fields(place: str, value: Any, reading: Reading) -> dict[str, Any]:
    match value:
        case dict():
            return value
        case str():
            return {"text": value}
        case [str(text), dict(annotations)]:  # spaCy's training pairs
            return {**annotations, "text": text}
    raise reading.error(place, f'{shown(value)} is no record. Write each as an object with a "text" field.')
