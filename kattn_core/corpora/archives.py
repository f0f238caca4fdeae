"""Packed files: measuring what they hold without holding it, and unpacking them."""

import gzip
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora.notes import refusing
from kattn_core.corpora.options import MEGABYTE, ON_DISK, Limits

BLOCK_BYTES = MEGABYTE // 4
_GZIP, _ZIP, _EMPTY_ZIP, _PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06", b"PAR1"
_DEEPEST = 3  # a workbook, gzipped, in a zip; anything deeper is refused when it is read
_DAMAGED = Message("it is no sound gzip, zip or xlsx file ({cause}). Fetch it again.")
UNREADABLE = Message("can't read it ({cause}). Close it elsewhere, or check its permissions.")
_DAMAGED_PARQUET = Message("it is no sound Parquet file ({cause}). Fetch it again.")
_NAMES_ARE_UTF8 = 0x800


@dataclass(frozen=True)
class File:
    """`name` is a path with slashes, inside the folder or zip if there is one. A file on disk has its `path` too."""

    name: str
    load: Callable[[], bytes]
    path: Path | None = None


def blocks(file: File) -> Iterator[bytes]:
    """What it holds, gunzipped, in blocks of whole lines."""
    with _opened(file) as stream:
        while block := stream.read(BLOCK_BYTES) + stream.readline(ON_DISK.unpacked_bytes):
            ON_DISK.check_bytes(len(block))
            yield block


def files_in(file: File) -> list[File] | None:
    """Its `members`. A file on disk is loaded only if it opens like a zip."""
    if file.path:
        with _opened(file) as stream:
            if stream.read(len(_ZIP)) not in (_ZIP, _EMPTY_ZIP):
                return None
    return members(gunzipped(file.load()))


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    with refusing(UNREADABLE), file.path.open("rb") if file.path else io.BytesIO(file.load()) as stream:
        is_packed = stream.read(len(_GZIP)) == _GZIP
        stream.seek(0)
        with refusing(_DAMAGED if is_packed else UNREADABLE):
            yield gzip.GzipFile(fileobj=stream) if is_packed else stream


def sizes(data: bytes, limits: Limits, depth: int = 1) -> Iterator[int]:
    """The unpacked size, in pieces, so that whoever adds them up can stop at the limit."""
    if data.startswith(_PARQUET):
        yield from _parquet_sizes(data, limits)
    elif data.startswith(_GZIP) and depth <= _DEEPEST:
        with refusing(_DAMAGED), gzip.open(io.BytesIO(data)) as file:
            start = file.peek(4)
            yield from map(len, iter(partial(file.read, MEGABYTE), b""))
        if start.startswith((_ZIP, _PARQUET)):
            yield from sizes(gunzipped(data), limits, depth + 1)
    elif data.startswith(_ZIP) and depth <= _DEEPEST:
        with refusing(_DAMAGED), zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield sum(member.file_size for member in archive.infolist())
            for member in archive.infolist():
                if _read(archive, member, 4).startswith((_GZIP, _ZIP, _PARQUET)):
                    yield from sizes(_read(archive, member, member.file_size), limits, depth + 1)
    else:
        yield len(data)


def _parquet_sizes(data: bytes, limits: Limits) -> Iterator[int]:
    """The bytes of a few rows at a time. A repeated value is stored once, so the declared size can be far too low."""
    with opened_parquet(data) as file:
        groups = [file.metadata.row_group(index) for index in range(file.metadata.num_row_groups)]
        columns = [group.column(index) for group in groups for index in range(group.num_columns)]
        declared = sum(column.total_uncompressed_size for column in columns)
        limits.check_bytes(declared)
        limits.check_records(file.metadata.num_rows)
        limits.check_values(sum(column.num_values for column in columns))
        rows = min(1000, 4 * limits.unpacked_bytes // max(declared, 1))  # no value is larger than all that is declared
        yield from (batch.nbytes for batch in file.iter_batches(rows, use_threads=False))


@contextmanager
def opened_parquet(data: bytes) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    with refusing(_DAMAGED_PARQUET), ParquetFile(io.BytesIO(data)) as file:
        yield file


def gunzipped(data: bytes) -> bytes:
    with refusing(_DAMAGED):
        return gzip.decompress(data) if data.startswith(_GZIP) else data


def is_exported_scan(data: bytes) -> bool:
    with suppress(zipfile.BadZipFile):
        return {"manifest.json", "chunk-000000.parquet"} <= set(zipfile.ZipFile(io.BytesIO(data)).namelist())
    return False


def members(data: bytes) -> list[File] | None:
    """The files of a zip, or None if this is no zip or is a workbook."""
    if not data.startswith((_ZIP, _EMPTY_ZIP)):
        return None
    with refusing(_DAMAGED):
        archive = zipfile.ZipFile(io.BytesIO(data))
    if any(name.startswith("xl/") for name in archive.namelist()):
        return None
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise InputError("it is a Word, Hangul or OpenOffice document. Save it as xlsx or text.")
    files = [member for member in archive.infolist() if not member.is_dir()]
    return [File(_name(member), partial(_read, archive, member, member.file_size)) for member in files]


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo, size: int) -> bytes:
    # Only deflate can be unpacked a piece at a time, whatever size the zip declares.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
        raise InputError("the zip has a password or an unusual compression. Unpack it first.")
    with refusing(_DAMAGED), archive.open(member) as file:
        return file.read(size)


def _name(member: zipfile.ZipInfo) -> str:
    """Korean Windows writes names in CP949, and macOS in UTF-8, and neither says so."""
    for encoding in () if member.flag_bits & _NAMES_ARE_UTF8 else ("utf-8", "cp949"):
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode(encoding)
    return member.filename
