"""The queue of jobs. One worker serves each lane."""

import json
import time
from dataclasses import dataclass, field
from typing import Any

from kattn_core.base.request import Request
from kattn_core.base.serialization import from_stored, to_stored
from kattn_core.base.wording import Message
from kattn_core.jobs.database import database
from kattn_core.jobs.order import Order
from kattn_core.store.storage import digest
from kattn_core.studies.table import STUDIES, Study

MAX_ATTEMPTS = 3
_ACTIVE = "state IN ('queued', 'running')"
_COLUMNS = "id, kind, title, request, state, status, error, attempts, created, lane, ended, length(result) AS size"


@dataclass(frozen=True)
class Status:
    """How far a running job is. `scan` is the id of the saved scan that it fills.

    `furthest` is how far any attempt has got in each stage.
    """

    stage: Message | None = None
    done: int = 0
    total: int = 1
    seconds_left: float | None = None
    losses: tuple[tuple[int, float], ...] = ()
    notes: tuple[Message, ...] = ()
    scan: str | None = None
    furthest: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """`state` is queued, running, done, failed or cancelled. `size` is its result's, in bytes."""

    id: str
    kind: str
    title: str
    request: Order
    state: str
    attempts: int
    created: float
    lane: str
    size: int
    ended: float | None = None
    error: Message | None = None
    status: Status = field(default_factory=Status)

    @property
    def thing(self) -> str:
        return thing_of(self.id)

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def study(self) -> Study[Any, Any]:
        return STUDIES[self.kind]

    @property
    def settings(self) -> Request:
        settings: Request = from_stored(self.request.options, self.study.request)
        return settings

    def result(self) -> Any:
        """Of a job that is done, as its study's own type."""
        return from_stored(self.stored_result(), self.study.result)

    def stored_result(self) -> Any:
        with database() as connection:
            return json.loads(connection.execute("SELECT result FROM jobs WHERE id = ?", (self.id,)).fetchone()[0])


def thing_of(job_id: str) -> str:
    """Its name among all that is stored."""
    return f"job:{job_id}"


def job_id(kind: str, order: Order) -> str:
    return digest([kind, to_stored(order)])


def submit(kind: str, title: str, order: Order, lane: str) -> str:
    """Queue a job, unless the same order is waiting, running or done. One that failed or was cancelled runs again."""
    new = job_id(kind, order)
    with database() as connection:
        connection.execute(
            "INSERT INTO jobs VALUES (?, ?, ?, ?, 'queued', '{}', '{}', 'null', 0, ?, ?, NULL) ON CONFLICT (id) "
            "DO UPDATE SET state = 'queued', error = 'null', attempts = 0, created = excluded.created, ended = NULL "
            "WHERE state IN ('failed', 'cancelled')",
            (new, kind, title, json.dumps(to_stored(order)), time.time(), lane),
        )
    return new


def get(wanted: str) -> Job | None:
    return next(iter(_select("WHERE id = ?", wanted)), None)


def active() -> list[Job]:
    return _select(f"WHERE {_ACTIVE} ORDER BY created")


def everything() -> list[Job]:
    """The active ones first, then the newest."""
    return _select(f"ORDER BY {_ACTIVE} DESC, created DESC")


def cancel(wanted: str) -> None:
    with database() as connection:
        connection.execute(
            f"UPDATE jobs SET state = 'cancelled', ended = ? WHERE id = ? AND {_ACTIVE}", (time.time(), wanted)
        )


def forget(wanted: str) -> None:
    """Drop a job that has ended, so that it can be asked for again."""
    with database() as connection:
        connection.execute(f"DELETE FROM jobs WHERE id = ? AND NOT {_ACTIVE}", (wanted,))


def claim(lane: str) -> Job | None:
    """The lane's next job. Only the lane's one worker calls this, so a job found running was cut short."""
    for job in active():
        if job.lane != lane:
            continue
        if job.attempts >= MAX_ATTEMPTS:
            message = Message(
                "The job's process died three times without progress, probably for lack of memory. Use a smaller "
                "model or batch, or fewer sentences."
            )
            update(job.id, state="failed", error=message)
            continue
        with database() as connection:
            statement = "UPDATE jobs SET state = 'running', attempts = attempts + 1 WHERE id = ? AND state = ?"
            if connection.execute(statement, (job.id, job.state)).rowcount:
                return job
    return None


def update(wanted: str, **values: Any) -> bool:
    """Change a running job. False if it is no longer running, as after a cancel."""
    if values.get("state") in ("done", "failed"):
        values["ended"] = time.time()
    stored = [
        json.dumps(to_stored(value)) if name in ("status", "result", "error") else value
        for name, value in values.items()
    ]
    assignments = ", ".join(f"{name} = ?" for name in values)
    with database() as connection:
        statement = f"UPDATE jobs SET {assignments} WHERE id = ? AND state = 'running'"
        return bool(connection.execute(statement, (*stored, wanted)).rowcount)


def _select(clause: str, *values: object) -> list[Job]:
    with database() as connection:
        rows = [dict(row) for row in connection.execute(f"SELECT {_COLUMNS} FROM jobs {clause}", values)]
        parsed = [row | {name: json.loads(row[name]) for name in ("request", "status", "error")} for row in rows]
    return [from_stored(row, Job) for row in parsed]
