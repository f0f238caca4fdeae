"""Records with named fields, whether from JSON, Parquet, a table or the hub: what each tool's layout means."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kattn_core.corpora import annotation_tools, trees
from kattn_core.corpora.fields import (
    ID_NAMES,
    Record,
    field_names,
    id_of,
    named,
    note_unread,
    text_field,
    text_of,
)
from kattn_core.corpora.inline import Entry, add_entries, mark_types, unmark
from kattn_core.corpora.offsets import Annotated, add_annotated, is_span, marks_of
from kattn_core.corpora.options import KLUE_ORDERS
from kattn_core.corpora.reading import Reading, listed, shown
from kattn_core.corpora.tagged import add_tagged, is_character, joined, spaced_as_written, tag_name
from kattn_core.text.bio import parse_tag

TOKEN_NAMES = ("tokens", "words", "wordform", "token", "chars", "characters", "토큰")
TAG_NAMES = ("nertags", "netags", "ner", "nertag", "tags", "labels", "tag", "label", "태그")
SPAN_NAMES = ("label", "labels", "entities", "spans", "annotations", "ner", "ne")


@dataclass(frozen=True)
class Layout:
    recognises: Callable[[Sequence[Record]], bool]
    read: Callable[[Sequence[Record], Reading], None]


def read_records(records: Sequence[Record], reading: Reading, features: Mapping[str, Any] | None = None) -> None:
    """Read in whichever layout fits. `features` is a `datasets` schema, which may name numbered tags."""
    for name, feature in (features or {}).items():
        _name_classes(records, name, feature, reading)
    if records:
        next(layout for layout in LAYOUTS.values() if layout.recognises(records)).read(records, reading)


def _name_classes(records: Sequence[Record], name: str, feature: Any, reading: Reading) -> None:
    inner = (
        feature[0] if isinstance(feature, list) and feature else isinstance(feature, dict) and feature.get("feature")
    )
    names = inner.get("names") if isinstance(inner, dict) else None
    # Names such as LABEL_0 say nothing, and leave the numbers to the user's label order.
    if not isinstance(names, list) or not all(isinstance(tag, str) for tag in names):
        return
    if any(map(parse_tag, names)) or name == "deprel":
        for record in records:
            if isinstance(numbers := record.fields.get(name), list):
                record.fields[name] = [
                    tag_name(record.place, n, reading, names) if type(n) is int else n for n in numbers
                ]


def _list_fields(records: Sequence[Record], holds: Callable[[Any], bool]) -> list[str]:
    """The fields where some record has a list that starts with such an item."""
    found = (n for r in records for n, v in r.fields.items() if isinstance(v, list | tuple) and v and holds(v[0]))
    return list(dict.fromkeys(found))


def _parallel(record: Record, names: Sequence[str], reading: Reading) -> list[list[Any]]:
    """Lists with an item for each token. The first is the tokens."""
    lists = [record.fields.get(name) for name in names]
    for name, items in zip(names, lists, strict=True):
        if not isinstance(items, list):
            raise reading.error(record.place, f"{shown(name)} is {shown(items)}, not a list. Correct the record.")
    columns = [list(items or ()) for items in lists]
    for name, items in zip(names, columns, strict=True):
        if len(items) != len(columns[0]):
            raise reading.error(
                record.place, f"it has {len(columns[0])} tokens but {len(items)} {shown(name)}. Give one for each."
            )
    for token in columns[0]:
        if not isinstance(token, str):
            raise reading.error(record.place, f"the token {shown(token)} is no text. Put it in quotes.")
    return columns


def _written(record: Record) -> list[str]:
    return [text for name in ("sentence", "text") if isinstance(text := record.fields.get(name), str) and text]


def _token_field(records: Sequence[Record]) -> str | None:
    return named(_list_fields(records, lambda item: isinstance(item, str)), (*TOKEN_NAMES, "text", "sentence"))


def _tag_field(records: Sequence[Record], tokens: str) -> str | None:
    lists = [name for name in _list_fields(records, lambda item: isinstance(item, str | int)) if name != tokens]
    tagged = _list_fields(records, lambda item: isinstance(item, str) and bool(parse_tag(item)))
    tagged = [name for name in tagged if name != tokens and "chunk" not in name and name != "lemma"]
    return named(lists, TAG_NAMES) or (tagged[0] if len(tagged) == 1 else None)


def _has_tokens(records: Sequence[Record]) -> bool:
    tokens = _token_field(records)
    return bool(tokens and (_tag_field(records, tokens) or not (_written(records[0]) or _span_field(records))))


def _read_tokens(records: Sequence[Record], reading: Reading) -> None:
    names = field_names(records)
    tokens_name, id_name = _token_field(records), named(names, ID_NAMES)
    if tokens_name is None:
        raise reading.error("", f"none of {listed(names)} is a list of tokens. Name that field 'tokens'.")
    tags_name = _tag_field(records, tokens_name)
    note_unread(records, (tokens_name, tags_name, id_name, "sentence", "text"), reading)
    rows = [_parallel(record, [tokens_name, tags_name or tokens_name], reading) for record in records]
    distinct = {token for tokens, _ in rows for token in tokens}
    by_character = all(map(is_character, distinct))
    has_spaces = by_character or sum(" " in tokens for tokens, _ in rows) * 2 >= len(rows)
    if by_character and not distinct & {" ", ""} and not _written(records[0]):
        reading.note("Every token is one character and none is a space, so they were joined without spaces.")
    order = None if reading.order or not tags_name else _order_of_marks(records, rows, reading)
    known: dict[str | int, str] = {}
    for record, (tokens, tags) in zip(records, rows, strict=True):
        tokens = [token or " " for token in tokens]
        if by_character and " " in tokens:
            text, offsets = joined(tokens, "")
        else:
            text, offsets = spaced_as_written(record.place, tokens, _written(record), has_spaces, reading)
        if tags_name is None:
            reading.add_plain(record.place, text, id_of(record, id_name))
            continue
        for tag in tags:
            if type(tag) not in (str, int) or tag not in known:
                known[tag] = tag_name(record.place, tag, reading, order)
        tags = [known[tag] for tag in tags]
        if (marked := _marked_types(record)) and marked != _types(tags):
            reading.count(record.place, "Followed the tags in {sentence} whose inline marks name other types")
        add_tagged(record.place, text, offsets, tags, id_of(record, id_name), reading)


def _marked_types(record: Record) -> set[str]:
    return {span.type for text in _written(record) for span in unmark(text, mark_types([text])).spans}


def _types(tags: Sequence[str]) -> set[str]:
    return {parsed[1] for parsed in map(parse_tag, set(tags)) if parsed and parsed[1]}


def _order_of_marks(
    records: Sequence[Record], rows: Sequence[list[list[Any]]], reading: Reading
) -> Sequence[str] | None:
    """KLUE exported from the hub keeps its inline marks beside the numbers, and they show the order."""
    sample = [(_marked_types(record), tags) for record, (_, tags) in zip(records[:200], rows, strict=False)]
    numbers = [tag for _, tags in sample for tag in tags]
    if not any(marked for marked, _ in sample) or not all(type(n) is int and 0 <= n <= 12 for n in numbers):
        return None
    fitting = [
        name
        for name, order in KLUE_ORDERS.items()
        if sum(marked == _types([order[n] for n in tags]) for marked, tags in sample) >= 0.95 * len(sample)
    ]
    if len(fitting) != 1:
        return None
    reading.note(f"Read the numbered tags in the order {fitting[0]}, which the inline marks beside them bear out.")
    return KLUE_ORDERS[fitting[0]]


def _has_trees(records: Sequence[Record]) -> bool:
    return {"head", "deprel"} <= records[0].fields.keys() and _token_field(records) is not None


def _read_trees(records: Sequence[Record], reading: Reading) -> None:
    names = [_token_field(records) or "tokens", "head", "deprel"]
    id_name = named(field_names(records), ID_NAMES)
    for record in records:
        rows = zip(*_parallel(record, names, reading), strict=True)
        nodes = [trees.Node(record.place, form, str(head), str(relation or "")) for form, head, relation in rows]
        trees.add_word_tree(record.place, next(iter(_written(record)), ""), nodes, id_of(record, id_name), reading)


def _span_field(records: Sequence[Record]) -> str | None:
    found = _list_fields(records, is_span)
    if found := [name for name in found if name not in (*TOKEN_NAMES, "relations", "input_ids")]:
        lists = _list_fields(records, lambda item: is_span(item) and (isinstance(item, dict) or type(item[2]) is str))
        return named(found, SPAN_NAMES) or next((name for name in found if name in lists), None)
    # A broken first span must not make labelled data pass for unlabelled.
    if broken := named(_list_fields(records, lambda item: isinstance(item, list | dict)), SPAN_NAMES):
        return broken
    empty = [name for name, value in records[0].fields.items() if value == []]
    return named([name for name in empty if not any(record.fields.get(name) for record in records)], SPAN_NAMES)


def _read_spans(records: Sequence[Record], reading: Reading) -> None:
    spans_name, id_name = _span_field(records), named(field_names(records), ID_NAMES)
    if spans_name is None:
        raise reading.error("", 'no field holds spans. Write them as "label": [[start, end, type]].')
    text_name = text_field(records, reading)
    note_unread(records, (text_name, spans_name, id_name), reading)
    annotated = []
    for record in records:
        items = record.fields.get(spans_name)
        marks = None if items is None else marks_of(record.place, items, reading)
        annotated.append(Annotated(record.place, text_of(record, text_name, reading), marks, id_of(record, id_name)))
    add_annotated(annotated, reading)


def _read_texts(records: Sequence[Record], reading: Reading) -> None:
    text_name, id_name = text_field(records, reading), named(field_names(records), ID_NAMES)
    note_unread(records, (text_name, id_name), reading)
    add_entries([Entry(r.place, text_of(r, text_name, reading), id_of(r, id_name)) for r in records], reading)


# The first that recognises the records reads them.
LAYOUTS = {
    "label-studio": Layout(annotation_tools.is_label_studio, annotation_tools.read_label_studio),
    "nikl": Layout(annotation_tools.is_nikl, annotation_tools.read_nikl),
    "datasets-dp": Layout(_has_trees, _read_trees),
    "datasets": Layout(_has_tokens, _read_tokens),
    "doccano": Layout(lambda records: _span_field(records) is not None, _read_spans),
    "json": Layout(lambda records: True, _read_texts),
}
