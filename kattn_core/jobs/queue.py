"""The queue of jobs, in an SQLite file under KATTN_HOME. One worker serves each lane."""

import json
import sqlite3
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from typing import Any

from kattn_core import __version__, attention
from kattn_core.base.arrays import Json
from kattn_core.base.messages import Message, joined
from kattn_core.base.request import Request
from kattn_core.base.result import from_stored, to_stored
from kattn_core.jobs.uploads import UPLOAD
from kattn_core.loading import registry
from kattn_core.scans.manifest import MANIFEST, METHOD
from kattn_core.scans.repository import kept_manifests
from kattn_core.store import holdings
from kattn_core.store.sqlite import transaction
from kattn_core.store.storage import digest, read_json, write_json
from kattn_core.studies.table import STUDIES, Study

VERSION = 4
_TABLE = """CREATE TABLE jobs (
    id TEXT PRIMARY KEY, kind TEXT, title TEXT, request TEXT, state TEXT, status TEXT, result TEXT, error TEXT,
    attempts INTEGER, created REAL, lane TEXT, ended REAL)"""
_LOSS = Message("scans, models and uploads stay, and only the jobs' own results are lost.")
SENTENCE_CHARACTERS = 55
# A lane for each size, in sentences run through the model, so that a short job never waits behind a long one.
_LANES = {"short": 700, "medium": 15_000}
MAX_ATTEMPTS = 3
_ACTIVE = "state IN ('queued', 'running')"
_COLUMNS = "id, kind, title, request, state, status, error, attempts, created, lane, ended, length(result) AS size"


@dataclass(frozen=True)
class Order:
    """All that a result depends on, so that equal orders share one job. `stamp` changes when a model's files do."""

    options: Json = field(default_factory=dict)
    model: str | None = None
    tagging: str = "characters"
    data: str | None = None
    sample: int | None = None
    seed: int = 0
    stamp: tuple[str, ...] = ()

    @property
    def corpora(self) -> list[str]:
        """With its table of rules, which is an upload like any other."""
        named = map(self.options.get, ("data", "eval_data", "train_data", "rules"))
        return [str(name) for name in (self.data, *named) if name]

    @property
    def things(self) -> list[str]:
        """The uploads and saved scans that it reads."""
        uploads = [corpus.partition("::")[0] for corpus in self.corpora if corpus.startswith(UPLOAD)]
        saved = self.options.get("saved")  # a scan's is one path
        scans = [saved] if isinstance(saved, str) else self.options.get("scans", ())
        return [*uploads, *(f"scan:{PurePath(path).name}" for path in scans)]


def order_for(
    request: Request,
    model: str | None = None,
    tagging: str = "characters",
    data: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    precision: str = "float32",
) -> Order:
    stored = to_stored(request)
    options = {name: stored[name] for name in request.changed()}
    models = filter(None, [model, options.get("other"), options.get("tagger")])
    stamp = (__version__, f"{METHOD}.{attention.METHOD}", precision, *map(registry.stamp, models))
    return Order(options, model, tagging, data, sample, seed if sample else 0, stamp)


def described(request: Request) -> list[Message]:
    """The labelled settings that differ from their defaults, in words."""
    options, parts = request.options(), []
    for name, text in request.to_text().items():
        if label := options[name].label:
            value = Message("yes") if getattr(request, name) is True else (options[name].choices or {}).get(text, text)
            parts.append(joined([label, value], ": "))
    return parts


def lane_of(study: Study, request: Request, characters: float) -> str:
    size = study.passes(request) * characters / SENTENCE_CHARACTERS
    return study.lane or next((lane for lane, most in _LANES.items() if size <= most), "long")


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
        with database() as connection:
            [stored] = connection.execute("SELECT result FROM jobs WHERE id = ?", (self.id,)).fetchone()
        return from_stored(json.loads(stored), self.study.result)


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


def _upgrade(connection: sqlite3.Connection, version: int) -> None:
    if version == 0:
        connection.execute(_TABLE)
    if version == 1:
        _from_version_1(connection)
    if version in (1, 2):
        _tie_jobs_without_holders(connection.execute("SELECT * FROM jobs").fetchall())
    if version:
        _unname_shared_scans(connection.execute("SELECT id, result FROM jobs").fetchall())


def _unname_shared_scans(jobs: list[sqlite3.Row]) -> None:
    """Until version 4, equal sentences shared one scan, under the name of the file that came first."""
    names = {thing_of(job["id"]): json.loads(job["result"]).get("data") for job in jobs}
    for folder, saved in kept_manifests():
        if {names.get(source) for source in holdings.sources_of(f"scan:{folder.name}")} - {None, saved.data}:
            for path in folder.rglob(MANIFEST):
                stored = read_json(path)
                notes = [note.to_stored() for note in saved.notes if saved.data not in note]
                write_json(path, stored | {"data": "shared sentences", "notes": notes, "selection": None})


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


def _tie_jobs_without_holders(jobs: list[sqlite3.Row]) -> None:
    """They ran before ties were kept. A comparison names no scans, but its title has their corpus and count."""
    scan_of = {job["id"]: json.loads(job["status"]).get("scan") for job in jobs}
    unnamed = [(folder.name, manifest) for folder, manifest in kept_manifests() if folder.name not in scan_of.values()]
    for job in jobs:
        if holdings.holders(thing := thing_of(job["id"])):
            continue
        products = [f"scan:{name}" for name, scan in unnamed if f"{scan.data} ({scan.sentences:,})" in job["title"]]
        if job["state"] == "done" and job["kind"] == "tag":
            products.append(f"tagged:{PurePath(json.loads(job['result'])['path']).name}")
        elif job["state"] == "done" and job["kind"] == "train":
            products.append(f"model:{PurePath(json.loads(job['result']).get('name', '')).name}")
        elif scan_of[job["id"]]:
            products.append(f"scan:{scan_of[job['id']]}")
        sources = from_stored(json.loads(job["request"]), Order).things
        holdings.tie(thing, *sources)
        for product in set(products).difference(sources):
            holdings.tie(product, thing, *sources)


database = partial(transaction, "jobs.sqlite", VERSION, _upgrade, _LOSS)
