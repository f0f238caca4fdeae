"""The latest training runs: their progress, what they stop to ask, and their verdicts."""

from dataclasses import replace

import streamlit as st

from kattn_core.base.wording import say
from kattn_core.dashboard import access, address, widgets, work
from kattn_core.dashboard.blocks import Canvas
from kattn_core.dashboard.views import offer
from kattn_core.evaluation import empty_rows
from kattn_core.jobs import queue
from kattn_core.jobs.launch import serving
from kattn_core.jobs.order import order_for
from kattn_core.loading import registry
from kattn_core.studies.table import FIT_CHARACTERS, TRAIN
from kattn_core.studies.training.presenter import verdict
from kattn_core.training.type_plan import slip_answers

_FINISHED_SHOWN = 3


def show() -> None:
    widgets.scroll_target("runs")
    jobs = [job for job in work.jobs() if job.study in (TRAIN, FIT_CHARACTERS)]
    for job in [*(job for job in jobs if job.active), *[job for job in jobs if not job.active][:_FINISHED_SHOWN]]:
        with st.container(border=True):
            _card(job)


def _card(job: queue.Job) -> None:
    title, details = work.summary(job)
    widgets.line(title)
    answers = _answers(job) if job.state == "failed" and access.may("train") else []
    if not answers:
        widgets.note(details)
    if job.active:
        work.watch(job, redraw=lambda latest: latest.state)
    elif answers:
        _ask(job, answers)
    elif job.state != "done":
        work.outcome(job)
        if access.may("train") and st.button(say("Run again"), key=f"again:{job.id}"):
            work.run_again(job)
            st.rerun()
    elif registry.readable((trained := work.result_of(job)).name) is None:
        widgets.note(say("Its model has been deleted."))
    else:
        Canvas(trained.origin(), key=job.id).draw(list(verdict(trained)))
        widgets.warnings(trained.notes)
        st.button(
            say("Use this model"),
            key=f"use:{job.id}",
            on_click=address.put,
            args=("section", "layer", "head"),
            kwargs={"model": trained.name},
        )


def _answers(job: queue.Job) -> list[tuple[str, str, str]]:
    """If it stopped to ask: each answer's label, and the setting and text that it stands for."""
    if empty_rows.is_question(job.error):
        return [(label, "empty_rows", answer) for answer, label in empty_rows.ANSWERS.items()]
    labels = {"type_map": say("Correct it"), "new_types": say("It is a new type")}
    return [(labels[setting], setting, text) for setting, text in slip_answers(job.error).items()]


def _ask(job: queue.Job, answers: list[tuple[str, str, str]]) -> None:
    if (number := widgets.question(job.error or "", [label for label, *_ in answers], job.id)) is None:
        return
    _, setting, text = answers[number]
    request = replace(job.settings, **{setting: job.settings.parsed(setting, text)})
    order = order_for(request, job.request.model, job.request.tagging, precision=serving().precision)
    offer.start_training(work.Task(job.study, order, job.title, job.lane))
    queue.forget(job.id)
    st.rerun()
