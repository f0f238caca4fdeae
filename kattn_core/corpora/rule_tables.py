"""Rules in files: the tables that people make and download, and what an exported model carries."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from kattn_core.base.messages import InputError, Message
from kattn_core.base.request import Request, option
from kattn_core.base.result import about_model, from_stored
from kattn_core.corpora import tables, workbooks
from kattn_core.corpora.archives import File
from kattn_core.corpora.fields import Record, named
from kattn_core.corpora.files import on_disk
from kattn_core.corpora.formats import refuse_other_files
from kattn_core.corpora.lines import decoded
from kattn_core.corpora.notes import FilePart, printable, shown
from kattn_core.corpora.options import DEFAULTS, ON_DISK, Limits
from kattn_core.corpora.reader import CorpusReader
from kattn_core.store.storage import read_json, user_path, write_json
from kattn_core.text.mending import NO_NAME, Rule, Rules
from kattn_core.text.unicode import as_read

RULES_FILE, _VERSION = "kattn-rules.json", 1
APPLIED = Message("Applied {count:,} rule{count:/s} from {name}.", count=0, name="")
_TYPE_NAMES = ("type", "entitytype", "label", "tag", "category", "유형", "개체명유형", "종류", "분류", "태그", "구분")
_KIND_NAMES = {
    "text": ("text", "name", "entity", "term", "word", "이름", "개체명", "명칭", "단어", "용어", "텍스트"),
    "shape": ("shape",),
    "regex": ("regex", "정규식"),
}
# kattn's own tables put an apostrophe before a formula, and before figures: Excel would save a list's 1. as 1.
_FIGURES = r"\d[\d\s.,:/%-]*\Z"
_APOSTROPHE = re.compile(rf"^'(?=[=+@＝＋－＠-]|{_FIGURES})")


@dataclass(frozen=True, kw_only=True)
class WithRules(Request):
    rules: str | None = option(
        None,
        Message(
            "A CSV or Excel table with the column type, and in each row a text, a shape or a regex. The type O means "
            "never a name."
        ),
        convert=str,
    )


def read_rules(path: str | None) -> Rules:
    if path is None:
        return Rules()
    file = user_path(path)
    return rules_in([on_disk(file.name, file, CorpusReader(file.name, DEFAULTS))])


def rules_in(files: Sequence[File], limits: Limits = ON_DISK) -> Rules:
    """Those of each table in turn."""
    rules, notes = [], []
    for file in files:
        reader = CorpusReader(file.name, DEFAULTS, limits)
        reader.header_names = _TYPE_NAMES
        reader.begin(FilePart(printable(file.name)))
        with reader.placing_errors():
            listed = [rule for records in _tables(file.load(), reader) for rule in _rules_of(records)]
            if not listed:
                raise InputError("it holds no rule. Check that it is the right file.")
        rules += listed
        notes.append(Message(APPLIED.template, count=len(listed), name=reader.name))
        notes += [about_model(reader.name, note) for note in reader.notes.covering([reader.place()], None)]
    return Rules(rules, notes)


def _tables(data: bytes, reader: CorpusReader) -> Iterator[list[Record]]:
    refuse_other_files(data)
    if data.startswith(b"PK\x03\x04"):
        for rows in workbooks.sheet_rows(data, reader):
            yield list(tables.as_records(rows, reader))
    elif (text := decoded(data, reader)).strip():
        yield list(tables.as_records(list(tables.rows_of(lambda: [text], reader)), reader))


def _rules_of(records: Sequence[Record]) -> Iterator[Rule]:
    if not records:
        return
    type_column = named(records[0].fields, _TYPE_NAMES)
    columns = {kind: column for kind, names in _KIND_NAMES.items() if (column := named(records[0].fields, names))}
    if not type_column or not columns:
        raise InputError(
            "rules need a column named type, and one named text, shape or regex. Put those names in a row above them."
        )
    for record in records:
        cells = {kind: cell for kind, column in columns.items() if (cell := _cell(record, column))}
        label = _cell(record, type_column)
        if len(cells) != 1 or not label or not label.isprintable():
            raise InputError(
                "{row} is no rule. Give a type, or O for never a name, and exactly one of a text, a shape and a regex.",
                row=shown(list(record.fields.values())),
            ).at(record.number)
        yield Rule(*cells.popitem(), NO_NAME if label.upper() == NO_NAME else label)


def _cell(record: Record, column: str) -> str:
    return _APOSTROPHE.sub("", as_read(record.fields[column]).text.strip())


def as_rows(rules: Sequence[Rule]) -> list[dict[str, str]]:
    """A table that `read_rules` reads back, also after Excel has saved it."""
    empty = dict.fromkeys(_KIND_NAMES, "")
    return [empty | {rule.kind: re.sub(f"^(?={_FIGURES})", "'", rule.pattern), "type": rule.type} for rule in rules]


def save_rules(folder: Path, rules: Rules) -> None:
    write_json(folder / RULES_FILE, {"version": _VERSION, "rules": list(map(asdict, rules.listed))})


def saved_rules(folder: Path) -> Rules:
    """Those that came with the model in `folder`."""
    if not (folder / RULES_FILE).exists():
        return Rules()
    stored = read_json(folder / RULES_FILE, _VERSION)
    try:
        listed = from_stored(stored["rules"], list[Rule])
    except (KeyError, TypeError) as error:
        raise InputError(
            "{file} of {name} is damaged. Restore it from a copy, or remove it.", file=RULES_FILE, name=folder.name
        ) from error
    return Rules(listed, [Message(APPLIED.template, count=len(listed), name=RULES_FILE)])
