"""Training runs: the offer of the paper's model, and the latest runs' progress, questions and results."""

from dataclasses import replace

import streamlit as st

from kattn_core.base.messages import say, worded
from kattn_core.base.progress import duration
from kattn_core.dashboard import access, address, models, navigation, widgets, work
from kattn_core.dashboard.blocks import Canvas
from kattn_core.evaluation import schema
from kattn_core.jobs import queue
from kattn_core.jobs.launch import serving
from kattn_core.jobs.queue import order_for
from kattn_core.loading import registry
from kattn_core.studies.table import FIT_CHARACTERS, TRAIN
from kattn_core.studies.training.presenter import verdict
from kattn_core.training.recipe import QUICK_RECIPE, Recipe
from kattn_core.training.result import Trained
from kattn_core.training.type_plan import slip_answers

_FINISHED_SHOWN = 3


def show_offer() -> None:
    device = models.device()
    from kattn_core.model.devices import device_name
    from kattn_core.training.forecast import DOWNLOAD_MB, PUBLISHED_F1, price_on_klue

    full, quick = price_on_klue(Recipe(), device), price_on_klue(QUICK_RECIPE, device)
    with st.container(border=True):
        widgets.line(
            say(
                "The paper's model is KLUE RoBERTa, fine-tuned on KLUE-NER. It costs a download of {download} MB, "
                "about {memory:.0f} GB of memory, and about {time} on this {device}, judging by a few measured steps. "
                "KLUE publishes an entity F1 of {f1} for it.",
                download=DOWNLOAD_MB,
                memory=full.memory_gb,
                time=duration(full.seconds),
                device=device_name(device),
                f1=PUBLISHED_F1,
            )
        )
        if not access.may("train"):
            widgets.note(f"{say('On this server, only its owner can start training.')} {worded(access.WAY_IN)}")
            return
        with widgets.row():
            if st.button(say("Train the paper's model"), type="primary"):
                _start(Recipe())
            if st.button(
                say("Quick recipe for a laptop, about {time}", time=duration(quick.seconds)), key="quick recipe"
            ):
                _start(QUICK_RECIPE)
        widgets.note(
            say(
                "The quick recipe takes one pass over {count:,} sentences, and will tag less well. Either becomes the "
                "default model if it tests well. Both label every token, where the paper says that it labels only "
                "first subwords.",
                count=QUICK_RECIPE.limit,
            )
        )


def start_training(task: work.Task[Trained]) -> None:
    """A run that was finished and has since been deleted is run again."""
    task.start(is_stale=lambda job: registry.readable(work.result_of(job).name) is None)
    widgets.bring_into_view("runs")


def _start(recipe: Recipe) -> None:
    start_training(work.Task.of(TRAIN, recipe, title=f"{recipe.base}, {recipe.data}"))
    navigation.go_to("models", section="train")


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
    if schema.is_question(job.error):
        return [(label, "empty_rows", answer) for answer, label in schema.ANSWERS.items()]
    labels = {"type_map": say("Correct it"), "new_types": say("It is a new type")}
    return [(labels[setting], setting, text) for setting, text in slip_answers(job.error).items()]


def _ask(job: queue.Job, answers: list[tuple[str, str, str]]) -> None:
    if (number := widgets.question(job.error or "", [label for label, *_ in answers], job.id)) is None:
        return
    _, setting, text = answers[number]
    request = replace(job.settings, **{setting: job.settings.parsed(setting, text)})
    order = order_for(request, job.request.model, job.request.tagging, precision=serving().precision)
    start_training(work.Task(job.study, order, job.title, job.lane))
    queue.forget(job.id)
    st.rerun()
