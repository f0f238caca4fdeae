"""The finished steps of a long study, kept under KATTN_HOME so that an interrupted one goes on where it stopped.

Steps hold only numbers, never a user's text, and are removed when the study ends.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from kattn_core.base.messages import InputError
from kattn_core.base.result import from_stored, to_stored
from kattn_core.store.storage import digest, home, home_has_room, read_json, write_json

T = TypeVar("T")
VERSION = 1
_KEPT_SECONDS = 30 * 24 * 3600  # for a study that nobody took up again


@dataclass(frozen=True)
class Journal:
    """With no `folder`, nothing is kept."""

    folder: Path | None = None
    prefix: str = ""

    def under(self, part: str) -> "Journal":
        """For one part of a study, whose steps have names of their own."""
        return Journal(self.folder, f"{self.prefix}{part}-")

    def step(self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        if self.folder is None:
            return compute()
        path = self.folder / f"{self.prefix}{name}.json"
        with suppress(InputError, KeyError, TypeError, ValueError):  # missing or damaged, so it is done again
            return from_stored(read_json(path, VERSION)["value"], kind)
        value = compute()
        with suppress(OSError):  # on a disk that has filled up, the study goes on without it
            self.folder.mkdir(parents=True, exist_ok=True)
            write_json(path, {"version": VERSION, "value": to_stored(value)})
        return value


@contextmanager
def journal(identity: object) -> Iterator[Journal]:
    """`identity` is a JSON value that holds all that the steps depend on. With None, nothing is kept."""
    if identity is None or not home_has_room():
        yield Journal()
        return
    for folder in home("unfinished").iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(folder)
    folder = home("unfinished") / digest(identity)
    yield Journal(folder)
    shutil.rmtree(folder, ignore_errors=True)
