"""Starting a worker for each lane that has work and no worker."""

import logging
import os
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

from filelock import FileLock, Timeout

import kattn_core
from kattn_core.errors import InputError
from kattn_core.jobs import queue
from kattn_core.storage import home

_started: dict[tuple[Path, str], subprocess.Popen[bytes]] = {}
_starting = threading.Lock()


def lane_lock(lane: str) -> FileLock:
    """Held by the lane's worker for as long as it lives; the system frees it if the worker is killed."""
    return FileLock(home("workers") / f"{lane}.lock")


def ensure_workers() -> None:
    with _starting:
        for lane in {queue.LANES[job.kind] for job in queue.active()}:
            known = _started.get((home(), lane))
            if (known is None or known.poll() is not None) and _is_free(lane):
                _started[home(), lane] = _start(lane)


def keep_workers_running() -> None:
    """Take up the jobs of an earlier server now, and replace a worker that dies while nobody is watching."""

    def watch() -> None:
        while True:
            try:
                ensure_workers()
            except (OSError, sqlite3.Error, InputError) as error:  # such as a full disk, which may pass
                logging.warning("Can't start a worker: %s", error)
            time.sleep(3)

    threading.Thread(target=watch, name="kattn-workers", daemon=True).start()


def _is_free(lane: str) -> bool:
    try:
        with lane_lock(lane).acquire(timeout=0):
            return True
    except Timeout:
        return False


def _start(lane: str) -> subprocess.Popen[bytes]:
    paths = [str(Path(kattn_core.__file__).parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    # Threads that sleep instead of spinning leave the cores to the pages when both want them.
    environment = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, "-m", "kattn_core.jobs.worker", lane, str(os.getpid())]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment)
