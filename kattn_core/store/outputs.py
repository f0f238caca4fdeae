"""Files that a user asks a command to write. Each is written whole, and replaces only what kattn itself made."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from kattn_core.base.messages import InputError
from kattn_core.store.storage import atomically, home, sha256_of, temporary_beside, user_path, write_json

_VERSION = 1
_REMEMBERED = 1000
_RECORD = "written.json"
_SPARE_RECORD = ".kattn-written.json"  # beside the output, for when KATTN_HOME can't be written to


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None] = ()) -> None:
    """Call it before the work, so that a refusal costs nothing."""
    paths = [user_path(name).resolve() for name in outputs if name]
    sources = [path for name in inputs if name and (path := user_path(name)).is_file()]
    for path in paths:
        if not path.parent.is_dir() or path.is_dir():
            raise InputError(
                "Can't write {path}: it is a folder, or lies in one that doesn't exist. Give a file.", path=path
            )
        if paths.count(path) > 1:
            raise InputError("{path} was given for two outputs. Give each a file of its own.", path=path)
        if path.is_file() and any(map(path.samefile, sources)):
            raise InputError("{path} is this command's input, and would be lost. Write to another file.", path=path)
        if path.is_file() or not path.exists():  # a pipe or a device is written in place
            check_writable(path.parent)
        if not _is_replaceable(path):
            raise InputError(
                "{path} exists, and is not as kattn wrote it, or KATTN_HOME has no record that it did. Write to "
                "another file, or remove that one first.",
                path=path,
            )


def check_writable(folder: Path) -> None:
    """By trying, since permissions don't tell of a full disk or a read-only mount. `folder` need not exist yet."""
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    probe = temporary_beside(nearest / "probe")
    try:
        probe.write_bytes(b"\0")
    except OSError as error:
        raise InputError(
            "Can't write in {folder}: {cause}. Write to another folder.", folder=nearest, cause=error.strerror
        ) from error
    finally:
        with suppress(OSError):
            probe.unlink()


def write_output(name: str | Path, parts: Iterable[bytes]) -> None:
    path = user_path(name)
    if path.exists() and not path.is_file():  # a pipe or a device can't be replaced
        with path.open("wb") as stream:
            stream.writelines(parts)
        return
    path = path.resolve()
    with atomically(path) as temporary:
        with temporary.open("wb") as file:
            file.writelines(parts)
        checksum = sha256_of(temporary)
        _remember(checksum, path.parent)  # first, so that no kill leaves a file of ours unrecorded
        if not _is_replaceable(path):  # the user may have edited it while the work ran
            beside = temporary.replace(path.with_stem(f"{path.stem}-{checksum[:8]}"))
            raise InputError(
                "{path} is not as kattn wrote it, so it was kept. The new file is {beside}.", path=path, beside=beside
            )


def write_folder(name: str | Path, files: Mapping[str, bytes]) -> None:
    """All the `files` by their names, or none if one would replace a file of the user's."""
    folder = user_path(name)
    folder.mkdir(parents=True, exist_ok=True)
    check_outputs(str(folder / file) for file in files)
    for file, content in files.items():
        write_output(folder / file, [content])


def _is_replaceable(path: Path) -> bool:
    return not path.is_file() or not path.stat().st_size or is_output(path)


def is_output(path: Path) -> bool:
    """Whether kattn wrote this file, and nobody has changed it since."""
    recorded = {checksum for record in _records(path.parent) for checksum in _recorded(record)}
    return bool(recorded) and os.path.isfile(path) and os.access(path, os.R_OK) and sha256_of(path) in recorded


def _remember(checksum: str, folder: Path) -> None:
    for record in _records(folder):
        with suppress(OSError), FileLock(record.with_suffix(".lock")):
            write_json(record, {"version": _VERSION, "sha256": [*_recorded(record), checksum][-_REMEMBERED:]})
            return


def _records(folder: Path) -> Iterator[Path]:
    with suppress(InputError):  # on a full disk, KATTN_HOME may not even be made
        yield home() / _RECORD
    yield folder / _SPARE_RECORD


def _recorded(record: Path) -> list[str]:
    """Not read as JSON, so that whatever a damaged record still holds is kept."""
    with suppress(OSError):
        return re.findall(r'"([0-9a-f]{64})"', record.read_text(encoding="utf-8", errors="replace"))
    return []
