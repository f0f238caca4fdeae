"""Starting a worker for each lane that has work and no worker."""

import json
import logging
import os
import sqlite3
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kattn_core.base.messages import InputError
from kattn_core.base.processes import start_module
from kattn_core.jobs import queue
from kattn_core.loading.options import ModelOptions
from kattn_core.store.storage import home

_started: dict[tuple[Path, str], subprocess.Popen[bytes]] = {}
_starting = threading.Lock()
_serving = ModelOptions()


def serve_with(options: ModelOptions) -> None:
    """Before the server starts: the model that its pages open on, and how it and its workers load any model."""
    global _serving
    _serving = options


def serving() -> ModelOptions:
    return _serving


def lane_lock(lane: str) -> FileLock:
    """Held by the lane's worker for as long as it lives; the system frees it if the worker is killed."""
    return FileLock(home("workers") / f"{lane}.lock")


def ensure_workers() -> None:
    with _starting:
        for lane in {job.lane for job in queue.active()}:
            known = _started.get((home(), lane))
            if (known is None or known.poll() is not None) and is_free(lane_lock(lane)):
                arguments = "kattn_core.jobs.worker", lane, str(os.getpid()), json.dumps(_serving.to_text())
                _started[home(), lane] = start_module(*arguments, stdin=subprocess.DEVNULL)


def keep_workers_running() -> None:
    """Take up the jobs of an earlier server now, and replace a worker that dies while nobody is watching."""

    def watch() -> None:
        said = ""
        while True:
            try:
                ensure_workers()
            except (OSError, sqlite3.Error, InputError) as error:  # such as a full disk, which may pass
                if str(error) != said:
                    logging.warning("Can't start a worker: %s", said := str(error))
            time.sleep(3)

    threading.Thread(target=watch, name="kattn-workers", daemon=True).start()


def is_free(lock: FileLock) -> bool:
    with suppress(Timeout), lock.acquire(timeout=0):
        return True
    return False
