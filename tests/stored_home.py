"""A whole KATTN_HOME as a release left it: 0.2 with a finished job of every kind, or 0.3 with two visitors."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

_WRITTEN_AT = "/tmp/kattn-home"


def copy_released_home(home, name="version-2-every-job"):
    """Its files name each other by whole paths, which are made to fit, as if it had always been at `home`."""
    shutil.copytree(Path(__file__).parent / "stored" / name, home)
    for path in home.glob("models/*/*.json"):
        path.write_text(path.read_text(encoding="utf-8").replace(_WRITTEN_AT, home.as_posix()), encoding="utf-8")
    with closing(sqlite3.connect(home / "jobs.sqlite")) as connection, connection:
        for column in ("request", "result"):
            connection.execute(f"UPDATE jobs SET {column} = replace({column}, ?, ?)", (_WRITTEN_AT, home.as_posix()))
