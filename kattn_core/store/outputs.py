"""Files that a user asks a command to write. Each is written whole, and replaces only what kattn itself made."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from kattn_core.base.errors import InputError
from kattn_core.store.storage import atomically, home, read_json, user_path, write_json

_VERSION = 1
_REMEMBERED = 1000
# How a scan's exports begin, so that those from another machine or release are known too.
_OWN_BEGINNINGS = (
    "\ufeffpattern,unsliced,count,baseline_count,",
    "\ufeffsentence,sentence_id,text,pattern,entities,",
    '<!doctype html><html lang="en"><head><meta charset="utf-8"><title>kattn</title>',
)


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
        if path.is_file() and path.stat().st_size and not _is_own(path):
            raise InputError(
                "{path} exists, and is not as kattn wrote it. Write to another file, or remove that one first.",
                path=path,
            )


def write_output(name: str | Path, parts: Iterable[bytes]) -> None:
    path = user_path(name)
    if path.exists() and not path.is_file():  # a pipe or a device can't be replaced
        with path.open("wb") as stream:
            stream.writelines(parts)
        return
    with atomically(path.resolve()) as temporary, temporary.open("wb") as file:
        file.writelines(parts)
    with FileLock(home() / "written.lock"):
        hashes = [*_written(), _hash(path)][-_REMEMBERED:]
        write_json(home() / "written.json", {"version": _VERSION, "sha256": hashes})


def _is_own(path: Path) -> bool:
    with path.open("rb") as file:
        beginning = file.read(200).decode(errors="replace")
    return beginning.startswith(_OWN_BEGINNINGS) or _hash(path) in _written()


def _written() -> list[str]:
    with suppress(InputError):  # with no record, nothing is replaced
        return list(read_json(home() / "written.json", _VERSION).get("sha256", ()))
    return []


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
