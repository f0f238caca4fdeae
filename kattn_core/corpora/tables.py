"""CSV and TSV, and the rows of any table to records."""

import ast
import csv
import io
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from kattn_core.corpora import limits
from kattn_core.corpora.fields import TEXT_NAMES, Record, is_prose, plain_name, text_field
from kattn_core.corpora.reading import AS_TEXT, Reading, listed, shown
from kattn_core.corpora.records import SPAN_NAMES, TAG_NAMES, TOKEN_NAMES, read_records
from kattn_core.corpora.tagged import NUMBER
from kattn_core.text.bio import parse_tag

_DELIMITERS = "\t,;|"
_NO_DELIMITER = "\x01"  # decoding refuses it, so it is in no text
_EXCEL_HINT = re.compile(r"sep=([\t,;|])[\t,;|]*(?=[\r\n])")
_SPREADSHEET_ERRORS = frozenset({"#NAME?", "#VALUE!", "#REF!", "#N/A", "#DIV/0!", "#ERROR!"})
_TITLE_ROWS = 20

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_UNPACKED_BYTES))  # a cell may hold a whole article


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    cells: Sequence[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def width(self) -> int:
        return max((index + 1 for index, cell in enumerate(self.cells) if cell.strip()), default=0)


def recognises(text: str, reading: Reading) -> bool:
    if reading.suffix in (".csv", ".tsv") or _delimiter(text, reading):
        return True
    return named_header(_sample(text, _NO_DELIMITER)[:1], reading) is not None


def read(text: str, reading: Reading) -> None:
    delimiter = _delimiter(text, reading)
    if delimiter is None:
        reading.note("Found no columns, so each row was read whole.")
    hint = _EXCEL_HINT.match(text)
    rows: list[Row] = []
    line = 1
    parser = _parser(text[hint.end() if hint else 0 :], delimiter or _NO_DELIMITER, strict=True)
    try:
        for cells in parser:
            rows.append(Row(f"line {line}", cells))
            line = parser.line_num + 1
    except csv.Error as error:
        if delimiter != "\t":
            raise reading.error(
                f"line {line}", f"a quote is left open or stands alone. Double each quote inside a cell, or {AS_TEXT}."
            ) from error
        rows = []
    # Programs write TSV with no quoting, where an opening quote would swallow the rows after it.
    if delimiter == "\t" and (not rows or any("\t" in cell and "\n" in cell for row in rows for cell in row.cells)):
        reading.note("The quotes in this file are not a spreadsheet's, so they were kept as text.")
        unquoted = csv.reader(io.StringIO(text, newline=""), delimiter="\t", quoting=csv.QUOTE_NONE)
        rows = [Row(f"line {line}", cells) for line, cells in enumerate(unquoted, 1)]
    read_records(as_records(rows, reading), reading)


def named_header(rows: Sequence[Row], reading: Reading) -> int | None:
    """The index of the row that names a column of text."""
    names = {*TEXT_NAMES, *TOKEN_NAMES}
    if (chosen := reading.options.text_column) and not chosen.isdecimal():
        names.add(plain_name(chosen))
    found = [index for index, row in enumerate(rows[:_TITLE_ROWS]) if names & set(map(plain_name, row.cells))]
    # A row of data may hold such a word too; a header has no sentence beside it and no full rows of them above.
    found = [
        index
        for index in found
        if not any(NUMBER.fullmatch(cell) for cell in rows[index].cells[:1])
        and not any(row.filled >= max(rows[index].filled, 2) and _has_sentence(row) for row in rows[:index])
    ]
    return max(found, key=lambda index: rows[index].filled, default=None)


def as_records(rows: Sequence[Row], reading: Reading) -> list[Record]:
    rows = [row for row in rows if row.filled]
    if not rows:
        return []
    header = named_header(rows, reading)
    if header is None and (header := _unnamed_header(rows)) is not None:
        reading.note(f"Took {rows[header].place} for the header: {listed(rows[header].cells)}.")
    if header is None:
        reading.note("Found no header, so every row was read, and the columns go by their numbers.")
        width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        names = [str(number + 1) for number in range(width)]
    else:
        reading.count(rows[0].place, "Set aside {row} above the header", header)
        names = _column_names(rows[header], reading)
        body = [row for row in rows[header + 1 :] if row.cells != rows[header].cells]
        reading.count("", "Skipped {repeat} of the header", len(rows) - header - 1 - len(body))
        unnamed = {index for index, cell in enumerate(rows[header].cells) if not cell.strip()}
        while len(names) - 1 in unnamed and sum(row.width >= len(names) for row in body) * 2 <= len(body):
            names.pop()  # a spreadsheet's padding, which must not take in the tail of a sentence
        rows = body
    records = [_record(row, names, reading) for row in rows]
    _parse_lists(records, names, reading)
    return records


def _parser(text: str, delimiter: str, strict: bool) -> Any:
    is_spaced = delimiter != "\t" and bool(re.match(rf"(?:[\w\"]+\{delimiter} )+[\w\"]+[\r\n]", text))  # id, text
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=strict, skipinitialspace=is_spaced)


def _sample(text: str, delimiter: str) -> list[Row]:
    rows: Iterator[Row] = (Row("", cells) for cells in _parser(text[:200_000], delimiter, strict=False))
    return list(islice((row for row in rows if row.filled), 200))


def _delimiter(text: str, reading: Reading) -> str | None:
    """What parts the columns: the one under which a header shows, else one that gives even rows unlike prose."""
    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    samples = {delimiter: _sample(text, delimiter) for delimiter in _DELIMITERS}
    for delimiter, rows in samples.items():
        header = named_header(rows, reading)
        if header is not None and len(rows[header].cells) > 1 and not _has_sentence(rows[header]):
            return delimiter
    if named_header(_sample(text, _NO_DELIMITER)[:1], reading) is not None:
        return None
    for delimiter, rows in samples.items():
        widths = Counter(len(row.cells) for row in rows if row.filled > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        even = [row for row in rows if len(row.cells) == width]
        if count * 2 > len(rows) and (delimiter == "\t" or _are_columns(even, reading.suffix)):
            return delimiter
    return None


def _are_columns(rows: Sequence[Row], suffix: str) -> bool:
    """Prose has commas too, so columns with no known header need the file's name, short names or numbers to show."""
    in_prose = sum(any(re.match(r" |\d{3}(?!\d)\D", cell) for cell in row.cells[1:]) for row in rows)
    if len(rows) < 2 or in_prose * 2 >= len(rows):
        return False
    if not any(" " in cell.strip() for cell in rows[0].cells):
        return True
    columns = list(zip(*(row.cells for row in rows), strict=True))
    if suffix in (".csv", ".tsv"):
        return any(any(cells) and not is_prose(cells) for cells in columns)
    return suffix != ".txt" and any(_are_numbers(cells) and len(set(cells)) > 1 for cells in columns)


def _are_numbers(cells: Sequence[str]) -> bool:
    return bool(cells) and sum(cell.strip().isdecimal() for cell in cells) >= 0.75 * len(cells)


def _has_sentence(row: Row) -> bool:
    return any(len(cell.split()) > 3 or (" " in cell.strip() and cell.rstrip()[-1] in ".!?") for cell in row.cells)


def _unnamed_header(rows: Sequence[Row]) -> int | None:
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


def _column_names(header: Row, reading: Reading) -> list[str]:
    names = [cell.strip() or str(number) for number, cell in enumerate(header.cells, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise reading.error(header.place, f"two columns are named {shown(twice[0])}. Rename one.")
    return names


def _record(row: Row, names: Sequence[str], reading: Reading) -> Record:
    if row.width > len(names):
        raise reading.error(
            row.place,
            f"the row has {row.width} cells, and the table {len(names)} columns. "
            f"Put quotes around a cell that holds the separator, or {AS_TEXT}.",
        )
    if len(row.cells) < len(names):
        reading.count(row.place, "Filled {short row} with empty cells")
    cells = [*row.cells, *[""] * len(names)]
    for index, cell in enumerate(row.cells):
        if cell in _SPREADSHEET_ERRORS:
            reading.count(row.place, "Emptied {cell} holding a spreadsheet's error, such as #NAME?")
            cells[index] = ""
    return Record(row.place, dict(zip(names, cells, strict=False)))


def _parse_lists(records: Sequence[Record], names: Sequence[str], reading: Reading) -> None:
    """Cells that hold labels: a list as JSON or Python writes it, or tags with spaces between."""
    for name in names:
        cells = [cell for record in records[:200] if isinstance(cell := record.fields[name], str) and cell.strip()]
        if plain_name(name) in (*TOKEN_NAMES, *TAG_NAMES, *SPAN_NAMES) and cells and all(c[0] == "[" for c in cells):
            for record in records:
                record.fields[name] = _list(record.place, record.fields[name], reading)
        elif any(" " in cell.strip() for cell in cells) and _are_tags([t for cell in cells for t in cell.split()]):
            others = [Record(r.place, {k: v for k, v in r.fields.items() if k != name}) for r in records[:200]]
            words = text_field(others, reading)
            for record in records:
                tags, tokens = record.fields.pop(name), record.fields.pop(words)
                record.fields.update(tokens=str(tokens).split(), tags=tags.split())
                if isinstance(tokens, str):
                    record.fields["text"] = tokens
            return


def _are_tags(words: Sequence[str]) -> bool:
    return sum(bool(parse_tag(word)) for word in words) >= 0.8 * len(words) and set(words) != {"-"}


def _list(place: str, cell: str, reading: Reading) -> Any:
    if not cell.strip():
        return None
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                return parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise reading.error(place, f"{shown(cell)} is no list that can be read. Export the data as JSON or Parquet.")
