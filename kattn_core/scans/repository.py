"""Scans on disk: finding, opening, merging, exporting and importing them."""

import io
import json
import re
import shutil
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kattn_core.base.messages import InputError, first_line
from kattn_core.base.result import all_versions
from kattn_core.loading.finding import starters_results
from kattn_core.scans import chunks
from kattn_core.scans.manifest import MANIFEST, Manifest, read_manifest, write_manifest
from kattn_core.scans.saved import PLACEBO, Scan
from kattn_core.store.storage import digest, home, home_path, scratch_folder, user_path

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_IMPORTED_BYTES = 2**29


def kept_folder(scan_id: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{16}", scan_id):
        raise InputError(
            "{value!r} is not the id of a saved scan. Pick one from the list of saved scans.", value=scan_id[:40]
        )
    return home("scans") / scan_id


def shipped_folder() -> Path:
    """Of the starter's scan of the sample, with its placebo, which comes with kattn."""
    return starters_results() / "scan"


def kept_manifests() -> Iterator[tuple[Path, Manifest]]:
    """Every scan under KATTN_HOME, newest first."""
    for path in sorted(home_path("scans").glob(f"[0-9a-f]*/{MANIFEST}"), key=lambda path: -path.stat().st_mtime):
        with suppress(InputError):  # opening it by its id says what is wrong; it must not hide the others
            yield path.parent, read_manifest(path.parent)


def kept_scans() -> dict[str, Manifest]:
    """The finished ones, by id."""
    return {folder.name: manifest for folder, manifest in kept_manifests() if is_finished(folder, manifest)}


def made_here() -> Iterator[tuple[Path, Manifest]]:
    """The kept scans but for the imported ones, and then the shipped one."""
    yield from ((folder, saved) for folder, saved in kept_manifests() if folder.name in (saved.id, saved.kept_id))
    with suppress(InputError):
        yield shipped_folder(), read_manifest(shipped_folder())


def keep_copy(source: Path, manifest: Manifest) -> Path:
    """Of a scan's chunks, under another manifest."""
    (folder := kept_folder(manifest.kept_id)).mkdir(exist_ok=True)
    write_manifest(folder, manifest)
    for number in chunks.chunk_numbers(source):
        chunks.write_chunk(folder, number, chunks.chunk_path(source, number).read_bytes())
    return folder


def is_finished(folder: Path, manifest: Manifest) -> bool:
    return len(chunks.chunk_numbers(folder)) == manifest.chunks


def require_empty(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(not path.name.startswith(".") for path in folder.iterdir())):
        raise InputError("{folder} is not an empty folder. Choose a new one to save the scan in.", folder=folder)


def open_scan(path: str | Path) -> Scan:
    """From its folder or its exported .zip file."""
    folder = user_path(path)
    if not folder.is_file():
        return Scan(read_manifest(folder), folder)
    unpacked = scratch_folder()
    scan = open_scan(_unpack(folder, folder.name, Path(unpacked.name), MAX_UNPACKED_BYTES))
    weakref.finalize(scan, unpacked.cleanup)
    return scan


def merge_scans(shards: Sequence[Path], out: Path) -> Scan:
    """Join the saved shards of one scan. `out` may be one of them; nothing is written until all is checked."""
    folders = [out, *shards] if (out / MANIFEST).exists() else list(shards)
    if folders[0] != out:
        require_empty(out)
    manifests = {folder: read_manifest(folder) for folder in folders}
    manifest, sources, faults = manifests[folders[0]], dict[int, Path](), []
    for folder, shard in manifests.items():
        if shard.identity != manifest.identity:
            raise InputError(
                "{first} and {second} differ in model, data or settings. Merge shards of one scan.",
                first=folder,
                second=folders[0],
            )
        for number in chunks.chunk_numbers(folder):
            try:
                chunks.read_chunk(folder, shard, number)
                sources.setdefault(number, folder)
            except chunks.DamagedChunk as error:
                faults.append(error)
    if len(sources) != manifest.chunks:
        raise next(iter(faults), None) or InputError(
            "The shards hold {count} of {total} chunks. Finish and give all of them.",
            count=len(sources),
            total=manifest.chunks,
        )
    out.mkdir(parents=True, exist_ok=True)
    write_manifest(out, replace(manifest, versions=all_versions(shard.versions for shard in manifests.values())))
    for number, folder in sources.items():
        if folder != out:
            chunks.write_chunk(
                out, number, chunks.chunk_bytes(manifest, number, chunks.read_chunk(folder, manifests[folder], number))
            )
    return open_scan(out)


def export_scan(folder: Path) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for part in filter(Path.exists, (folder, folder / PLACEBO)):
            for path in (part / MANIFEST, *(chunks.chunk_path(part, number) for number in chunks.chunk_numbers(part))):
                archive.write(path, path.relative_to(folder))
    return packed.getvalue()


def import_scan(data: bytes, name: str) -> str:
    """Add an exported scan to those kept under KATTN_HOME, and return its id."""
    with scratch_folder() as temporary:
        scan = open_scan(_unpack(io.BytesIO(data), name, Path(temporary), MAX_IMPORTED_BYTES))
        if not scan.complete:
            raise InputError("{name} holds an unfinished scan. Finish it, then export it again.", name=name)
        # Its own id, so that an import never stands in for a scan that is asked for here.
        checksums = [zlib.crc32(path.read_bytes()) for path in sorted(scan.folder.rglob("chunk-*"))]
        scan_id = digest(["imported", scan.manifest.kept_id, checksums])
        if not kept_folder(scan_id).exists():
            shutil.move(scan.folder, kept_folder(scan_id))
    return scan_id


def _unpack(file: Path | io.BytesIO, name: str, parent: Path, most_bytes: int) -> Path:
    def belongs(member: zipfile.ZipInfo) -> bool:
        file_name = member.filename.removeprefix(f"{PLACEBO}/")
        return file_name == MANIFEST or bool(chunks.CHUNK_NAME.fullmatch(file_name))

    folder = parent / (Path(name).stem.strip(".") or "scan")
    try:
        with zipfile.ZipFile(file) as archive:
            members = list(filter(belongs, archive.infolist()))
            if sum(member.file_size for member in members) > most_bytes:
                raise InputError(
                    "{name} unpacks to over {most:,} MB. Copy its folder instead.", name=name, most=most_bytes >> 20
                )
            json.loads(archive.read(MANIFEST))
            archive.extractall(folder, members)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, RuntimeError, EOFError) as error:
        raise InputError(
            "{name} is not an exported scan ({cause}). Export one and use that.", name=name, cause=first_line(error)
        ) from error
    return folder
