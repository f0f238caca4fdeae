"""JSON, JSON Lines and Parquet to records, however deep a document keeps them."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from kattn_core.base.messages import InputError, Message, first_line
from kattn_core.corpora.annotation_tools import is_task
from kattn_core.corpora.archives import opened_parquet
from kattn_core.corpora.fields import (
    FIRST_OF_PAIR_NAMES,
    OTHER_LAYER,
    SPAN_NAMES,
    TEXT_NAMES,
    TOKEN_NAMES,
    Record,
    is_prose,
    plain_name,
)
from kattn_core.corpora.lines import head
from kattn_core.corpora.notes import at, listed, shown
from kattn_core.corpora.offsets import is_span
from kattn_core.corpora.options import AS_TEXT, MAX_JSON_DEPTH
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.records import read_records
from kattn_core.corpora.tags import are_entity_tags

_WRAPPERS = ("sentences", "data", "rows", "records", "examples", "items", "tasks")
Test = Callable[[Any], bool]
# A bracket alone isn't enough: news opens with [속보].
_OPENING = re.compile(r"""\s*(?:\{\s*(?:["'}]|\w+\s*:|\Z)|\[\s*(?:[\[{"\]]|\Z))""")
_OBJECT_LINE = re.compile(r"""[\s\[]{0,20}\{?\s{0,20}"\w+"\s*:\s*["\[{\d]""")
_SPACE = re.compile(r"\s*")
_TOO_DEEP = Message("the JSON is nested more than {most} deep, the limit. Flatten it.", most=MAX_JSON_DEPTH)


def records_in(items: Sequence[tuple[int, Any]], reader: CorpusReader) -> list[Record]:
    """The outermost objects that have labels, else those that have a text. What lies around them is listed."""
    values = [value for _, value in items]
    chosen = plain_name(reader.options.text_column or "text")
    tests: list[Test] = [
        _is_labelled,
        lambda item: _has_text(item, chosen) or _has_text(item, "context"),
        _is_unwrapped,
    ]
    is_record, first = next(((test, item) for test in tests for item in _matching(values, test)), (_is_unwrapped, {}))
    text_names = [name for name in first if _has_text({name: first[name]})] if isinstance(first, dict) else []

    def is_alike(item: Any) -> bool:
        """A sentence with no entity shows no labels, but is a record all the same."""
        return is_record(item) or (isinstance(item, dict) and _has_text(item) and any(map(item.get, text_names)))

    around: list[dict[str, Any]] = []
    while values and not any(map(is_record, values)) and all(isinstance(value, dict) for value in values):
        inner = [(name, part) for value in values for name, part in value.items() if _leads_on(name, part, is_alike)]
        # Beside lists of records, a lone object with a text is their description.
        names = {name for name, part in inner if isinstance(part, list)} or {name for name, _ in inner}
        if is_record is _is_unwrapped:
            names &= set(_WRAPPERS)
        for value in values:
            if is_alike(value) and names.isdisjoint(value):
                raise InputError("{value} is a record among groups of records. Nest all alike.", value=shown(value))
        around += [{name: part for name, part in value.items() if name not in names} for value in values]
        values = [item for value in values for name, part in value.items() if name in names for item in _listed(part)]
    # Tagging is for the passages, each once.
    has_questions = isinstance(first, dict) and "qas" in first and not reader.takes_all and chosen != "context"
    if has_questions:
        values = [question for value in values for question in _questions(value)]
    if around or has_questions:
        reader.part.unit = "record"
    if reader.part.unit == "record":
        items = list(enumerate(values, reader.part.rows + 1))
    reader.limits.check_records(len(items))
    if unread := list(dict.fromkeys(name for fields in around for name, part in fields.items() if part)):
        reader.note(Message("Fields around the records that were not read: {names}.", names=listed(unread)))
    return [_record(number, value) for number, value in items]


def _questions(paragraph: Any) -> list[Any]:
    """SQuAD's layout as the hub has it: a record for each question, with its passage."""
    if not isinstance(paragraph, dict) or not isinstance(questions := paragraph.get("qas"), list):
        return [paragraph]
    return [{**each, "context": paragraph.get("context")} if isinstance(each, dict) else each for each in questions]


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _leads_on(name: str, part: Any, is_record: Test) -> bool:
    is_texts = plain_name(name) in (*TEXT_NAMES, *_WRAPPERS) and isinstance(part, list) and is_prose(part[:200])
    return is_texts or (not _is_annotation(name) and any(_matching(_listed(part), is_record)))


def _matching(values: Sequence[Any], is_record: Test) -> Iterator[Any]:
    for value in values:
        if isinstance(value, dict | list) and is_record(value):
            yield value
        elif isinstance(value, dict):
            for name, part in value.items():
                if isinstance(part, dict | list) and not _is_annotation(name):
                    yield from _matching(_listed(part), is_record)


def _is_annotation(name: str) -> bool:
    """What stands there may quote the text, as a hashtag does, but is no record."""
    return plain_name(name) in ("entities", "ents", "spans") or bool(OTHER_LAYER.fullmatch(plain_name(name)))


def _is_unwrapped(item: Any) -> bool:
    return not isinstance(item, dict) or not any(isinstance(item.get(name), list) for name in _WRAPPERS)


def _is_pair(item: Any) -> bool:
    """spaCy's text and annotations."""
    return isinstance(item, list) and [type(part) for part in item] == [str, dict]


def _has_text(item: Any, chosen: str = "text") -> bool:
    if not isinstance(item, dict) or is_span(item):
        return isinstance(item, str)
    texts = (plain_name(name) for name, value in item.items() if isinstance(value, str))
    lists = (plain_name(name) for name, v in item.items() if isinstance(v, list) and v and isinstance(v[0], str))
    return any(name in (*TEXT_NAMES, *FIRST_OF_PAIR_NAMES, chosen) for name in texts) or any(
        name in TOKEN_NAMES for name in lists
    )


def _is_labelled(item: Any) -> bool:
    if not isinstance(item, dict):
        return _is_pair(item)
    if is_task(item):
        return True
    lists = {plain_name(name): value for name, value in item.items() if isinstance(value, list) and value}
    if not lists or not (_has_text(item) or any(is_prose([value]) for value in item.values())):
        return False
    return any(
        is_span(items[0]) or (_has_text(item) and (name in SPAN_NAMES or are_entity_tags(items)))
        for name, items in lists.items()
        if not OTHER_LAYER.fullmatch(name)
    )


def _record(number: int, value: Any) -> Record:
    if isinstance(value, dict):
        return Record(number, value)
    if isinstance(value, str):
        return Record(number, {"text": value})
    if _is_pair(value):
        return Record(number, {**value[1], "text": value[0]})
    with at(number):
        raise InputError('{value} is no record. Write each as an object with a "text" field.', value=shown(value))


def recognises(text: str) -> bool:
    return bool(_OPENING.match(text)) or any(_OBJECT_LINE.match(line) for line in head(text, 5))


def read(text: str, reader: CorpusReader, lines_before: int) -> None:
    reader.limits.check_values(sum(map(text.count, ",:[{")))
    values = list(islice(_values(text, lines_before), reader.limits.records + 1))
    if len(values) == 1 and not lines_before and (items := _items(values[0][1])) is not None:
        reader.part.unit, values = "record", list(enumerate(items, 1))
    elif len({number for number, _ in values}) < len(values):
        reader.part.unit = "record"
    reader.limits.check_records(len(values))
    reader.formats[-1] = read_records(records_in(values, reader), reader)


def read_parquet(data: bytes, reader: CorpusReader) -> None:
    """With the label names that `datasets` stores in it."""
    with opened_parquet(data) as file:
        rows = [row for batch in file.iter_batches(1000, use_threads=False) for row in batch.to_pylist()]
        stored = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
        features = dict(stored.get("info", {}).get("features", {}))
    read_rows(rows, features, reader)


def read_rows(rows: list[dict[str, Any]], features: dict[str, Any], reader: CorpusReader) -> None:
    reader.part.unit = "row"
    read_records(records_in(list(enumerate(rows, 1)), reader), reader, features)


def _values(text: str, lines_before: int) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line, so that one document and one a line are read alike."""
    line, start, end = lines_before + 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        with at(line):
            value, end = _value(text, start, lines_before)
        yield line, value


def _value(text: str, start: int, lines_before: int) -> tuple[Any, int]:
    """The value that begins at `start`, and its end."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise _syntax_error(error, start, lines_before) from error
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


def _syntax_error(error: json.JSONDecodeError, start: int, lines_before: int) -> InputError:
    rest = error.doc[error.pos :].strip()
    if not rest or (error.msg.startswith("Unterminated") and "\n" not in rest):
        last = lines_before + error.doc.rstrip().count("\n") + 1
        return InputError("the JSON stops before its end: it is cut short. Export or fetch it again.").at(last)
    # In JSON Lines, a record that lacks its last brace only shows at the start of the next.
    is_unclosed = error.colno == 1 and rest.startswith("{") and "\n" not in error.doc[start : error.pos].strip()
    return InputError(
        "the JSON is broken at {text} ({cause}). Correct it. {advice}",
        text=shown(rest[:20]),
        cause=error.msg.removesuffix(" at"),
        advice=AS_TEXT,
    ).at(0 if is_unclosed else lines_before + error.lineno)


def _items(value: Any) -> list[Any] | None:
    """The items of a list, or the rows of a table as pandas and `datasets` write one."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    columns = list(value.values())
    if columns and all(isinstance(column, dict) and column and next(iter(column)).isdecimal() for column in columns):
        keys = dict.fromkeys(key for column in columns[:100] for key in column)
        if all(column.keys() == keys.keys() for column in columns):
            return [{name: column[key] for name, column in value.items()} for key in keys]
    elif columns and all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        has_sentences = "tokens" not in value and any(is_prose(value.get(name, ())) for name in TEXT_NAMES)
        if has_sentences or any(isinstance(tokens, list) for tokens in value.get("tokens", ())):
            return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return None
