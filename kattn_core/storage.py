"""Where state lives, and how it is written so that a crash leaves nothing half-done."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kattn_core.errors import InputError, first_line


def home(*folders: str) -> Path:
    """A folder under `KATTN_HOME` (default `~/.kattn`), created when needed."""
    path = Path(os.environ.get("KATTN_HOME") or Path.home() / ".kattn").expanduser().joinpath(*folders)
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Can't create {path}: {error.strerror}. Set KATTN_HOME to a writable folder.") from error
    return path


def bundled(name: str) -> Path:
    """A top-level file of the project: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / name if (package / name).exists() else package.parent / name


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has ended without an error."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomically(path) as temporary:
        temporary.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path, version: int | None = None) -> dict[str, Any]:
    """Read a JSON object. With `version`, refuse one that a later release stored."""
    try:
        value = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Can't read {path.name}: {first_line(error)}. Restore it from a copy.") from error
    if not isinstance(value, dict):
        raise InputError(f"{path.name} holds no JSON object. Restore it from a copy.")
    if version is not None and value.get("version") not in range(1, version + 1):
        raise InputError(
            f"{path.name} has format version {value.get('version')!r}, and this kattn reads up to {version}. "
            "Upgrade kattn."
        )
    return value


def digest(value: Any) -> str:
    """A short, stable name for any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
