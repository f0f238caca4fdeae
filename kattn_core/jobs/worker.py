"""The process that runs one lane's jobs. The server starts one for each lane that has work and no worker."""

import json
import logging
import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import psutil
from filelock import FileLock, Timeout

from kattn_core.base.messages import Clock, InputError, Message, Step, user_message
from kattn_core.base.processes import hide_gpus_from, start_module
from kattn_core.base.request import Request
from kattn_core.corpora.rule_tables import WithRules
from kattn_core.jobs import asking, queue
from kattn_core.jobs.uploads import open_rules, open_source, splits_of_source
from kattn_core.loading.cache import ModelCache
from kattn_core.loading.options import DataOptions, ModelOptions
from kattn_core.store.holdings import OWNER, holders, thing_at
from kattn_core.store.storage import home, watching_writes
from kattn_core.studies import resolver
from kattn_core.text.mending import Rules
from kattn_core.text.sentence import Corpus
from kattn_core.training.recipe import CharacterHeadRequest
from kattn_core.training.result import Trained

if TYPE_CHECKING:
    from kattn_core.model.model import Model

IDLE_SECONDS = 300  # keeps its model loaded for the next job, then gives the memory back
_GRACE_SECONDS = {"train": 120}  # for a job to stop by itself; training first saves a checkpoint
_MODELS = ModelCache(size=2)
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
                arguments = __name__, lane, str(os.getpid()), json.dumps(_serving.to_text())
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


class _Cancelled(BaseException):
    """Not an Exception, so that no library on the way up mistakes it for a failure of its own."""


class Reporter:
    """Writes a job's progress to the queue, and stops the job once it is cancelled or its server is gone."""

    def __init__(self, job: queue.Job, server: psutil.Process) -> None:
        self._job, self._server, self._clock = job, server, Clock()
        self._status = queue.Status(losses=job.status.losses, scan=job.status.scan, furthest=job.status.furthest)
        self._got_further = False
        self._written, self._products = 0.0, set[str]()

    def __call__(self, step: Step) -> None:
        if step.scan:  # which it may find whole, and never write
            self._record(f"scan:{step.scan}")
        before, losses = self._status, self._status.losses
        if "loss" in step.figures:
            losses = (*(point for point in losses if point[0] < step.done), (step.done, step.figures["loss"]))
        left = None if step.notes else self._clock.seconds_left(step)
        stage = step.stage if isinstance(step.stage, Message) else Message.from_stored(step.stage)
        self._status = replace(before, stage=stage, done=step.done, total=step.total, seconds_left=left, losses=losses)
        self._status = replace(self._status, notes=step.notes or before.notes, scan=step.scan or before.scan)
        if step.done > before.furthest.get(str(stage), 0):
            self._status = replace(self._status, furthest=before.furthest | {str(stage): step.done})
            self._got_further = True
        if stage != before.stage or step.figures or step.notes or time.monotonic() - self._written > 0.5:
            self._write()

    def before_writing(self, path: Path) -> None:
        """What a job stores is for those who asked for it, and goes with its upload."""
        if product := thing_at(path):
            if queue.get(self._job.id) is None:  # deleted with its upload, whose sentences must not come back
                raise _Cancelled
            self._record(product)

    def _record(self, product: str) -> None:
        if product not in self._products:
            self._products.add(product)
            asking.record_product(self._job, product)

    def _write(self) -> None:
        self._written = time.monotonic()
        if not _alive(self._server):
            queue.update(self._job.id, state="queued", attempts=0)
            raise SystemExit
        attempts = 0 if self._got_further else self._job.attempts + 1  # only those without progress count
        if not queue.update(self._job.id, status=self._status, attempts=attempts):
            raise _Cancelled


class JobResolver(resolver.Resolver):
    """Finds what a page names: a model that may be loaded already, and never a server's path for a corpus."""

    def load(self, name: str | None) -> "Model":
        return _MODELS.load(name or str(self.chosen.model), self.chosen, self.progress)

    def corpus(self, takes_all: bool = False) -> Corpus:
        data, is_whole = self.data, self.reading.keep_paragraphs
        return open_source(str(data.data), data.sample, data.seed, self.progress, takes_all, keep_paragraphs=is_whole)

    def texts(self) -> Corpus:
        return self.corpus(takes_all=True)

    def corpus_named(self, name: str) -> Corpus:
        return open_source(name, progress=self.progress)

    def rules(self, request: WithRules) -> Rules:
        return open_rules(request.rules) if request.rules else Rules()

    def splits_of(self, name: str) -> tuple[str, str | None]:
        return splits_of_source(name)


def _serve(lane: str, server: psutil.Process, options: ModelOptions) -> None:
    idle_since = time.monotonic()
    while _alive(server) and time.monotonic() - idle_since < IDLE_SECONDS:
        if job := queue.claim(lane):
            ended = threading.Event()
            threading.Thread(target=_end_if_stuck, args=(job, server, ended), daemon=True).start()
            run(job, server, options)
            ended.set()
            idle_since = time.monotonic()
        else:
            time.sleep(0.1)


def run(job: queue.Job, server: psutil.Process, options: ModelOptions) -> None:
    try:
        order, reporter = job.request, Reporter(job, server)
        chosen = replace(options, model=order.model, tagging=order.tagging)
        names = JobResolver(
            chosen, DataOptions(data=order.data, sample=order.sample, seed=order.seed), progress=reporter
        )
        with watching_writes(reporter.before_writing):
            result = resolver.run(_request_of(job), names)
        if isinstance(result, Trained):  # a run writes nothing if the same one has finished before
            reporter.before_writing(home("models") / Path(result.name).name)
        queue.update(job.id, state="done", result=result)
    except _Cancelled:
        pass
    except Exception as error:
        message = user_message(error)
        if message is None:
            logging.exception("Job %s failed", job.id)
            message = Message(
                "The job hit a fault in kattn ({kind}). The server's log has the details.", kind=type(error).__name__
            )
        with suppress(sqlite3.OperationalError):  # on a full disk it stays running, and is taken up again
            queue.update(job.id, state="failed", error=message)


def _request_of(job: queue.Job) -> Request:
    """A visitor's character head goes onto a copy for that job alone, since the model may be someone else's."""
    if isinstance(job.settings, CharacterHeadRequest) and holders(job.thing) - {OWNER}:
        name = f"{Path(str(job.request.model)).name}-characters-{job.id[:8]}"
        return replace(job.settings, out=str(home("models") / name))
    return job.settings


def _end_if_stuck(job: queue.Job, server: psutil.Process, ended: threading.Event) -> None:
    """A job that waits on the network reports nothing, and so never learns that it should stop."""
    while not ended.wait(1):
        with suppress(sqlite3.Error, InputError):
            now = queue.get(job.id)
            is_wanted = now is not None and now.active and _alive(server)
            if not is_wanted and not ended.wait(_GRACE_SECONDS.get(job.lane, 10)):
                os._exit(0)


def _alive(server: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(server.is_running() and server.status() != psutil.STATUS_ZOMBIE)
    return False


def main(lane: str, server_id: str, model_options: str) -> None:
    options = ModelOptions.from_text(json.loads(model_options))
    hide_gpus_from(options.device)
    with suppress(psutil.Error, OSError):  # the pages come first
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5))
    with suppress(Timeout, KeyboardInterrupt, psutil.NoSuchProcess, InputError), lane_lock(lane).acquire(timeout=1):
        _serve(lane, psutil.Process(int(server_id)), options)


if __name__ == "__main__":
    main(*sys.argv[1:])
