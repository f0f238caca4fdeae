"""Scans on disk: a manifest and Parquet chunks in a folder, each written whole or not at all."""

import io
import json
import re
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kattn_core.errors import InputError, first_line
from kattn_core.storage import atomically, digest, home, read_json, write_json
from kattn_core.studies.manifest import VERSION, Manifest
from kattn_core.studies.results import Scan

MANIFEST = "manifest.json"
MAX_UNPACKED_BYTES = 4 * 2**30
_CHUNK_NAME = re.compile(r"chunk-\d{6}\.parquet")


def chunk_path(folder: Path, number: int) -> Path:
    return folder / f"chunk-{number:06d}.parquet"


def kept_folder(scan_id: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{16}", scan_id):
        raise InputError(f"{scan_id!r} is not the id of a saved scan. Pick one from the list of saved scans.")
    return home("scans") / scan_id


def prepare(folder: Path, manifest: Manifest, resumable: bool) -> None:
    """Make `folder` the home of this scan, unless it holds anything else."""
    if (folder / MANIFEST).exists():
        if not resumable or read_manifest(folder) != manifest:
            raise InputError(f"{folder} already holds another scan. Choose an empty folder.")
        return
    if folder.exists() and (folder.is_file() or any(not path.name.startswith(".") for path in folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Choose a new one to save the scan in.")
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / MANIFEST, manifest.to_json())


def write_chunk(folder: Path, number: int, chunk: pa.Table) -> None:
    with atomically(chunk_path(folder, number)) as path:
        pq.write_table(chunk, path, use_dictionary=["text", "pattern", "type"], compression="zstd")


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"There is no saved scan at {folder.name}. Give a scan's folder, or its exported .zip file.")
    return Manifest.from_json(read_json(folder / MANIFEST, VERSION))


def chunks_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("chunk-*.parquet") if _CHUNK_NAME.fullmatch(path.name))


def open_scan(path: str | Path) -> Scan:
    """Open a saved scan, from its folder or its exported .zip file. It needs no model."""
    folder = Path(path).expanduser()
    if folder.is_file():
        unpacked = tempfile.TemporaryDirectory()
        _unpack(folder.read_bytes(), folder.name, Path(unpacked.name))
        scan = open_scan(unpacked.name)
        weakref.finalize(scan, unpacked.cleanup)
        return scan
    manifest = read_manifest(folder)
    stamp = digest(read_json(folder / MANIFEST)).encode()

    def read(chunk: Path, columns: Sequence[str]) -> pa.Table:
        with pq.ParquetFile(chunk) as file:
            if file.schema_arrow.metadata[b"scan"] != stamp:
                raise ValueError("a chunk belongs to another manifest")
            return file.read(columns, use_threads=False).select(columns)

    try:
        scan = Scan(manifest, [partial(read, chunk.resolve()) for chunk in chunks_in(folder)])
        if scan.complete != (scan.counts["sentences"] >= manifest.sentences):
            raise ValueError("its chunks don't add up to its sentences")
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The scan {folder.name} is damaged ({first_line(error)}). Scan or export again.") from error
    return scan


def kept_scans() -> dict[str, Manifest]:
    """The finished scans under KATTN_HOME by id, newest first."""
    found = {}
    for path in sorted(home("scans").glob(f"[0-9a-f]*/{MANIFEST}"), key=lambda path: -path.stat().st_mtime):
        try:
            manifest = read_manifest(path.parent)
        except InputError:  # opening it by its id says what is wrong; it must not hide the others
            continue
        if len(chunks_in(path.parent)) == manifest.chunks:
            found[path.parent.name] = manifest
    return found


def merge_scans(shards: Sequence[Path], out: Path) -> Scan:
    """Join the saved shards of one scan."""
    manifest = read_manifest(shards[0])
    for shard in shards:
        if read_manifest(shard) != manifest:
            raise InputError(f"{shard} and {shards[0]} differ in model, data or settings. Merge shards of one scan.")
    found = {path.name: path for shard in shards for path in chunks_in(shard)}
    if len(found) != manifest.chunks:
        raise InputError(f"The shards hold {len(found)} of {manifest.chunks} chunks. Finish and give all of them.")
    prepare(out, manifest, resumable=True)
    for name, path in found.items():
        with atomically(out / name) as copy:
            shutil.copyfile(path, copy)
    return open_scan(out)


def export_scan(folder: Path) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in (folder / MANIFEST, *chunks_in(folder)):
            archive.write(path, path.name)
    return packed.getvalue()


def import_scan(data: bytes, name: str) -> str:
    """Add an exported scan to those kept under KATTN_HOME, and return its id."""
    with tempfile.TemporaryDirectory(dir=home("scans"), prefix=".import-") as temporary:
        unpacked = Path(temporary) / Path(name).stem.replace("..", "scan")
        unpacked.mkdir()
        _unpack(data, name, unpacked)
        scan = open_scan(unpacked)
        if not scan.complete:
            raise InputError(f"{name} holds an unfinished scan. Finish it, then export it again.")
        # Its own id, so that an import never stands in for a scan that is asked for here.
        scan_id = digest(["imported", scan.manifest.id, [zlib.crc32(p.read_bytes()) for p in chunks_in(unpacked)]])
        if not kept_folder(scan_id).exists():
            shutil.move(unpacked, kept_folder(scan_id))
    return scan_id


def _unpack(data: bytes, name: str, folder: Path) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [m for m in archive.infolist() if m.filename == MANIFEST or _CHUNK_NAME.fullmatch(m.filename)]
            if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. Copy its folder instead.")
            json.loads(archive.read(MANIFEST))
            archive.extractall(folder, members)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, RuntimeError, EOFError) as error:
        raise InputError(f"{name} is not an exported scan ({first_line(error)}). Export one and use that.") from error
