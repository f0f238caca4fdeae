"""Long work from a page: a job that any visitor can start, follow and cancel."""

import os
from collections.abc import Callable

import streamlit as st

from kattn_core import __version__
from kattn_core.arrays import Json
from kattn_core.checkpoints import registry
from kattn_core.dashboard import widgets
from kattn_core.dashboard.corpora import Choice
from kattn_core.dashboard.navigation import choose_language
from kattn_core.figures.charts import loss_figure
from kattn_core.jobs import queue
from kattn_core.jobs.launch import ensure_workers
from kattn_core.studies.manifest import METHOD
from kattn_core.wording import say


def request(model: str, corpus: Choice, **options: object) -> Json:
    """All that a result depends on, so that equal requests share one job and a changed model gets a new one."""
    used = [model, *(name for key in ("other", "tagger") if isinstance(name := options.get(key), str))]
    stamp = [
        __version__,
        METHOD,
        os.environ.get("KATTN_PRECISION"),
        corpus.corpus.fingerprint,
        *map(registry.stamp, used),
    ]
    return {"model": model, "data": corpus.source, "sample": corpus.sample, "options": options, "stamp": stamp}


def find(kind: str, wanted: Json) -> queue.Job | None:
    return queue.get(queue.job_id(kind, wanted))


def start(kind: str, title: str, wanted: Json) -> None:
    queue.submit(kind, title, wanted)
    ensure_workers()


def follow(
    kind: str, title: str, wanted: Json, button: str | None = None, redraw: Callable[[queue.Job], object] | None = None
) -> queue.Job | None:
    """The job for a request, with its progress shown. It starts at once, or with `button` when that is pressed."""
    job = find(kind, wanted)
    if job is None and button is None:
        start(kind, title, wanted)
        job = find(kind, wanted)
    if job and job.active:
        watch(job, redraw)
    elif job is None or job.state != "done":
        if job:
            widgets.error(job.error or say("job.cancelled"))
        label = say("job.again") if job else str(button)
        st.button(
            label, type="primary", key=f"start:{queue.job_id(kind, wanted)}", on_click=start, args=(kind, title, wanted)
        )
    return job


def result(kind: str, title: str, wanted: Json, button: str | None = None) -> Json | None:
    job = follow(kind, title, wanted, button)
    return job.result if job and job.state == "done" else None


def watch(shown: queue.Job, redraw: Callable[[queue.Job], object] | None = None) -> None:
    """Progress that updates itself. The whole page is drawn again at the end, or when `redraw` changes."""
    seen = redraw(shown) if redraw else None

    @st.fragment(run_every=1)
    def bar() -> None:
        choose_language()
        ensure_workers()
        job = queue.get(shown.id)
        if job is None or not job.active or (redraw and redraw(job) != seen):
            st.rerun()
        _progress(job, "page")
        if len(job.status.get("losses", ())) > 0:
            widgets.figure(loss_figure(job.status["losses"]), f"loss-{job.id}")

    bar()


def list_active() -> None:
    if jobs := queue.active():
        widgets.line(say("job.active"))
        for job in jobs:
            widgets.note(f"{say(f'job.kind.{job.kind}')}: {job.title}")
            _progress(job, "list")


def _progress(job: queue.Job, place: str) -> None:
    status = job.status
    bar, cancel = st.columns([6, 1] if place == "page" else [2, 1], vertical_alignment="bottom")
    if job.state == "running" and "stage" in status:
        text = widgets.progress_text(status["stage"], status["done"], status["total"], status["seconds_left"])
        bar.progress(min(1.0, status["done"] / max(1, status["total"])), text)
    else:
        bar.progress(0, say(f"job.{job.state}"))
    cancel.button(
        say("job.cancel"), key=f"cancel:{place}:{job.id}", on_click=queue.cancel, args=(job.id,), width="stretch"
    )
