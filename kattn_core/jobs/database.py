"""The queue's SQLite file under KATTN_HOME, and bringing an older one up to date."""

import json
import sqlite3
from functools import partial

from kattn_core.base.wording import Message
from kattn_core.store.sqlite import transaction

VERSION = 2
_TABLE = """CREATE TABLE jobs (
    id TEXT PRIMARY KEY, kind TEXT, title TEXT, request TEXT, state TEXT, status TEXT, result TEXT, error TEXT,
    attempts INTEGER, created REAL, lane TEXT, ended REAL)"""
_LOSS = Message("scans, models and uploads stay, and only the jobs' own results are lost.")


def _upgrade(connection: sqlite3.Connection, version: int) -> None:
    if version == 0:
        connection.execute(_TABLE)
    elif version == 1:
        _from_version_1(connection)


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


database = partial(transaction, "jobs.sqlite", VERSION, _upgrade, _LOSS)
