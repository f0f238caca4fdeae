"""SQLite files under KATTN_HOME."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from json import JSONDecodeError

from kattn_core.base.messages import InputError, Message, first_line
from kattn_core.store.storage import Inaccessible, home, require_version

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)  # the last for a missing table
_NO_ACCESS = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM, sqlite3.SQLITE_IOERR)


class DamagedDatabase(InputError):
    """Pages that don't need it go on working."""


@contextmanager
def transaction(
    name: str, version: int, upgrade: Callable[[sqlite3.Connection, int], None], loss: Message
) -> Iterator[sqlite3.Connection]:
    """`upgrade` gets an older file with its version, which is 0 for a new one. `loss` says what removing it costs."""
    try:
        with closing(sqlite3.connect(home() / name, timeout=30)) as connection, connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA secure_delete = ON")
            if _version(connection) != version:
                connection.execute("BEGIN IMMEDIATE")  # the server and its workers may all arrive at once
                require_version(name, _version(connection) or version, version)
                if _version(connection) != version:
                    upgrade(connection, _version(connection))
                connection.execute(f"PRAGMA user_version = {version}")
            yield connection
    except (sqlite3.DatabaseError, JSONDecodeError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without its extension
        if code in _NO_ACCESS:
            raise Inaccessible(name, error) from error
        if code not in _DAMAGE and not isinstance(error, JSONDecodeError):
            raise
        raise DamagedDatabase(
            "{file} in KATTN_HOME is damaged ({cause}). Restore it from a copy, or remove it: {loss}",
            file=name,
            cause=first_line(error),
            loss=loss,
        ) from error


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])
