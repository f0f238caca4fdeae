"""The process that runs one lane's jobs: `python -m kattn_core.jobs.worker LANE SERVER_PID`."""

import logging
import sqlite3
import sys
import time
from contextlib import suppress

import psutil
from filelock import Timeout

from kattn_core.arrays import Json
from kattn_core.errors import explain
from kattn_core.jobs import queue
from kattn_core.jobs.launch import lane_lock
from kattn_core.progress import Clock, Step

IDLE_SECONDS = 300  # keeps its model loaded for the next job, then gives the memory back
_RESUMABLE = {"scan": "scanning", "train": "training"}  # getting further in these earns a job new attempts


class _Cancelled(BaseException):
    """Not an Exception, so that no library on the way up mistakes it for a failure of its own."""


class Reporter:
    """Writes a job's progress to the queue, and stops the job once it is cancelled or its server is gone."""

    def __init__(self, job: queue.Job, server: psutil.Process) -> None:
        self._job, self._server, self._clock = job, server, Clock()
        self._status: Json = {"losses": job.status.get("losses", [])}
        self._written = 0.0

    def note(self, **values: object) -> None:
        self._status |= values
        self._write()

    def __call__(self, step: Step) -> None:
        left, is_new = self._clock.seconds_left(step), step.stage != self._status.get("stage")
        self._status |= {"stage": step.stage, "done": step.done, "total": step.total, "seconds_left": left}
        if "loss" in step.figures:
            earlier = [point for point in self._status["losses"] if point[0] < step.done]
            self._status["losses"] = [*earlier, [step.done, step.figures["loss"]]]
        if is_new or step.figures or time.monotonic() - self._written > 0.5:
            further = step.stage == _RESUMABLE.get(self._job.kind) and step.done > self._job.status.get("done", 0)
            self._write(**{"attempts": 1} if further else {})

    def _write(self, **more: object) -> None:
        self._written = time.monotonic()
        if not _alive(self._server):
            queue.update(self._job.id, state="queued", attempts=0)
            raise SystemExit
        if not queue.update(self._job.id, status=self._status, **more):
            raise _Cancelled


def serve(lane: str, server: psutil.Process) -> None:
    idle_since = time.monotonic()
    while _alive(server) and time.monotonic() - idle_since < IDLE_SECONDS:
        if job := queue.claim(lane):
            run(job, server)
            idle_since = time.monotonic()
        else:
            time.sleep(0.25)


def run(job: queue.Job, server: psutil.Process) -> None:
    from kattn_core.jobs.tasks import TASKS

    try:
        queue.update(job.id, state="done", result=TASKS[job.kind](job.request, Reporter(job, server)))
    except _Cancelled:
        pass
    except Exception as error:
        message = explain(error)
        if message is None:
            logging.exception("Job %s failed", job.id)
            message = f"The job hit a fault in kattn ({type(error).__name__}). The server's log has the details."
        with suppress(sqlite3.OperationalError):  # on a full disk it stays running, and is taken up again
            queue.update(job.id, state="failed", error=message)


def _alive(server: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(server.is_running() and server.status() != psutil.STATUS_ZOMBIE)
    return False


def main(lane: str, server_id: str) -> None:
    with suppress(psutil.Error, OSError):  # the pages come first
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5))
    with suppress(Timeout, KeyboardInterrupt, psutil.NoSuchProcess), lane_lock(lane).acquire(timeout=1):
        serve(lane, psutil.Process(int(server_id)))


if __name__ == "__main__":
    main(*sys.argv[1:])
