"""Where state lives, and how it is written so that a crash leaves nothing half-done."""

import errno
import hashlib
import json
import math
import os
import re
import shutil
import socket
import stat
import tempfile
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import psutil

from kattn_core.base.messages import InputError, first_line

_MACHINE = f"{zlib.crc32(socket.gethostname().encode()):08x}"
_TEMPORARY = re.compile(r"\..+\.[0-9a-f]{8}(?:-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9}))?\.part")
_DAY_SECONDS = 24 * 3600
_before_writing: ContextVar[Callable[[Path], None] | None] = ContextVar("before_writing", default=None)
_LEAST_ROOM = 2**20  # bytes


def temporary_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}-{_MACHINE}-{os.getpid()}.part")


def is_temporary(path: Path) -> bool:
    return bool(_TEMPORARY.fullmatch(path.name))


def remove_leftovers(folder: Path) -> None:
    """Whether another machine's writer lives can't be known, so its file gets a day."""
    for path in folder.glob(".*.part"):
        if not (name := _TEMPORARY.fullmatch(path.name)):
            continue
        with suppress(OSError):  # it may be another account's, or just finished
            if name["machine"] == _MACHINE:
                is_abandoned = not psutil.pid_exists(int(name["process"]))
            else:
                is_abandoned = time.time() - path.stat().st_mtime > _DAY_SECONDS
            if is_abandoned and path.is_dir():
                shutil.rmtree(path)
            elif is_abandoned:
                path.unlink()


class Inaccessible(InputError):
    """A file that can't be read or written now, but may well be whole."""

    def __init__(self, file: str, cause: Exception) -> None:
        super().__init__(
            "Can't use {file} ({cause}). Keep the file. Check its permissions and its folder's, and that the disk "
            "works and has room.",
            file=file,
            cause=getattr(cause, "strerror", None) or first_line(cause),
        )


def home_path(*parts: str) -> Path:
    """A place under `KATTN_HOME` (default `~/.kattn`), to look in. It makes nothing, so it works on any disk."""
    return user_path(os.environ.get("KATTN_HOME") or "~/.kattn").joinpath(*parts)


def home(*folders: str) -> Path:
    """A folder under `KATTN_HOME`, created when needed. No other account can enter it."""
    root, path = home_path(), home_path(*folders)
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        _close_to_others(root)
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            "Can't create {path}: {cause}. Set KATTN_HOME to a writable folder.", path=path, cause=error.strerror
        ) from error
    return path


def home_has_room() -> bool:
    """False if it is read-only or full, which must not stop work whose output goes elsewhere."""
    try:
        with tempfile.TemporaryFile(dir=home()) as probe:
            probe.write(bytes(_LEAST_ROOM))
    except (InputError, OSError):
        return False
    return True


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """For a user's text while it is worked on. No other account can enter it, and the next clears a killed run's."""
    parent = home() if home_has_room() else Path(tempfile.gettempdir())
    remove_leftovers(parent)
    return tempfile.TemporaryDirectory(dir=parent, prefix=".", suffix=temporary_beside(parent / "scratch").name)


def _close_to_others(root: Path) -> None:
    mode = root.stat().st_mode
    if not mode & (stat.S_IRWXG | stat.S_IRWXO):
        return None
    if not mode & stat.S_ISVTX:  # or it is meant for everyone, as /tmp is
        with suppress(OSError):
            return root.chmod(stat.S_IRWXU)
    raise InputError(
        "KATTN_HOME is {path}, which other accounts can enter, and which kattn can't close to them. Set it to a folder "
        "of your own, such as a new one inside that.",
        path=root,
    )


def user_path(path: str | Path) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise InputError(
            "{path} starts with the home folder of a user who doesn't exist. Give the whole path.", path=path
        ) from None


def bundled(name: str) -> Path:
    """A top-level file of the project: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).exists() else package.parent / name


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has ended without an error."""
    tell = _before_writing.get() or (lambda _: None)
    tell(path)
    remove_leftovers(path.parent)
    temporary = temporary_beside(path)
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        tell(path)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def watching_writes(tell: Callable[[Path], None]) -> Iterator[None]:
    """Within the block, `tell` gets each path as its writing begins, and again before the file takes its place."""
    outside = _before_writing.set(tell)
    try:
        yield
    finally:
        _before_writing.reset(outside)


def write_json(path: Path, value: Any) -> None:
    with atomically(path) as temporary:
        temporary.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path, version: int | None = None) -> dict[str, Any]:
    """Read a JSON object. With `version`, refuse one that a later release stored."""
    try:
        value = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError, RecursionError) as error:
        if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EIO):
            raise Inaccessible(path.name, error) from error
        raise InputError(
            "Can't read {file}: {cause}. Restore it from a copy.", file=path.name, cause=first_line(error)
        ) from error
    if not isinstance(value, dict):
        raise InputError("{file} holds no JSON object. Restore it from a copy.", file=path.name)
    if version is not None:
        require_version(path.name, value.get("version"), version)
    return value


def require_version(file: str, version: object, latest: int) -> None:
    if version not in range(1, latest + 1):
        raise InputError(
            "{file} has format version {version}, and this kattn reads up to {latest}. Upgrade kattn.",
            file=file,
            version=version,
            latest=latest,
        )


def size_of(path: Path) -> int:
    """The bytes in a file, or in all the files under a folder."""
    total = 0
    for file in [path] if path.is_file() else path.rglob("*"):
        with suppress(OSError):  # a worker may have just replaced it
            total += file.stat().st_size if file.is_file() else 0
    return total


def gigabytes_setting(variable: str) -> int | None:
    """In bytes, or None if the environment doesn't set it."""
    given = os.environ.get(variable, "").strip()
    with suppress(ValueError):
        if not given or 0 < float(given) < math.inf:
            return round(float(given) * 1e9) if given else None
    raise InputError(
        "{variable} is {value!r}, which is no size. Give a number above 0, or leave it empty.",
        variable=variable,
        value=given[:40],
    )


def digest(value: Any) -> str:
    """A short, stable name for any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
