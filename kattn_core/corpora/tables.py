"""CSV and TSV, and the rows of any table to records."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message
from kattn_core.corpora.fields import FIRST_OF_PAIR_NAMES, TEXT_NAMES, TOKEN_NAMES, Record, is_prose, plain_name
from kattn_core.corpora.limits import ON_DISK
from kattn_core.corpora.notes import listed, shown
from kattn_core.corpora.options import AS_TEXT
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.records import read_records
from kattn_core.corpora.tags import NUMBER

_DELIMITERS = "\t,;|"
_NO_DELIMITER = "\x01"  # decoding refuses it, so it is in no text
_EXCEL_HINT = re.compile(r"sep=([\t,;|])[\t,;|]*(?=[\r\n])")
_SPREADSHEET_ERRORS = frozenset({"#NAME?", "#VALUE!", "#REF!", "#N/A", "#DIV/0!", "#ERROR!"})
_TITLE_ROWS = 20

csv.field_size_limit(max(csv.field_size_limit(), ON_DISK.unpacked_bytes))  # a cell may hold a whole article


@dataclass(frozen=True, slots=True)
class TableRow:
    number: int
    cells: Sequence[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def width(self) -> int:
        return max((index + 1 for index, cell in enumerate(self.cells) if cell.strip()), default=0)


def recognises(text: str, reader: CorpusReader) -> bool:
    if reader.suffix in (".csv", ".tsv") or _delimiter(text, reader):
        return True
    return named_header(_sample(text, _NO_DELIMITER)[:1], reader) is not None


def read(text: str, reader: CorpusReader) -> None:
    delimiter = _delimiter(text, reader)
    if delimiter is None:
        reader.note(Message("Found no columns, so each row was read whole."))
    reader.limits.check_values(text.count(delimiter or _NO_DELIMITER))
    hint = _EXCEL_HINT.match(text)
    rows = _rows(_parser(text[hint.end() if hint else 0 :], delimiter or _NO_DELIMITER, strict=True), reader)
    # Programs write TSV with no quoting, where an opening quote would swallow the rows after it.
    if delimiter == "\t" and (not rows or any("\t" in cell and "\n" in cell for row in rows for cell in row.cells)):
        reader.note(Message("The quotes in this file are not a spreadsheet's, so they were kept as text."))
        rows = _rows(csv.reader(io.StringIO(text, newline=""), delimiter="\t", quoting=csv.QUOTE_NONE), reader)
    read_records(as_records(rows, reader), reader)


def _rows(parser: Any, reader: CorpusReader) -> list[TableRow]:
    """No rows for TSV whose quotes are not a spreadsheet's."""
    rows, line = [], 1
    try:
        for cells in parser:
            rows.append(TableRow(line, cells))
            line = parser.line_num + 1
            reader.limits.check_records(len(rows))
    except csv.Error as error:
        if parser.dialect.delimiter == "\t":
            return []
        raise InputError(
            "a quote is left open or stands alone. Double each quote inside a cell. {advice}", advice=AS_TEXT
        ).at(line) from error
    return rows


def named_header(rows: Sequence[TableRow], reader: CorpusReader) -> int | None:
    """The index of the row that names a column of text."""
    names = {*TEXT_NAMES, *FIRST_OF_PAIR_NAMES, *TOKEN_NAMES}
    if (chosen := reader.options.text_column) and not chosen.isdecimal():
        names.add(plain_name(chosen))
    headers = [index for index, row in enumerate(rows[:_TITLE_ROWS]) if names & set(map(plain_name, row.cells))]
    # A row of data may hold such a word too; a header has no sentence beside it and no full rows of them above.
    headers = [
        index
        for index in headers
        if not any(NUMBER.fullmatch(cell) for cell in rows[index].cells[:1])
        and not any(row.filled >= max(rows[index].filled, 2) and _has_sentence(row) for row in rows[:index])
    ]
    if all(row.width == 1 for row in rows[:_TITLE_ROWS]):
        headers = [index for index in headers if _is_title(rows[:index], rows[index].number)]
    return max(headers, key=lambda index: rows[index].filled, default=None)


def _is_title(rows: Sequence[TableRow], header_line: int) -> bool:
    """In one column, a title looks like any other row. So it is one row, or is set apart, and ends no sentence."""
    is_set_apart = len(rows) < 2 or rows[-1].number < header_line - 1
    return is_set_apart and not any(row.cells[0].rstrip().endswith((".", "!", "?")) for row in rows)


def as_records(rows: Sequence[TableRow], reader: CorpusReader) -> list[Record]:
    rows = [row for row in rows if row.filled]
    if not rows:
        return []
    header = named_header(rows, reader)
    if header is None and (header := _unnamed_header(rows)) is not None:
        reader.note(Message("Took {names} for the header.", names=listed(rows[header].cells)))
    if header is None:
        reader.note(Message("Found no header, so every row was read, and the columns go by their numbers."))
        width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        names = [str(number + 1) for number in range(width)]
    else:
        for row in rows[:header]:
            reader.skip(Message("Set aside {count:,} row{count:/s} above the header ({place})."), row.number)
        names = _column_names(rows[header])
        body = [row for row in rows[header + 1 :] if row.cells != rows[header].cells]
        for number in (row.number for row in rows[header + 1 :] if row.cells == rows[header].cells):
            reader.skip(Message("Skipped {count:,} repeat{count:/s} of the header ({place})."), number)
        unnamed = {index for index, cell in enumerate(rows[header].cells) if not cell.strip()}
        while len(names) - 1 in unnamed and sum(row.width >= len(names) for row in body) * 2 <= len(body):
            names.pop()  # a spreadsheet's padding, which must not take in the tail of a sentence
        rows = body
    reader.limits.check_values(len(rows) * len(names))
    return [_record(row, names, reader) for row in rows]


def _parser(text: str, delimiter: str, strict: bool) -> Any:
    is_spaced = delimiter != "\t" and bool(re.match(rf"(?:[\w\"]+\{delimiter} )+[\w\"]+[\r\n]", text))  # id, text
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=strict, skipinitialspace=is_spaced)


def _sample(text: str, delimiter: str) -> list[TableRow]:
    rows: Iterator[TableRow] = (TableRow(0, cells) for cells in _parser(text[:200_000], delimiter, strict=False))
    return list(islice((row for row in rows if row.filled), 200))


def _delimiter(text: str, reader: CorpusReader) -> str | None:
    """What parts the columns: the one under which a header shows, else one that gives even rows unlike prose."""
    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    samples = {delimiter: _sample(text, delimiter) for delimiter in _DELIMITERS}
    for delimiter, rows in samples.items():
        header = named_header(rows, reader)
        if header is not None and len(rows[header].cells) > 1 and not _has_sentence(rows[header]):
            return delimiter
    if named_header(_sample(text, _NO_DELIMITER)[:1], reader) is not None:
        return None
    for delimiter, rows in samples.items():
        widths = Counter(len(row.cells) for row in rows if row.filled > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        even = [row for row in rows if len(row.cells) == width]
        if count * 2 > len(rows) and (
            delimiter == "\t" or _are_columns(even, ".csv" if reader.options.text_column else reader.suffix)
        ):
            return delimiter
    return None


def _are_columns(rows: Sequence[TableRow], suffix: str) -> bool:
    """Prose has commas too, so columns with no known header need the file's name, short names or numbers to show."""
    in_prose = sum(any(re.match(r" |\d{3}(?!\d)\D", cell) for cell in row.cells[1:]) for row in rows)
    if len(rows) < 2 or in_prose * 2 >= len(rows):
        return False
    has_short_names = not any(" " in cell.strip() for cell in rows[0].cells)
    columns = list(zip(*(row.cells for row in rows), strict=True))
    has_numbers = any(_are_numbers(cells[1:]) and len(set(cells)) > 1 for cells in columns)
    if suffix in (".csv", ".tsv"):
        return has_short_names or any(any(cells) and not is_prose(cells) for cells in columns)
    return has_short_names and has_numbers if suffix == ".txt" else has_short_names or has_numbers


def _are_numbers(cells: Sequence[str]) -> bool:
    return bool(cells) and sum(cell.strip().isdecimal() for cell in cells) >= 0.75 * len(cells)


def _has_sentence(row: TableRow) -> bool:
    return any(len(cell.split()) > 3 or (" " in cell.strip() and cell.rstrip()[-1] in ".!?") for cell in row.cells)


def _unnamed_header(rows: Sequence[TableRow]) -> int | None:
    """The first full row, if it has only short names where the rows below have sentences."""
    usual = Counter(row.filled for row in rows[:200]).most_common(1)[0][0]
    index = next(index for index, row in enumerate(rows) if row.filled >= min(usual, 2))
    names, below = rows[index].cells, rows[index + 1 : index + 200]
    if _has_sentence(rows[index]) or any(re.search(r"^\d+$|[.!?]$|:\w+>", name.strip()) for name in names):
        return None
    columns = [[row.cells[column] for row in below if column < len(row.cells)] for column in range(len(names))]
    over_prose = [name.split() for name, cells in zip(names, columns, strict=True) if is_prose(cells)]
    is_named = all(len(words) < 2 or plain_name(words[-1]) in TEXT_NAMES for words in over_prose)
    return index if over_prose and (is_named or any(map(_are_numbers, columns))) else None


def _column_names(header: TableRow) -> list[str]:
    names = [cell.strip() or str(number) for number, cell in enumerate(header.cells, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError("two columns are named {name}. Rename one.", name=shown(twice[0])).at(header.number)
    return names


def _record(row: TableRow, names: Sequence[str], reader: CorpusReader) -> Record:
    if row.width > len(names):
        raise InputError(
            "the row has {cells} cells, and the table {columns} columns. Put quotes around a cell that holds the "
            "separator. {advice}",
            cells=row.width,
            columns=len(names),
            advice=AS_TEXT,
        ).at(row.number)
    if len(row.cells) < len(names):
        reader.count(Message("Filled {count:,} short row{count:/s} with empty cells ({place})."), row.number)
    cells = [*row.cells, *[""] * len(names)]
    for index, cell in enumerate(row.cells):
        if cell in _SPREADSHEET_ERRORS:
            reader.skip(
                Message("Emptied {count:,} cell{count:/s} holding an error such as #NAME? ({place})."), row.number
            )
            cells[index] = ""
    return Record(row.number, dict(zip(names, cells, strict=False)))
