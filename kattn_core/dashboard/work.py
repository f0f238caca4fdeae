"""Long work from a page: a job that a visitor starts, follows and cancels."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from threading import Lock
from typing import Any, Generic, TypeVar

import streamlit as st
from cachetools import LRUCache, cached

from kattn_core.base.messages import Message, duration, say, worded
from kattn_core.base.request import Request
from kattn_core.base.result import Origin, Result
from kattn_core.dashboard import access, links, widgets
from kattn_core.dashboard.blocks import Canvas
from kattn_core.dashboard.navigation import choose_language
from kattn_core.figures.blocks import Chart
from kattn_core.figures.charts import loss_figure
from kattn_core.jobs import asking, queue, stored
from kattn_core.jobs.queue import Order, described, lane_of, order_for
from kattn_core.jobs.worker import ensure_workers, serving
from kattn_core.store import holdings
from kattn_core.studies.table import DATA, Study

Outcome = TypeVar("Outcome", bound=Result)
Redraw = Callable[[queue.Job], object]
_STATES = {
    "queued": Message("waiting"),
    "running": Message("running"),
    "done": Message("done"),
    "failed": Message("failed"),
    "cancelled": Message("cancelled"),
}


@dataclass(frozen=True)
class Task(Generic[Outcome]):
    """What is on screen, as the job that would answer it."""

    study: Study[Any, Outcome]
    order: Order
    title: str
    lane: str

    @staticmethod
    def of(study: Study[Any, Outcome], request: Request, title: str) -> "Task[Outcome]":
        """With no model in use. For one with a model, see `Chosen.task`."""
        return Task(study, order_for(request, precision=serving().precision), title, lane_of(study, request, 0))

    @property
    def id(self) -> str:
        return queue.job_id(self.study.name, self.order)

    def job(self) -> queue.Job | None:
        """As this visitor sees it, or None if it is for them to start. Equal work is done once, for all who ask."""
        thing, job, person = queue.thing_of(self.id), queue.get(self.id), access.person()
        is_open = job and job.state == "done" and links.openable([thing])
        if is_open or person in holdings.holders(thing) or not links.may_order(self.order):
            links.require(thing)
            return job and asking.as_seen_by(person, job)
        is_preview = self.study is DATA and self.order.things  # which opens with another person's upload
        return job if is_preview and person not in holdings.holders(self.order.things[0]) else None

    def start(self, is_stale: Redraw | None = None) -> None:
        """A finished job whose output `is_stale`, as after a deletion, is run again."""
        if not links.may_order(self.order):
            raise links.not_here()
        if self.lane not in ("reading", "download"):  # these store nothing that counts
            stored.require_room()
        stored.inherit()
        if is_stale and (job := queue.get(self.id)) and job.state == "done" and is_stale(job):
            queue.forget(job.id)
        asking.ask(access.person(), self.study.name, self.title, self.order, self.lane)
        ensure_workers()

    def follow(
        self, button: str | None = None, redraw: Redraw | None = None, is_stale: Redraw | None = None
    ) -> queue.Job | None:
        """Its job, with its progress shown. It starts at once, or with `button` when that is pressed."""
        job, place = self.job(), st.empty()
        if job and job.state == "done" and is_stale and is_stale(job):
            job = None
        if job is None and not links.may_order(self.order):
            raise links.not_here()
        is_wanted = job is None and button is None
        if not is_wanted and (job is None or job.state in ("failed", "cancelled")):
            with place.container():
                if job:
                    outcome(job)
                # The same key whatever the settings, so that a click counts for what is on screen by then.
                label = widgets.literal(say("Run again") if job else str(button))
                is_wanted = st.button(label, type="primary", key=f"start:{self.study.name}:{self._slot}")
        if is_wanted:
            self.start(is_stale)
            place.empty()
            job = self.job()
        if job and job.active:
            with place.container():
                watch(job, redraw)
        return job

    def result(self, button: str | None = None, is_stale: Redraw | None = None) -> Outcome | None:
        job = self.follow(button, is_stale=is_stale)
        return result_of(job) if job and job.state == "done" else None

    @property
    def _slot(self) -> str:
        """Tells apart the tasks of one study that a page shows together."""
        options = [self.order.options.get(name) for name in ("parts", "placebo", "name")]
        return str([*options, self.study.lane and self.order.data])


def jobs() -> Sequence[queue.Job]:
    """Those that this visitor may list: the active ones first, then the newest."""
    return asking.jobs_of(access.person())


@cached(LRUCache(8), key=lambda job: (job.id, job.created), lock=Lock())
def result_of(job: queue.Job) -> Any:
    return job.result()


def watch(shown: queue.Job, redraw: Redraw | None = None) -> None:
    """Progress that updates itself. The whole page is drawn again at the end, or when `redraw` changes."""
    seen, was_wanted = redraw(shown) if redraw else None, access.person() in asking.wanting(shown.id)

    @st.fragment(run_every=0.5 if shown.lane in ("reading", "short") else 1)
    def bar() -> None:
        choose_language()
        ensure_workers()
        job = queue.get(shown.id)
        has_withdrawn = was_wanted and access.person() not in asking.wanting(shown.id)
        if job is None or not job.active or has_withdrawn or (redraw and redraw(job) != seen):
            st.rerun()
        _progress(job)
        widgets.warnings(job.status.notes)
        widgets.note(*(note for note in job.status.notes if not widgets.is_warning(note)))
        if len(losses := job.status.losses) > 1:
            Canvas(Origin(job.title)).draw([Chart(f"loss-{job.id}", lambda: loss_figure(losses))])

    bar()


def _progress(job: queue.Job) -> None:
    status = job.status
    share, text = 0.0, say("Waiting for its turn. You can close this tab and come back.")
    if job.state == "running" and status.stage:
        share = min(1.0, status.done / max(1, status.total))
        text = f"{worded(status.stage)}: {share:.0%} ({status.done:,}/{status.total:,})"
        if status.seconds_left is not None:
            text = say("{progress}, about {left} left", progress=text, left=duration(status.seconds_left))
    elif job.state == "running" or time.time() - job.created < 5:
        text = say("Starting…")
    with widgets.row():
        st.progress(share, widgets.literal(text))
        person, wanting, key = access.person(), asking.wanting(job.id), f"cancel:{job.id}"
        if person in wanting:
            st.button(say("Cancel"), key=key, on_click=asking.withdraw, args=(person, job.id))
        if access.is_owner() and wanting != {person}:
            st.button(say("Cancel for everyone"), key=f"{key}:all", on_click=queue.cancel, args=(job.id,))


def outcome(job: queue.Job) -> None:
    """Of a job that failed or was cancelled."""
    if job.error:
        st.error(widgets.literal(job.error))
    else:
        st.info(say("This job was cancelled. Scans and training go on from where they stopped."))


def summary(job: queue.Job) -> list[str]:
    """What tells a job from the others: its kind, model and corpus, then its time, state and settings."""
    when = f"{datetime.fromtimestamp(job.created):%Y-%m-%d %H:%M}"
    details = [when, worded(_STATES[job.state]), *map(worded, described(job.settings))]
    return [f"{worded(job.study.title)}: {job.title}", " · ".join(filter(None, details))]
