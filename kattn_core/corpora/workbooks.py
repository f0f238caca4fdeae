"""Excel workbooks (xlsx)."""

import io
import warnings
from dataclasses import replace

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message
from kattn_core.corpora import token_rows
from kattn_core.corpora.limits import MAX_SHEET_CELLS
from kattn_core.corpora.notes import FilePart, listed, refusing
from kattn_core.corpora.options import TEXT_COLUMN
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.records import read_records
from kattn_core.corpora.tables import TableRow, as_records, named_header


def read(data: bytes, reader: CorpusReader) -> None:
    with refusing(Message("it is no sound xlsx workbook ({cause}). Save it again.")):
        sheets, hidden = _sheets(data, reader)
    headed = [name for name, rows in sheets.items() if named_header([r for r in rows if r.filled], reader) is not None]
    if not headed and len(sheets) > 1:
        raise InputError(
            "none of the sheets {names} has a column named text. Set {option}.",
            names=listed(sheets),
            option=TEXT_COLUMN,
        )
    if unread := [name for name in sheets if headed and name not in headed] + hidden:
        reader.note(Message("Sheets not read, being hidden or without a text column: {names}.", names=listed(unread)))
    for name in headed or sheets:
        reader.begin(FilePart(reader.part.file, name, "row"))
        first = len(reader.sentences)
        text = token_rows.tidied(token_rows.as_lines(row.cells for row in sheets[name]), reader)
        if text is None:
            read_records(as_records(sheets[name], reader), reader)
        else:
            token_rows.FORMATS[token_rows.format_of(text) or "conll"][1](text, reader)
        for sentence in reader.sentences[first:] if len(headed) > 1 else ():
            if sentence.given:
                sentence.given.columns.setdefault("sheet", name)


def _sheets(data: bytes, reader: CorpusReader) -> tuple[dict[str, list[TableRow]], list[str]]:
    """The visible sheets that hold anything, and the names of the hidden ones."""
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    limits = replace(reader.limits, values=min(reader.limits.values, MAX_SHEET_CELLS))
    sheets, hidden, cells_before, rows_before, characters = {}, [], 0, 0, 0
    with warnings.catch_warnings(action="ignore"):  # about styles, which aren't read
        for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                hidden.append(sheet.title)
                continue
            sheet.reset_dimensions()  # some programs declare too few rows
            table, width = [], 1
            for values in sheet.iter_rows(values_only=True):
                table.append(["" if value is None else unescape(str(value)) for value in values])
                width, characters = max(width, len(values)), characters + sum(map(len, table[-1]))
                limits.check_records(rows_before + len(table))
                limits.check_values(cells_before + width * len(table))
                limits.check_bytes(characters)  # one string may fill many cells
            cells_before, rows_before = cells_before + width * len(table), rows_before + len(table)
            rows = [TableRow(number, cells + [""] * (width - len(cells))) for number, cells in enumerate(table, 1)]
            if any(row.filled for row in rows):
                sheets[sheet.title] = rows
    return sheets, hidden
