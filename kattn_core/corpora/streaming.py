"""A large table, JSON Lines or text file, read a batch at a time. Its beginning settles every guess for the rest."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from kattn_core.corpora import archives, inline, json_files, records, tables
from kattn_core.corpora.archives import File
from kattn_core.corpora.decoding import decoded
from kattn_core.corpora.fields import Record
from kattn_core.corpora.formats import format_of, refuse_other_files
from kattn_core.corpora.lines import head, with_plain_newlines
from kattn_core.corpora.notes import FilePart, after
from kattn_core.corpora.reader import CorpusReader

_HEAD_ROWS = 400  # more than any guess about a table looks at
_CHARACTERS_A_CELL = 20  # what even an empty cell counts for in the size of a batch


def format_to_stream(file: File, reader: CorpusReader) -> str | None:
    """None for a small file, and for any whose format or encoding has to be read whole."""
    first, *more = list(islice(archives.blocks(file), 2)) or [b""]
    if not more or b"\0" in first or reader.options.format in ("parquet", "xlsx"):  # packed data, or UTF-16
        return None
    refuse_other_files(first)
    trial = CorpusReader(reader.name, reader.options)
    trial.begin(FilePart(reader.part.file))
    text = decoded(first, trial)
    if not (top := head(with_plain_newlines(text), 2)):
        return None
    format, _ = format_of(text, trial)
    if format in records.FORMATS:
        return format if all(line.lstrip()[0] == "{" and line.rstrip()[-1] == "}" for line in top) else None
    return format if format in ("csv", "text", "inline") and not inline.is_exact(top[0]) else None


def read_batches(file: File, format: str, reader: CorpusReader) -> Iterator[None]:
    """Yields each time that `reader` has gained a batch."""
    reader.formats.append(format)
    read = _json_lines if format in records.FORMATS else _table if format == "csv" else _lines
    before = reader.streamed_bytes
    for _ in read(file, reader):
        reader.part.is_continued = True
        reader.streamed_bytes = before + reader.part.bytes_read
        yield


def _texts(file: File, reader: CorpusReader) -> Iterator[tuple[int, str]]:
    """Each block of whole lines, after the number of lines before it."""
    lines = reader.part.bytes_read = 0
    for block in archives.blocks(file):
        with after(lines):
            text = decoded(block, reader)
        reader.part.bytes_read += len(block)
        yield lines, text
        lines += with_plain_newlines(text).count("\n")


def _lines(file: File, reader: CorpusReader) -> Iterator[None]:
    for lines_before, text in _texts(file, reader):
        if text.strip():
            inline.read_lines(with_plain_newlines(text), reader, lines_before)
            yield


def _json_lines(file: File, reader: CorpusReader) -> Iterator[None]:
    rows = 0
    for lines_before, text in _texts(file, reader):
        if batch := json_files.records_of(with_plain_newlines(text), reader, lines_before):
            records_before = 0 if reader.part.unit == "line" else rows
            numbered = [Record(each.number + records_before, each.fields, row) for row, each in enumerate(batch, rows)]
            records.read_records(numbered, reader)
            rows += len(batch)
            yield


def _table(file: File, reader: CorpusReader) -> Iterator[None]:
    rows = tables.rows_of(partial(_texts_alone, file, reader), reader)
    for batch in _batches(tables.as_records(list(islice(rows, _HEAD_ROWS)), reader, later=rows)):
        records.read_records(batch, reader)
        yield


def _texts_alone(file: File, reader: CorpusReader) -> Iterator[str]:
    return (text for _, text in _texts(file, reader))


def _batches(table: Iterable[Record]) -> Iterator[list[Record]]:
    batch, size = [], 0
    for record in table:
        batch.append(record)
        size += sum(len(cell) + _CHARACTERS_A_CELL for cell in record.fields.values())
        if size >= archives.BLOCK_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
