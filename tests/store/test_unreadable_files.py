"""Only a damaged file is called damaged, since the advice for that is to remove it."""

import errno
import sqlite3
from pathlib import Path

import pytest

from kattn_core import InputError
from kattn_core.jobs import queue
from kattn_core.jobs.queue import Order
from kattn_core.loading import registry
from kattn_core.store import holdings, storage

WRITES = {
    "holdings.sqlite": lambda: holdings.give(["upload:b"], "ann"),
    "jobs.sqlite": lambda: queue.submit("download", "", Order(), "short"),
}
pytestmark = pytest.mark.usefixtures("home")


@pytest.mark.parametrize("file", WRITES)
@pytest.mark.parametrize("cause", ["readonly database", "disk I/O error", "unable to open"])
def test_a_database_that_cant_be_used_is_to_be_kept(file, cause, home, monkeypatch):
    holdings.give(["upload:a"], "ann")
    queue.active()
    connect = sqlite3.connect
    with monkeypatch.context() as patch, pytest.raises(InputError, match=f"{file}.*{cause}.*Keep the file") as raised:
        if cause == "readonly database":
            patch.setattr(sqlite3, "connect", lambda path, **_: connect(f"{path.as_uri()}?mode=ro", uri=True))
        elif cause == "disk I/O error":
            (home / f"{file}-journal").mkdir()  # which SQLite fails to read
        else:
            patch.setattr(sqlite3, "connect", lambda path, **_: connect(path.parent))
        WRITES[file]()
    assert "damaged" not in str(raised.value) and "remove" not in str(raised.value)


def test_damaged_holdings_say_what_removing_them_costs():
    (storage.home() / "holdings.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="damaged.*remove it.*becomes the owner's"):
        holdings.holders("upload:a")


@pytest.mark.parametrize("number", [errno.EACCES, errno.EIO])
def test_a_list_of_models_that_cant_be_read_is_to_be_kept(number, monkeypatch):
    def fail(*_, **__):
        raise OSError(number, "The cause")

    registry.add("example/tagger")
    monkeypatch.setattr(Path, "read_text", fail)
    with pytest.raises(InputError, match=r"models.json \(The cause\). Keep the file"):
        registry.added()
