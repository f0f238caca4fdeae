"""One corpus from any number of files: on disk, uploaded, or in a zip. Each is read as it would be alone."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path, PurePosixPath

from kattn_core.base.messages import InputError, Message, flag
from kattn_core.corpora import archives, brat, inline, json_files, records, tables
from kattn_core.corpora.archives import File
from kattn_core.corpora.fields import Record
from kattn_core.corpora.formats import LONE_ANNOTATIONS, format_of, read_file, refuse_other_files
from kattn_core.corpora.lines import decoded, head, with_plain_newlines
from kattn_core.corpora.notes import FilePart, after, listed, printable, shown
from kattn_core.corpora.options import DEFAULTS, FORMATS, MEGABYTE, UPLOAD, Limits, ReadOptions
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.splits import files_of_split, split_of
from kattn_core.text.sentence import Corpus
from kattn_core.text.unicode import nfc

_HEAD_ROWS = 400  # more than any guess about a table looks at
_CHARACTERS_A_CELL = 20  # what even an empty cell counts for in the size of a batch
_SYSTEM_FILE = re.compile(r"(?i)(?:^|/)(?:\.[^/]|__MACOSX/|__pycache__/|~\$|Thumbs\.db$|desktop\.ini$)")
_NOT_DATA = re.compile(
    r"(?i)(?:readme|licen[sc]e|copying|changelog|citation|(?-i:NOTICE))(?:[._-][a-z]{2})?(?:\.(?:txt|rst|cff|bib|html))?"
    r"|labels?\.txt|vocab\..*"
    r"|(?:dataset_\w+|state|label_config)\.json|.*\.(?:md|pdf|hwpx?|docx?|png|jpe?g|wav|mp3|py|ipynb|sh|conf|ya?ml|lock)"
)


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


def read_files(
    files: Sequence[tuple[str, bytes]],
    options: ReadOptions = DEFAULTS,
    limits: Limits = UPLOAD,
    *,
    split: str | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    takes_all: bool = False,
) -> Corpus:
    """Read uploads, each a name and its bytes, as one corpus."""
    reader = _measured(files, options, limits)
    reader.takes_all = takes_all
    add_files(_uploaded(files), reader, split)
    return reader.finish(limit, sample, seed)


def read_bytes(data: bytes, name: str, options: ReadOptions = DEFAULTS) -> Corpus:
    """Read one upload."""
    return read_files([(name, data)], options)


def check_upload(files: Sequence[tuple[str, bytes]]) -> None:
    """Refuse uploads that are too large, packed or unpacked, without holding what they unpack to."""
    _measured(files, DEFAULTS, UPLOAD)


def upload_splits(files: Sequence[tuple[str, bytes]]) -> set[str | None]:
    return splits_among(_uploaded(files), CorpusReader("", DEFAULTS))


def _uploaded(files: Sequence[tuple[str, bytes]]) -> list[File]:
    return [File(_base_name(name), partial(bytes, data)) for name, data in files]


def _measured(files: Sequence[tuple[str, bytes]], options: ReadOptions, limits: Limits) -> CorpusReader:
    if not files:
        raise InputError("No file was given. Choose one or more.")
    first = min(_base_name(name) for name, _ in files)
    reader = CorpusReader(f"{first} +{len(files) - 1}" if len(files) > 1 else first, options, limits)
    with reader.placing_errors():
        if sum(len(data) for _, data in files) > limits.unpacked_bytes:
            raise InputError(
                "it is larger than the upload limit of {most} MB. Split it, or give its path to the kattn command.",
                most=limits.unpacked_bytes // MEGABYTE,
            )
        for name, data in files:
            reader.notes.parts[0].file = printable(_base_name(name))
            _measure(data, reader)
    reader.notes.parts[0].file = reader.name
    return reader


def _base_name(name: str) -> str:
    return re.split(r"[/\\]", name)[-1]


def _measure(data: bytes, reader: CorpusReader) -> None:
    for size in archives.sizes(data, reader.limits):
        reader.unpacked_bytes += size
        reader.limits.check_bytes(reader.unpacked_bytes)


def paths_in(folder: Path) -> list[str]:
    """The files below a folder, as paths from it."""

    def refuse(error: OSError) -> None:
        raise InputError(
            "Can't list {path}: {cause}. Check its permissions.", path=error.filename, cause=error.strerror
        )

    paths, seen = [], set()
    for root, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        seen.add(Path(root).resolve())
        folders[:] = [name for name in folders if name[0] != "." and Path(root, name).resolve() not in seen]
        paths += [Path(root, name).relative_to(folder).as_posix() for name in names]
    return [path for path in paths if not _SYSTEM_FILE.search(path)]


def on_disk(name: str, path: Path, reader: CorpusReader) -> File:
    def load() -> bytes:
        with archives.opening():
            reader.limits.check_bytes(path.stat().st_size)
            with path.open("rb") as file:
                data = file.read(None if path.is_file() else reader.limits.unpacked_bytes + 1)  # a pipe has no size
        _measure(data, reader)
        return data

    is_large = os.path.isfile(path) and os.path.getsize(path) > archives.BLOCK_BYTES
    return File(name, load, path if is_large else None)


def splits_among(files: Sequence[File], reader: CorpusReader) -> set[str | None]:
    with reader.placing_errors():
        return {split_of(file.name) for file in _unzipped(files, reader) if is_data(file.name)}


def add_files(files: Sequence[File], reader: CorpusReader, split: str | None = None, is_folder: bool = False) -> None:
    for _ in adding_files(files, reader, split, is_folder):
        pass


def adding_files(files: Sequence[File], reader: CorpusReader, split: str | None, is_folder: bool) -> Iterator[None]:
    """Yields each time that `reader` has gained a file, or a batch of a large one."""
    format = reader.options.format
    with reader.placing_errors():
        if format and format not in FORMATS:
            raise InputError("{name} is no format. Use one of {names}.", name=shown(format), names=", ".join(FORMATS))
        if len(files) == 1 and not is_folder:
            files = [replace(files[0], load=cache(files[0].load))]  # a pipe can be read only once
            if not split and archives.files_in(files[0]) is None:
                yield from _add(files[0], None, reader, may_be_empty=False)
                return
        files = _unzipped(files, reader)
        if {"manifest.json", "chunk-000000.parquet"} <= {PurePosixPath(file.name).name for file in files}:
            raise InputError(
                "it is a saved scan, not a corpus. {remedy}",
                remedy=flag("Open it with --saved.", Message("Import it on the Corpus page, under Saved scans.")),
            )
        yield from _add_several(files, split, reader)


def is_data(name: str) -> bool:
    return not _NOT_DATA.fullmatch(PurePosixPath(name).name)


def _unzipped(files: Sequence[File], reader: CorpusReader) -> list[File]:
    """The files in the order of their names, with each zip's in its place, and without the system's own."""
    unzipped, whole = [], reader.part.file
    for file in files:
        reader.part.file = printable(file.name)
        may_be_zip = len(files) == 1 or file.name.lower().endswith((".zip", ".zip.gz"))
        inside = archives.files_in(file) if may_be_zip else None
        unzipped += [file] if inside is None else [replace(each, name=f"{file.name}/{each.name}") for each in inside]
    reader.part.file = whole
    return sorted((file for file in unzipped if not _SYSTEM_FILE.search(file.name)), key=lambda file: nfc(file.name))


def _add_several(files: Sequence[File], split: str | None, reader: CorpusReader) -> Iterator[None]:
    data: Sequence[File] = [file for file in files if is_data(file.name)]
    if not data:
        raise InputError("it holds no file of sentences, and kattn never runs a script. Give the data itself.")
    if others := [file.name for file in files if not is_data(file.name)]:
        reader.note_on_all(Message("Files that were not read: {names}.", names=listed(others)))
    data = files_of_split(data, split, reader)
    by_name = {file.name: file for file in data}
    is_brat = reader.options.format in (None, "", "brat")
    texts = {name: by_name.get(name[:-4] + ".txt") for name in by_name if name.endswith(".ann") and is_brat}
    paired = {text.name for text in texts.values() if text}
    for file in data:
        if file.name not in paired:
            yield from _add(file, texts.get(file.name), reader, may_be_empty=True)


def _add(file: File, text: File | None, reader: CorpusReader, *, may_be_empty: bool) -> Iterator[None]:
    """`text` is what the file annotates, if it is brat's."""
    if text:
        reader.begin(FilePart(printable(text.name)))
        document = decoded(text.load(), reader)
    reader.begin(FilePart(printable(file.name)))
    file = replace(file, load=cache(file.load))
    if reader.streams and not text and (format := format_to_stream(file, reader)):
        yield from read_batches(file, format, reader)
        return
    data = archives.gunzipped(file.load())
    if text:
        reader.formats.append("brat")
        brat.read(decoded(data, reader), document, reader)
    elif file.name.endswith(".ann") and not data.strip():
        raise InputError(LONE_ANNOTATIONS)
    elif may_be_empty and not data.strip(b"\xef\xbb\xbf\r\n\t "):
        reader.skip(Message("Skipped {count:,} empty file{count:/s} ({place})."))
    elif archives.members(data) is None:
        read_file(data, reader)
    else:
        raise InputError("it is a zip inside a zip, or under another name. Unpack it first.")
    yield
