"""Records with named fields, whether from JSON, Parquet, a table or the hub: telling their format, and reading it."""

import ast
import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from warnings import catch_warnings

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora import annotation_tools, token_records
from kattn_core.corpora.fields import (
    ID_NAMES,
    OTHER_LAYER,
    SPAN_NAMES,
    TAG_NAMES,
    TEXT_NAMES,
    TOKEN_NAMES,
    Record,
    field_names,
    named,
    plain_name,
    text_field,
    text_of,
)
from kattn_core.corpora.inline import Passage, add_passages
from kattn_core.corpora.notes import UNREAD_COLUMNS, at, listed, shown
from kattn_core.corpora.offsets import OWN_NAMES_FIELD, UNIT_FIELD, Annotated, add_annotated, is_span, marks_of, unit_of
from kattn_core.corpora.options import check_length
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.tags import are_entity_tags, tag_name
from kattn_core.corpora.token_records import Names, list_fields, tag_field, texts_of, token_field
from kattn_core.text.bio import parse_tag
from kattn_core.text.sentence import Sentence

ClassNames = Mapping[str, Sequence[str]]
FORMATS = ("label-studio", "nikl", "gliner", "datasets-dp", "datasets", "doccano", "json")
_LABEL_NAMES = (*TOKEN_NAMES, *TAG_NAMES, *SPAN_NAMES)
# A bracket alone makes no list: a label may be [광고], and a title open with [(주)한빛].
_LIST_OF_SPANS = re.compile(r"""\[\s*(?:[\[({]\s*(?:["']|-?\d+[\s,.])|\]$)""")
_LIST = re.compile(rf"""{_LIST_OF_SPANS.pattern}|\[\s*(?:["']|-?\d+[\s,.\]])""")
_GUESSES = re.compile("(?i)pred|suggest")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


def read_records(records: Sequence[Record], reader: CorpusReader, features: Mapping[str, Any] | None = None) -> str:
    """Read the records, and return their format. `features` is a `datasets` schema, which may name numbered tags."""
    if not records:
        return "json"
    places = enumerate(records, reader.part.rows)
    rows = {record.number: place if record.row is None else record.row for place, record in places}
    columns = {rows[record.number]: record.fields for record in records}  # as given, before any cell is parsed
    class_names = {name: names for name, feature in (features or {}).items() if (names := _class_names(feature))}
    chosen, first = reader.options.format if features is None else None, len(reader.sentences)
    if reader.takes_all and not _has_sound_labels(records, chosen, class_names, reader):
        records, chosen = _texts_alone(records, reader), None
    else:
        records = _parsed(records, class_names, reader)
    reader.begin_rows(rows.__getitem__)
    format = chosen if chosen in FORMATS else _format_of(records)
    read = _READERS[format](records, reader)
    if format == "label-studio":
        columns = {row: fields["data"] for row, fields in columns.items()}
    _keep_other_columns(reader.sentences[first:], columns, class_names, read, reader)
    reader.part.rows += len(records)
    return format


def _parsed(records: Sequence[Record], class_names: ClassNames, reader: CorpusReader) -> list[Record]:
    """Copies, with tags in place of their numbers, and lists in place of the cells that spell them."""
    _check_readable(records, reader)
    records = [Record(record.number, dict(record.fields)) for record in records]
    for name, names in class_names.items():
        _name_tags(records, name, names, reader)
    for name in field_names(records[:200]):
        _parse_lists(records, name, reader)
    return records


def _has_sound_labels(
    records: Sequence[Record], chosen: str | None, class_names: ClassNames, reader: CorpusReader
) -> bool:
    """By a trial, which leaves nothing in `reader`. Tagging needs no label, so none may stop it."""
    trial = CorpusReader(reader.name, reader.options, reader.limits, takes_all=True)
    trial.formats += reader.formats
    try:
        parsed = _parsed(records, class_names, trial)
        if (format := chosen if chosen in FORMATS else _format_of(parsed)) != "json":
            _READERS[format](parsed, trial)
    except InputError:
        return False
    return True


def _texts_alone(records: Sequence[Record], reader: CorpusReader) -> list[Record]:
    """Copies in which only the tokens are a list, so that nothing is taken for labels."""
    if annotation_tools.is_task(records[0].fields):
        return [Record(record.number, {**record.fields, "annotations": [], "completions": []}) for record in records]
    tokens = token_field(records) or named(field_names(records), TOKEN_NAMES)
    texts = [
        Record(r.number, {n: None if n != tokens and isinstance(v, list | dict) else v for n, v in r.fields.items()})
        for r in records
    ]
    if tokens:
        _parse_lists(texts, tokens, reader)
    return texts


def _check_readable(records: Sequence[Record], reader: CorpusReader) -> None:
    """Refuse the fields in which known formats keep entities in a way that can't be read."""
    for record in records if reader.options.format != "json" else ():
        keywords, groups = record.fields.get("taglist"), record.fields.get("spans")
        if isinstance(keywords, list) and any(isinstance(item, dict) and not is_span(item) for item in keywords):
            raise InputError(
                "{name} holds entities with no offsets, such as {value}. Give each a start, an end and the name of its "
                "type, not a number, or remove {name}.",
                name=shown("taglist"),
                value=shown(keywords[0]),
            ).at(record.number)
        if isinstance(groups, dict) and any(groups.values()) and "ents" not in record.fields:
            with at(record.number):
                raise InputError("'spans' holds spaCy's span groups. Give the entities of one group as 'ents'.")


def _keep_other_columns(
    sentences: Sequence[Sentence],
    columns: Mapping[Any, dict[str, Any]],
    class_names: ClassNames,
    read: Names,
    reader: CorpusReader,
) -> None:
    """Each sentence keeps what else its record holds, and a note lists it."""
    unread: dict[str, None] = {}
    for given in filter(None, (sentence.given for sentence in sentences)):
        fields = columns[given.row]
        given.columns.update({name: value for name, value in fields.items() if name not in read})
        given.class_names.update(class_names)
        unread |= {name: None for name, value in given.columns.items() if value != given.text}
    unread.pop(named(unread, ID_NAMES) or "", None)
    if unread:
        reader.note(Message(UNREAD_COLUMNS.template, names=listed(unread)))


def _format_of(records: Sequence[Record]) -> str:
    names, tokens = records[0].fields.keys(), token_field(records)
    if annotation_tools.is_task(records[0].fields):
        return "label-studio"
    if tokens == "tokenized_text" and "ner" in field_names(records) and not tag_field(records, tokens):
        return "gliner"
    if tokens and {"head", "deprel"} <= names:
        return "datasets-dp"
    tags, spans = tag_field(records, tokens), _span_field(records)
    if (tags and (tokens or not spans)) or (tokens and not texts_of(records[0]) and not spans):
        return "datasets"
    if "form" in names:
        return "nikl"
    return "doccano" if spans else "json"


def _class_names(feature: Any) -> list[str]:
    """The names of a `ClassLabel`, or of a list of them."""
    if isinstance(feature, list) and feature:
        return _class_names(feature[0])
    if not isinstance(feature, dict):
        return []
    names = feature.get("names")
    return list(map(str, names)) if isinstance(names, list) else _class_names(feature.get("feature"))


def _name_tags(records: Sequence[Record], name: str, names: Sequence[str], reader: CorpusReader) -> None:
    # Names such as LABEL_0 say nothing, and leave the numbers to the user's label order.
    for record in records if any(map(parse_tag, names)) or name == "deprel" else ():
        if isinstance(numbers := record.fields.get(name), list):
            with at(record.number):
                record.fields[name] = [tag_name(n, reader, names) if type(n) is int else n for n in numbers]


def _parse_lists(records: Sequence[Record], name: str, reader: CorpusReader) -> None:
    """Labels inside a string: a list as JSON or Python writes it, or tags with spaces between."""
    cells = [cell for record in records[:200] if isinstance(cell := record.fields.get(name), str) and cell.strip()]
    is_list = _LIST if plain_name(name) in _LABEL_NAMES else _LIST_OF_SPANS
    words = [word for cell in cells for word in cell[:1000].split()]
    parse: Callable[[str], Any]
    if cells and all(map(is_list.match, cells)):
        parse = _list
    elif len(words) > len(cells) and sum(bool(parse_tag(word)) for word in words) >= 0.8 * len(words):
        parse = str.split if are_entity_tags(words) or "O" in words else str
    else:
        return
    for record in records:
        if isinstance(cell := record.fields.get(name), str):
            with at(record.number):
                check_length(cell)
                record.fields[name] = parse(cell)
            reader.count_values(len(cell) // 3)


def _list(cell: str) -> Any:
    if not cell.strip():
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    if not re.search(r"\0\s+\0", _QUOTED.sub("\0", cell)):  # Python would join the strings of NumPy's ['a' 'b']
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), catch_warnings(action="ignore"):
            return ast.literal_eval(cell)
    raise InputError("{value} is no list that can be read. Export the data as JSON or Parquet.", value=shown(cell))


def _span_field(records: Sequence[Record]) -> str | None:
    candidates = list_fields(records, lambda items: is_span(items[0]))
    candidates = [name for name in candidates if not OTHER_LAYER.fullmatch(plain_name(name))]
    # Under a name for text, spans are where its sentences start and end.
    candidates = [name for name in candidates if not _GUESSES.search(name) and plain_name(name) not in TEXT_NAMES]
    # A broken first span must not make labelled data pass for unlabelled.
    broken = list_fields(records, lambda items: isinstance(items[0], list | tuple | dict))
    empty = [name for name in field_names(records[:200]) if plain_name(name) in SPAN_NAMES]
    empty = [name for name in empty if any(record.fields.get(name) == [] for record in records)]
    empty = [name for name in empty if not any(record.fields.get(name) for record in records)]
    is_manual = str(records[0].fields.get("_view_id")).endswith("_manual")
    by_name = named(candidates, SPAN_NAMES) or next(iter(candidates), None) or named(broken, SPAN_NAMES)
    return by_name or named(empty, SPAN_NAMES) or ("spans" if is_manual else None)


def _read_spans(records: Sequence[Record], reader: CorpusReader) -> Names:
    spans_name = _span_field(records)
    if spans_name is None:
        raise InputError('no field holds spans. Write them as "label": [[start, end, type]].')
    if plain_name(spans_name) not in SPAN_NAMES:
        reader.note(Message("Took the entities from {name}.", name=shown(spans_name)))
    tokens = token_field(records)
    unit, is_stated = unit_of(records, reader)
    if tokens and not is_stated and _may_count_tokens(records, spans_name, tokens):
        raise InputError(
            "the spans in {name} may count tokens or characters. For tokens, name the fields tokenized_text and ner, "
            'and give each span\'s first and last. For characters, give a text and "offsets": "code points".',
            name=shown(spans_name),
        )
    text_name = text_field(records, reader)
    annotated = []
    for record, items in annotation_tools.reviewed(records, text_name, spans_name, reader):
        text = text_of(record, text_name)
        marks = None if items is None else marks_of(items, text, record.number)
        names = record.fields.get(OWN_NAMES_FIELD)
        names = names if isinstance(names, list) else None
        annotated.append(Annotated(record.number, text, marks, record.id, names))
    add_annotated(annotated, reader, unit, is_stated)
    written_by_kattn = ["confidence", UNIT_FIELD, OWN_NAMES_FIELD]
    return [text_name, spans_name, *written_by_kattn, *annotation_tools.review_fields(records).values()]


def _may_count_tokens(records: Sequence[Record], spans: str, tokens: str) -> bool:
    if not texts_of(records[0]):
        return True
    fitting = []
    for record in records:
        count = len(items) if isinstance(items := record.fields.get(tokens), list) else 0
        text = next(iter(texts_of(record)), "")
        marks = marks_of(record.fields.get(spans) or [], text, record.number)
        fitting += [not mark.quotes and mark.end <= count < len(text) for mark in marks]
    return bool(fitting) and all(fitting)


def _read_texts(records: Sequence[Record], reader: CorpusReader) -> Names:
    name = text_field(records, reader)
    add_passages([Passage(record.number, text_of(record, name), record.id) for record in records], reader)
    return [name]


_READERS: dict[str, Callable[[Sequence[Record], CorpusReader], Names]] = {
    "label-studio": annotation_tools.read_tasks,
    "nikl": lambda records, reader: (_read_spans if _span_field(records) else _read_texts)(records, reader),
    "gliner": token_records.read_gliner,
    "datasets-dp": token_records.read_trees,
    "datasets": token_records.read_tagged,
    "doccano": _read_spans,
    "json": _read_texts,
}
