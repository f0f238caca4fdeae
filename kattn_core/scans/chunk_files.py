"""A chunk's Parquet file. It carries its scan, its number and a checksum, so damage never passes as data."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kattn_core.base.errors import InputError, first_line
from kattn_core.scans.manifest import Manifest
from kattn_core.store.storage import atomically

CHUNK_NAME = re.compile(r"chunk-(\d{6})\.parquet")
_BLANK = b"?" * 64  # holds the place of the checksum, which covers every other byte


class DamagedChunk(InputError):
    """Scanning again mends it."""


def chunk_path(folder: Path, number: int) -> Path:
    return folder / f"chunk-{number:06d}.parquet"


def chunk_numbers(folder: Path) -> list[int]:
    return sorted(int(match[1]) for path in folder.glob("chunk-*") if (match := CHUNK_NAME.fullmatch(path.name)))


def counts_of(chunk: pa.Table) -> Counter[str]:
    return Counter(json.loads(chunk.schema.metadata[b"counts"]))


def chunk_bytes(manifest: Manifest, number: int, chunk: pa.Table) -> bytes:
    described = {"counts": json.dumps(counts_of(chunk)), "scan": manifest.id, "number": str(number)}
    chunk, file = chunk.replace_schema_metadata(described), pa.BufferOutputStream()
    # The numbers don't compress, and trying takes longer than all the rest of saving.
    compression = {name: "none" if name in manifest.quantities else "zstd" for name in chunk.column_names}
    with pq.ParquetWriter(file, chunk.schema, use_dictionary=["pattern", "type"], compression=compression) as writer:
        writer.write_table(chunk)
        writer.add_key_value_metadata({"sha256": _BLANK.decode()})
    before, _, after = file.getvalue().to_pybytes().rpartition(_BLANK)
    return bytes(before + _checksum(before, after) + after)


def write_chunk(folder: Path, number: int, data: bytes) -> None:
    with atomically(chunk_path(folder, number)) as path:
        path.write_bytes(data)


def read_chunk(folder: Path, manifest: Manifest, number: int, columns: Sequence[str] | None = None) -> pa.Table:
    try:
        data = chunk_path(folder, number).read_bytes()
        with pq.ParquetFile(pa.BufferReader(data)) as file:
            described = file.metadata.metadata
            if b"sha256" in described or b"number" in described or "checksum" not in manifest.lacks:
                before, _, after = data.rpartition(described[b"sha256"])
                if _checksum(before, after) != described[b"sha256"]:
                    raise ValueError("its checksum is wrong")
            if described[b"scan"].decode() != manifest.id or int(described.get(b"number", number)) != number:
                raise ValueError("it is another chunk")
            if number >= manifest.chunks:
                raise ValueError("the scan has no such chunk")
            table = file.read(columns, use_threads=False)
            if "repeat" in manifest.lacks and "repeat" in (columns or ()):
                table = table.append_column("repeat", pa.nulls(len(table), pa.bool_()))
            return table.select(columns) if columns else table
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder, number, first_line(error)) from error


def damaged(folder: Path, number: int, cause: str) -> DamagedChunk:
    return DamagedChunk(
        "{file} of the scan {name} is damaged ({cause}). Run the scan again, which redoes only that chunk, or export "
        "it again.",
        file=chunk_path(folder, number).name,
        name=folder.name,
        cause=cause,
    )


def _checksum(before: bytes, after: bytes) -> bytes:
    hashed = hashlib.sha256(before)
    hashed.update(after)
    return hashed.hexdigest().encode()
