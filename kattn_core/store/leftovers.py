"""Naming a temporary file after its writer, so that one left by a killed process can be told and removed."""

import os
import re
import shutil
import socket
import time
import uuid
import zlib
from contextlib import suppress
from pathlib import Path

import psutil

_MACHINE = f"{zlib.crc32(socket.gethostname().encode()):08x}"
_TEMPORARY = re.compile(r"\..+\.[0-9a-f]{8}(?:-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9}))?\.part")
_DAY_SECONDS = 24 * 3600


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
