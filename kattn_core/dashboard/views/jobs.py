"""A visitor's jobs, and the result of each."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import streamlit as st

from kattn_core.base.messages import say
from kattn_core.dashboard import address, blocks, links, navigation, shell, widgets, work
from kattn_core.dashboard.views import tagging, testing
from kattn_core.jobs import queue
from kattn_core.studies.table import DATA, EVALUATE, SCAN, TAG

_JOBS_A_PAGE = 8
# Results whose own page adds to what their presenter gives, such as links or a file.
_VIEWS: dict[str, Callable[[Any], None]] = {EVALUATE.name: testing.show_result, TAG.name: tagging.show_result}


def show(_: object) -> None:
    if job_id := address.get("job"):
        st.button(say("All jobs"), on_click=address.put, args=("job",), icon=":material/arrow_back:")
        _opened(job_id)
        return
    listed = [job for job in work.jobs() if job.active or job.kind != DATA.name]
    if not listed:
        widgets.line(say("No job has been run yet."))
    place = st.container()
    for job in listed[address.page("jobs_page", len(listed), _JOBS_A_PAGE)]:
        with place.container(border=True):
            _card(job)


def _opened(job_id: str) -> None:
    links.require(queue.thing_of(job_id))
    if (job := queue.get(job_id)) is None:
        raise links.not_here()
    if job.state != "done":
        _card(job)
        return
    widgets.line(*work.summary(job))
    result = work.result_of(job)
    shell.shows_models([job.request.model] if job.request.model else [])
    if view := _VIEWS.get(job.kind):
        view(result)
    else:
        blocks.show(result, job.study.present(result))


def _card(job: queue.Job) -> None:
    title, details = work.summary(job)
    widgets.line(title)
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.note(details)
        if job.state == "done" and job.kind == SCAN.name:
            saved = PurePath(job.request.options.get("saved", "")).name  # of a job that added a placebo
            navigation.link("corpus", say("Open"), scan=job.status.scan or saved, job=job.id)
        elif job.state == "done":
            st.button(
                say("Open"),
                key=f"open:{job.id}",
                type="tertiary",
                icon=":material/arrow_forward:",
                on_click=address.put,
                kwargs={"job": job.id},
            )
    if job.active:
        work.watch(job)
    elif job.state != "done":
        work.outcome(job)
