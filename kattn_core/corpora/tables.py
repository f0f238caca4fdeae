"""CSV and TSV, and the rows of any table to records."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora import archives
from kattn_core.corpora.fields import (
    FIRST_OF_PAIR_NAMES,
    SPAN_NAMES,
    TAG_NAMES,
    TEXT_NAMES,
    TOKEN_NAMES,
    Record,
    is_prose,
    plain_name,
)
from kattn_core.corpora.notes import at, listed, shown
from kattn_core.corpora.options import AS_TEXT, ON_DISK
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.records import read_records
from kattn_core.corpora.tags import NUMBER

_DELIMITERS = "\t,;|"
_NO_DELIMITER = "\x01"  # decoding refuses it, so it is in no text
_EXCEL_HINT = re.compile(r"sep=([\t,;|])[\t,;|]*(?=[\r\n])")
_SPREADSHEET_ERRORS = frozenset({"#NAME?", "#VALUE!", "#REF!", "#N/A", "#DIV/0!", "#ERROR!"})
_TITLE_ROWS = 20
_HEAD_ROWS = 400  # more than any guess about a table looks at
_CHARACTERS_A_CELL = 20  # what even an empty cell counts for in the size of a batch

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


def read(blocks: Callable[[], Iterable[str]], reader: CorpusReader) -> Iterator[None]:
    """Yields after each batch. `blocks` gives the text from its start each time that it is called."""
    rows = rows_of(blocks, reader)
    top = list(islice(rows, _HEAD_ROWS if reader.streams else None))
    batch, size = [], 0
    for record in as_records(top, reader, later=rows):
        batch.append(record)
        size += sum(len(cell) + _CHARACTERS_A_CELL for cell in record.fields.values())
        if reader.streams and size >= archives.BLOCK_BYTES:
            read_records(batch, reader)
            yield
            batch, size = [], 0
    read_records(batch, reader)
    yield


def rows_of(blocks: Callable[[], Iterable[str]], reader: CorpusReader) -> Iterator[TableRow]:
    """The rows, without blank lines."""
    top = next(iter(blocks()))
    delimiter = _delimiter(top, reader)
    if delimiter is None:
        reader.note(Message("Found no columns, so each row was read whole."))
    reader.limits.check_values(top.count(delimiter or _NO_DELIMITER))
    hint = _EXCEL_HINT.match(top)

    def parser(**dialect: Any) -> Any:
        lines = chain.from_iterable(io.StringIO(block, newline="") for block in blocks())
        first = next(lines)[hint.end() if hint else 0 :]
        return csv.reader(chain([first], lines), delimiter=delimiter or _NO_DELIMITER, **dialect)

    if delimiter == "\t" and not _has_spreadsheet_quotes(parser(strict=True)):
        reader.note(Message("The quotes in this file are not a spreadsheet's, so they were kept as text."))
        return _rows(parser(quoting=csv.QUOTE_NONE), reader)
    return _rows(parser(strict=True, skipinitialspace=_is_spaced(top, delimiter or _NO_DELIMITER)), reader)


def _has_spreadsheet_quotes(parser: Iterable[list[str]]) -> bool:
    """Programs write TSV with no quoting, where an opening quote would swallow the rows after it."""
    try:
        return not any("\t" in cell and "\n" in cell for cells in parser for cell in cells)
    except csv.Error:
        return False


def _rows(parser: Any, reader: CorpusReader) -> Iterator[TableRow]:
    line = 1
    try:
        for count, cells in enumerate(parser, 1):
            reader.limits.check_records(count)
            if cells and not (len(cells) == 1 and cells[0].isspace()):
                yield TableRow(line, cells)
            line = parser.line_num + 1
    except csv.Error as error:
        raise InputError(
            "a quote is left open or stands alone. Double each quote inside a cell. {advice}", advice=AS_TEXT
        ).at(line) from error


def named_header(rows: Sequence[TableRow], reader: CorpusReader) -> int | None:
    """The index of the row that names a column of text."""
    names = {*reader.header_names} or {*TEXT_NAMES, *FIRST_OF_PAIR_NAMES, *TOKEN_NAMES}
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
    is_comment = all(row.cells[0].startswith("#") for row in rows)
    is_set_apart = is_comment or len(rows) < 2 or rows[-1].number < header_line - 1
    return is_set_apart and not any(row.cells[0].rstrip().endswith((".", "!", "?")) for row in rows)


def as_records(rows: Sequence[TableRow], reader: CorpusReader, later: Iterable[TableRow] = ()) -> Iterator[Record]:
    """`rows` show the header, which holds for the `later` ones too. As in pandas, every row below it has an index."""
    filled = [row for row in rows if row.filled]
    if not filled:
        return
    index = named_header(filled, reader)
    if index is None and (index := _unnamed_header(filled)) is not None:
        reader.note(Message("Took {names} for the header.", names=listed(filled[index].cells)))
    if index is None:
        reader.note(Message("Found no header, so every row was read, and the columns go by their numbers."))
        header, width = TableRow(0, ()), Counter(len(row.cells) for row in filled).most_common(1)[0][0]
        names = [str(number + 1) for number in range(width)]
    else:
        for row in filled[:index]:
            reader.skip(Message("Set aside {count:,} row{count:/s} above the header ({place})."), row.number)
        header = filled[index]
        names = _column_names(header, [row for row in filled[index + 1 :] if row.cells != header.cells], reader)
    reader.limits.check_values(len(filled) * len(names))
    for place, row in enumerate(row for row in chain(rows, later) if row.number > header.number):
        if row.cells == header.cells:
            reader.skip(Message("Skipped {count:,} repeat{count:/s} of the header ({place})."), row.number)
        elif row.filled:
            yield Record(row.number, _fields(row, names, reader), place)


def _is_spaced(text: str, delimiter: str) -> bool:
    return delimiter != "\t" and bool(re.match(rf"(?:[\w\"]+\{delimiter} )+[\w\"]+[\r\n]", text))  # id, text


def _sample(text: str, delimiter: str) -> list[TableRow]:
    lines = io.StringIO(text[:200_000], newline="")
    parser = csv.reader(lines, delimiter=delimiter, skipinitialspace=_is_spaced(text[:200_000], delimiter))
    rows = (TableRow(0, cells) for cells in parser)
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


def _column_names(header: TableRow, body: Sequence[TableRow], reader: CorpusReader) -> list[str]:
    names = [cell.strip() or str(number) for number, cell in enumerate(header.cells, 1)]
    while not header.cells[len(names) - 1].strip() and sum(row.width >= len(names) for row in body) * 2 <= len(body):
        names.pop()  # a spreadsheet's padding, which must not take in the tail of a sentence
    with at(header.number):
        return distinct_names(names, reader)


def distinct_names(names: Sequence[Any], reader: CorpusReader) -> list[Any]:
    """A repeated name is numbered as in pandas: 비고, 비고.1. Refuses if it would be a guess which one to read."""
    read = {*TEXT_NAMES, *FIRST_OF_PAIR_NAMES, *TOKEN_NAMES, *(() if reader.takes_all else TAG_NAMES + SPAN_NAMES)}
    taken, distinct = set(names), {}
    numbers: Counter[Any] = Counter()
    for name in names:
        if name in distinct and (plain_name(name) in read or name == reader.options.text_column):
            raise InputError("two columns are named {name}. Rename one.", name=shown(name))
        new = name
        while new in distinct or (new != name and new in taken):
            numbers[name] += 1
            new = f"{name}.{numbers[name]}"
        distinct[new] = name
    if renamed := [new for new, name in distinct.items() if new != name]:
        reader.note(Message("Columns that repeat a name were numbered: {names}.", names=listed(renamed)))
    return list(distinct)


def _fields(row: TableRow, names: Sequence[str], reader: CorpusReader) -> dict[str, str]:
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
    return dict(zip(names, cells, strict=False))
