"""Excel workbooks (xlsx)."""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, time
from itertools import compress
from typing import Any
from xml.parsers import expat

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora import token_rows
from kattn_core.corpora.notes import FilePart, listed, refusing, shown
from kattn_core.corpora.options import MAX_SHEET_CELLS, TEXT_COLUMN
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.records import read_records
from kattn_core.corpora.tables import TableRow, as_records, named_header

_MOST_COLUMNS = 16_384
_FIXED_DIGITS = re.compile(r"0[0 -]*0")  # as postal codes and telephone numbers are formatted


class TypedCell(str):
    """A number or a date as text, which knows how to be one again in another workbook."""

    value: Any
    number_format: str

    @staticmethod
    def of(value: Any, number_format: str) -> "TypedCell":
        text, pattern = str(value), re.sub(r'[\\"]', "", number_format)
        if isinstance(value, datetime) and value.time() == time():
            text = str(value.date())
        elif text.isdecimal() and _FIXED_DIGITS.fullmatch(pattern) and len(text) <= pattern.count("0"):
            text = pattern.replace("0", "{}").format(*text.zfill(pattern.count("0")))
        cell = TypedCell(text)
        cell.value, cell.number_format = value, number_format
        return cell


@dataclass(frozen=True)
class _Sheet:
    """Its hidden rows are empty, so that the others keep their index. Only what held anything is listed as hidden."""

    rows: list[TableRow]
    hidden_rows: list[int]
    hidden_columns: list[str]


def read(data: bytes, reader: CorpusReader) -> None:
    sheets = []
    for rows in sheet_rows(data, reader):
        first = len(reader.sentences)
        if (text := token_rows.tidied(token_rows.as_lines(row.cells for row in rows), reader)) is None:
            read_records(list(as_records(rows, reader)), reader)
        else:
            token_rows.FORMATS[token_rows.format_of(text) or "conll"][1](text, reader)
        sheets.append((reader.part.sheet, reader.sentences[first:]))
    for name, sentences in sheets if len(sheets) > 1 else ():
        for given in filter(None, (sentence.given for sentence in sentences)):
            given.columns.setdefault("sheet", name)


def sheet_rows(data: bytes, reader: CorpusReader) -> Iterator[list[TableRow]]:
    """Of each sheet to be read, once `reader` has begun it."""
    with refusing(Message("it is no sound xlsx workbook ({cause}). Save it again.")):
        sheets, hidden = _sheets(data, reader)
    filled = {name: [row for row in sheet.rows if row.filled] for name, sheet in sheets.items()}
    headed = [name for name, rows in filled.items() if named_header(rows, reader) is not None]
    if not headed and len(sheets) > 1 and not reader.header_names:
        raise InputError(
            "none of the sheets {names} has a column named text. Set {option}.",
            names=listed(sheets),
            option=TEXT_COLUMN,
        )
    if unread := [name for name in sheets if headed and name not in headed] + hidden:
        reader.note(Message("Sheets not read, being hidden or without a text column: {names}.", names=listed(unread)))
    for name in headed or sheets:
        reader.begin(FilePart(reader.part.file, name, "row"))
        if columns := listed(sheets[name].hidden_columns):
            reader.note(
                Message("Left out the hidden columns of sheet {name}: {columns}.", name=shown(name), columns=columns)
            )
        for number in sheets[name].hidden_rows:
            reader.skip(Message("Left out {count:,} hidden row{count:/s} ({place})."), number)
        yield sheets[name].rows


def _sheets(data: bytes, reader: CorpusReader) -> tuple[dict[str, _Sheet], list[str]]:
    """The visible sheets that show anything, and the names of the hidden ones."""
    from openpyxl import load_workbook

    limits = replace(reader.limits, values=min(reader.limits.values, MAX_SHEET_CELLS))
    sheets, hidden, cells_before, rows_before, characters = {}, [], 0, 0, 0
    with warnings.catch_warnings(action="ignore"):  # about styles, which aren't read
        for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                hidden.append(sheet.title)
                continue
            sheet.reset_dimensions()  # some programs declare too few rows
            table, width = [], 1
            for cells in sheet.iter_rows():
                table.append(["" if cell.value is None else _text_of(cell) for cell in cells])
                width, characters = max(width, len(cells)), characters + sum(map(len, table[-1]))
                limits.check_records(rows_before + len(table))
                limits.check_values(cells_before + width * len(table))
                limits.check_bytes(characters)  # one string may fill many cells
            cells_before, rows_before = cells_before + width * len(table), rows_before + len(table)
            visible = _visible([cells + [""] * (width - len(cells)) for cells in table], *_hidden_in(sheet))
            if any(row.filled for row in visible.rows):
                sheets[sheet.title] = visible
            elif any(map(any, table)):
                hidden.append(sheet.title)
    return sheets, hidden


def _text_of(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    return unescape(cell.value) if isinstance(cell.value, str) else TypedCell.of(cell.value, cell.number_format)


def _hidden_in(sheet: Any) -> tuple[set[int], bytearray]:
    """The numbers of its hidden rows, and whether each column shows. openpyxl tells only of a sheet loaded whole."""
    rows, shows, number = set(), bytearray([True] * _MOST_COLUMNS), 0

    def on_element(name: str, given: dict[str, str]) -> None:
        nonlocal number
        kind = name.rpartition(":")[2]
        if kind not in ("row", "col"):
            return
        is_hidden = given.get("hidden") in ("1", "true") or not float(given.get("ht") or given.get("width") or 1)
        if kind == "row":
            number = int(float(given.get("r", number + 1)))
            if is_hidden:
                rows.add(number)
        elif is_hidden:
            hidden = slice(int(given["min"]) - 1, int(given["max"]))
            shows[hidden] = bytes(len(shows[hidden]))

    parser = expat.ParserCreate()
    parser.StartElementHandler = on_element
    with sheet._get_source() as source:
        parser.ParseFile(source)
    return rows, shows


def _visible(table: list[list[str]], hidden_rows: set[int], shows: bytearray) -> _Sheet:
    from openpyxl.utils import get_column_letter

    numbered = list(enumerate(table, 1))
    columns = enumerate(zip(*table, strict=True))
    return _Sheet(
        [TableRow(number, [] if number in hidden_rows else list(compress(cells, shows))) for number, cells in numbered],
        [number for number, cells in numbered if number in hidden_rows and any(cells)],
        [get_column_letter(index + 1) for index, cells in columns if not shows[index] and any(cells)],
    )
