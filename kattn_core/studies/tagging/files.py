"""Tagged chunks to the bytes of a file, a chunk at a time where the form allows."""

import codecs
import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora.fields import ID_NAMES, named
from kattn_core.corpora.inline import KNOWN_MARK
from kattn_core.corpora.notes import shown
from kattn_core.corpora.offsets import OWN_NAMES_FIELD, UNIT_FIELD, may_be_counted_otherwise
from kattn_core.corpora.workbooks import TypedCell
from kattn_core.corpora.writers import json_line, write_sentences
from kattn_core.figures.tables import apostrophe_note, never_a_formula
from kattn_core.store.storage import scratch_folder
from kattn_core.studies.tagging.texts import Chunks, CutText, sentences_of

_NAME_COLUMNS = ("name", "type", "start", "end")
_TEXT_COLUMNS = ("text", "label", OWN_NAMES_FIELD, UNIT_FIELD)
_SIGNED_NUMBER = re.compile(r"-\d+(?:\.\d+)?")
_SHEET_ROWS = 1_048_576
_CELL_CHARACTERS = 32_767
_CELL_DIGITS = 15
_FIRST_YEAR = 1900
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


@dataclass(frozen=True)
class RowShape:
    """What all the rows of one output have, though their sources differ. `columns` are the sources' other ones."""

    columns: tuple[str, ...] = ()
    has_ids: bool = False
    has_files: bool = False
    quotes_names: bool = False
    has_rules: bool = False

    def widened_for(self, texts: Sequence[CutText]) -> "RowShape":
        given = [text.given for text in texts]
        needs_quotes = (may_be_counted_otherwise(each.text) or KNOWN_MARK.search(each.text) for each in given)
        return RowShape(
            columns=tuple(dict.fromkeys(chain(self.columns, *(each.columns for each in given)))),
            has_ids=self.has_ids or any(text.id for text in texts),
            has_files=self.has_files or any(each.file for each in given),
            quotes_names=self.quotes_names or any(needs_quotes),
        )

    @cached_property
    def kept(self) -> tuple[str, ...]:
        return ("id", *self.columns) if self.has_ids and not named(self.columns, ID_NAMES) else self.columns

    @property
    def _places(self) -> tuple[str, ...]:
        return ("file", "row") if self.has_files else ("row",)

    @property
    def _figures(self) -> tuple[str, ...]:
        """What is said of each name, besides its place and type."""
        return ("confidence", "given_by") if self.has_rules else ("confidence",)

    @property
    def name_header(self) -> list[str]:
        return [*self._renamed(_NAME_COLUMNS), *self._places, *_NAME_COLUMNS, *self._figures]

    def name_rows(self, text: CutText) -> Iterator[list[Any]]:
        source = self._source(text)
        for name in text.names():
            yield [*source, name.text, name.type, name.start, name.end, *(getattr(name, key) for key in self._figures)]

    def record(self, text: CutText) -> dict[str, Any]:
        """As doccano imports it. Every record has the same keys, since doccano fills a missing one with NaN."""
        names = list(text.names())
        record: dict[str, Any] = {"id": text.id} if self.has_ids else {}
        record |= zip([*self._renamed(_TEXT_COLUMNS), *self._places], self._source(text), strict=True)
        record["text"] = text.given.text
        record["label"] = [[name.start, name.end, name.type] for name in names]
        record |= {key: [getattr(name, key) for name in names] for key in self._figures}
        if self.quotes_names:
            record[OWN_NAMES_FIELD] = [text.given.text[name.start : name.end] for name in names]
        return record

    def _renamed(self, ours: tuple[str, ...]) -> list[str]:
        """A source's column that is named like one of `ours` gives way, as source_name."""
        names: list[str] = []
        ours = (*ours, *self._places, *self._figures)
        for name in self.kept:
            if name in ours:
                while name in (*ours, *self.kept, *names):
                    name = f"source_{name}"
            names.append(name)
        return names

    def _source(self, text: CutText) -> list[Any]:
        columns = {"id": text.id or None, **text.given.columns}
        place = {"file": text.given.file, "row": text.given.row}
        return [*map(columns.get, self.kept), *map(place.get, self._places)]


def written(chunks: Chunks, form: str, shape: RowShape, notes: list[Message], is_piped: bool) -> Iterator[bytes]:
    """Once all is written, `notes` has gained a word on any value that had to change."""
    if form == "xlsx":
        return _workbook(chunks, shape)
    if form in ("csv", "tsv"):
        mark = [] if is_piped else [codecs.BOM_UTF8]  # Excel needs it to keep Hangul, and other programs trip on it
        return chain(mark, map(str.encode, _table(chunks, shape, "," if form == "csv" else "\t", notes)))
    return map(str.encode, _records(chunks, form, shape) if form in ("jsonl", "json") else _labelled(chunks, form))


def _labelled(chunks: Chunks, form: str) -> Iterator[str]:
    """Inline marks are written last and whole, since the file's first line depends on all the others."""
    for texts in [list(chain.from_iterable(chunks))] if form == "inline" else chunks:
        yield write_sentences(sentences_of(texts), form)


def _records(chunks: Chunks, form: str, shape: RowShape) -> Iterator[str]:
    lines = ([json_line(_as_json(shape.record(text))) for text in texts] for texts in chunks)
    if form == "jsonl":
        yield from ("\n".join(chunk) + "\n" for chunk in lines)
        return
    yield "["
    yield from (("," if number else "") + "\n" + ",\n".join(chunk) for number, chunk in enumerate(lines))
    yield "\n]\n"


def _table(chunks: Chunks, shape: RowShape, delimiter: str, notes: list[Message]) -> Iterator[str]:
    guarded: Counter[str] = Counter()  # by column
    header = shape.name_header
    by_chunk = ([row for text in texts for row in shape.name_rows(text)] for texts in chunks)
    for rows in chain([[header]], by_chunk):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter)
        for row in rows:
            plain = [_as_cell(value) for value in row]
            safe = [_csv_cell(value) for value in plain]
            guarded.update(name for name, before, after in zip(header, plain, safe, strict=True) if before != after)
            writer.writerow(safe)
        yield text.getvalue()
    if guarded:
        notes += [apostrophe_note(guarded), Message("An Excel or JSON Lines file keeps every value as it is.")]


def _workbook(chunks: Chunks, shape: RowShape) -> Iterator[bytes]:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    rows = (row for texts in chunks for text in texts for row in shape.name_rows(text))
    with scratch_folder() as scratch:
        following = list(islice(rows, 1))
        while following or not book.worksheets:  # a full sheet is continued on another
            with closing(_new_sheet(book, Path(scratch))) as sheet:
                for row in chain([shape.name_header], following, islice(rows, _SHEET_ROWS - 2)):
                    sheet.append([_sheet_cell(sheet, value) for value in row])
            following = list(islice(rows, 1))
        book.save(path := Path(scratch, "names.xlsx"))
        with path.open("rb") as file:
            yield from iter(partial(file.read, 2**20), b"")


def _new_sheet(book: Any, scratch: Path) -> Any:
    """openpyxl would keep its rows in the system's temporary folder, and has no setting for another."""
    from openpyxl.worksheet._writer import WorksheetWriter

    sheet = book.create_sheet("names")
    sheet.freeze_panes = "A2"
    sheet._writer = WorksheetWriter(sheet, str(scratch / sheet.title))
    sheet._writer.cleanup = lambda: None  # the whole folder goes
    sheet._writer.write_top()
    return sheet


def _as_json(value: Any) -> Any:
    """A source's value in JSON's types: a date, or anything else that JSON lacks, as its text."""
    if isinstance(value, dict):
        return {str(key): _as_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(part) for part in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str | int | None) else str(value)


def _as_cell(value: Any) -> Any:
    plain = _as_json(value)
    return json.dumps(plain, ensure_ascii=False) if isinstance(plain, dict | list) else plain


def _csv_cell(value: Any) -> Any:
    return value if isinstance(value, str) and _SIGNED_NUMBER.fullmatch(value) else never_a_formula(value)


def _sheet_cell(sheet: Any, value: Any) -> Any:
    """Numbers and dates keep their type. Text stays text, even if it opens like a formula, and so does a number that
    Excel would round.
    """
    from openpyxl.cell import WriteOnlyCell

    if isinstance(value, TypedCell):
        cell = WriteOnlyCell(sheet, value.value)
        cell.number_format = value.number_format
        return cell
    if isinstance(value, date) and value.year >= _FIRST_YEAR and not getattr(value, "tzinfo", None):
        return value
    value = _as_cell(value)
    if not isinstance(value, str) and not (isinstance(value, int) and abs(value) >= 10**_CELL_DIGITS):
        return value
    text = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    if len(text) > _CELL_CHARACTERS:
        raise InputError("{value} is too long for a cell of Excel. Write a .csv file.", value=shown(value))
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell
