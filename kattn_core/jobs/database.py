"""The queue's SQLite file under KATTN_HOME, and bringing an older one up to date."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kattn_core.base.errors import InputError, first_line, is_disk_full
from kattn_core.store.storage import home, require_version

VERSION = 2
_TABLE = """CREATE TABLE jobs (
    id TEXT PRIMARY KEY, kind TEXT, title TEXT, request TEXT, state TEXT, status TEXT, result TEXT, error TEXT,
    attempts INTEGER, created REAL, lane TEXT, ended REAL)"""


class DamagedQueue(InputError):
    """Pages that run no job go on working."""


@contextmanager
def database() -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(home() / "jobs.sqlite", timeout=30)) as connection, connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA secure_delete = ON")
            if _version(connection) != VERSION:
                _upgrade(connection)
            yield connection
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        if is_disk_full(error) or "locked" in str(error):
            raise
        raise DamagedQueue(
            "jobs.sqlite in KATTN_HOME is damaged ({cause}), so no job can run. Restore it from a copy, or remove it: "
            "scans, models and uploads stay, and only the jobs' own results are lost.",
            cause=first_line(error),
        ) from error


def shrink() -> None:
    """SQLite would keep the space of deleted rows."""
    with database() as connection:
        connection.execute("VACUUM")


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _upgrade(connection: sqlite3.Connection) -> None:
    connection.execute("BEGIN IMMEDIATE")  # the server and its workers may all arrive at once
    version = _version(connection)
    if version == 0:
        connection.execute(_TABLE)
    elif version == 1:
        _from_version_1(connection)
    else:
        require_version("jobs.sqlite", version, VERSION)
    connection.execute(f"PRAGMA user_version = {VERSION}")


def _from_version_1(connection: sqlite3.Connection) -> None:
    connection.execute("ALTER TABLE jobs ADD COLUMN lane TEXT")
    connection.execute("ALTER TABLE jobs ADD COLUMN ended REAL")
    for job in connection.execute("SELECT id, kind, request, error FROM jobs").fetchall():
        request, kind = json.loads(job["request"]), {"evaluate": "eval"}.get(job["kind"], job["kind"])
        if "recipe" in request:
            request = {"options": request["recipe"]}
        lane, error = {"train": "train", "ablate": "long"}.get(kind, "medium"), json.dumps(job["error"] or None)
        statement = "UPDATE jobs SET kind = ?, request = ?, error = ?, lane = ? WHERE id = ?"
        connection.execute(statement, (kind, json.dumps(request), error, lane, job["id"]))
    connection.execute("""UPDATE jobs SET result = '{"entity_f1": ' || result || '}' WHERE kind = 'labels'""")
