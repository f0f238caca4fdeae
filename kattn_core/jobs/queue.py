"""The queue of jobs, in SQLite under KATTN_HOME."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from kattn_core.arrays import Json
from kattn_core.errors import InputError
from kattn_core.storage import digest, home

VERSION = 1
MAX_ATTEMPTS = 3
# One worker serves each lane, so that hours of training don't hold up a scan.
LANES = {"scan": "scan", "evaluate": "scan", "labels": "scan", "compare": "scan", "ablate": "ablate", "train": "train"}
_TABLE = """CREATE TABLE IF NOT EXISTS jobs (
    id TEXT PRIMARY KEY, kind TEXT, title TEXT, request TEXT, state TEXT, status TEXT, result TEXT, error TEXT,
    attempts INTEGER, created REAL)"""


@dataclass(frozen=True)
class Job:
    """`state` is queued, running, done, failed or cancelled. `status` holds the progress of a running job."""

    id: str
    kind: str
    title: str
    request: Json
    state: str
    status: Json
    result: Json
    error: str
    attempts: int
    created: float

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")


def job_id(kind: str, request: Json) -> str:
    return digest([kind, request])


def submit(kind: str, title: str, request: Json) -> str:
    """Queue a job, unless the same request is waiting, running or done. One that failed or was cancelled runs again."""
    new = job_id(kind, request)
    with _database() as database:
        row = (new, kind, title, json.dumps(request), time.time())
        database.execute("INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, ?, 'queued', '{}', '{}', '', 0, ?)", row)
        database.execute(
            "UPDATE jobs SET state = 'queued', error = '', attempts = 0, created = ? "
            "WHERE id = ? AND state IN ('failed', 'cancelled')",
            (time.time(), new),
        )
    return new


def get(wanted: str) -> Job | None:
    return next(iter(_select("WHERE id = ?", wanted)), None)


def active() -> list[Job]:
    return _select("WHERE state IN ('queued', 'running') ORDER BY created")


def latest(kind: str, count: int = 5) -> list[Job]:
    return _select("WHERE kind = ? ORDER BY created DESC LIMIT ?", kind, count)


def cancel(wanted: str) -> None:
    with _database() as database:
        database.execute(
            "UPDATE jobs SET state = 'cancelled' WHERE id = ? AND state IN ('queued', 'running')", (wanted,)
        )


def forget(wanted: str) -> None:
    """Drop a finished job whose output is gone, so that it can be asked for again."""
    with _database() as database:
        database.execute("DELETE FROM jobs WHERE id = ? AND state = 'done'", (wanted,))


def claim(lane: str) -> Job | None:
    """The lane's next job. Only the lane's one worker calls this, so a job found running was cut short."""
    for job in active():
        if LANES[job.kind] != lane:
            continue
        if job.attempts >= MAX_ATTEMPTS:
            message = "The job's process died three times without progress, probably for lack of memory."
            update(job.id, state="failed", error=f"{message} Use a smaller model or batch, or fewer sentences.")
            continue
        with _database() as database:
            statement = "UPDATE jobs SET state = 'running', attempts = attempts + 1 WHERE id = ? AND state = ?"
            if database.execute(statement, (job.id, job.state)).rowcount:
                return job
    return None


def update(wanted: str, **values: Any) -> bool:
    """Change a running job. False if it is no longer running, as after a cancel."""
    stored = [json.dumps(value) if isinstance(value, dict) else value for value in values.values()]
    assignments = ", ".join(f"{name} = ?" for name in values)
    with _database() as database:
        statement = f"UPDATE jobs SET {assignments} WHERE id = ? AND state = 'running'"
        return bool(database.execute(statement, (*stored, wanted)).rowcount)


def _select(clause: str, *values: object) -> list[Job]:
    with _database() as database:
        rows = [dict(row) for row in database.execute(f"SELECT * FROM jobs {clause}", values)]
    return [Job(**row | {name: json.loads(row[name]) for name in ("request", "status", "result")}) for row in rows]


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(home() / "jobs.sqlite", timeout=30)) as database, database:
        database.row_factory = sqlite3.Row
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise InputError(
                f"jobs.sqlite has format version {version}, and this kattn reads {VERSION}. Upgrade kattn."
            )
        if not version:
            database.execute(_TABLE)
            database.execute(f"PRAGMA user_version = {VERSION}")
        yield database
