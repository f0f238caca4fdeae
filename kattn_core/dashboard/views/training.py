"""Starting a training run, and following it."""

import shlex
from dataclasses import asdict
from pathlib import Path

import streamlit as st

from kattn_core.arrays import Json
from kattn_core.checkpoints.info import short_name
from kattn_core.dashboard import access, address, corpora, models, widgets, work
from kattn_core.figures.charts import loss_figure
from kattn_core.figures.style import number
from kattn_core.jobs import queue
from kattn_core.studies.sources import UPLOAD
from kattn_core.studies.training.recipe import Recipe
from kattn_core.wording import say


def show(model: str) -> None:
    for job in queue.latest("train", 100):
        if job.state == "done" and not Path(job.result["path"]).exists():
            queue.forget(job.id)
    for job in queue.latest("train", 3):
        _run(job)
    if not access.may("train"):
        st.info(say("train.not_allowed"))
        return
    st.header(say("train.new"), anchor=False)
    widgets.line(say("train.about"))
    columns = st.columns([3, 1.6, 3.2], vertical_alignment="bottom")
    base = columns[2].text_input(say("train.base"), Recipe.base, help=say("help.train_base")).strip()
    limit = columns[1].number_input(
        say("corpora.count"), 1, value=None, placeholder=say("figure.all"), help=say("help.train_count")
    )
    source = corpora.source_picker(columns[0], "klue-train")
    if not source:
        return
    if source.startswith(UPLOAD):
        corpora.preview(choice := corpora.choose(source), expanded=True)
    recipe = Recipe(base, source, limit=limit, **_settings())
    if not source.startswith(UPLOAD):
        st.code(shlex.join(["kattn", "train", *recipe.arguments()]), language=None, wrap_lines=True)
    if st.button(say("train.start"), type="primary"):
        models.require_permission(base)
        work.start(
            "train",
            f"{short_name(base)}, {choice.corpus.name if source.startswith(UPLOAD) else source}",
            {"recipe": asdict(recipe)},
        )
        st.rerun()


def _settings() -> Json:
    epochs, rate, batch, rank = st.columns(4)
    return {
        "epochs": epochs.number_input(say("train.epochs"), 0.01, 1000.0, Recipe.epochs, 1.0),
        "learning_rate": rate.number_input(
            say("train.rate"), 1e-8, 1.0, Recipe.learning_rate, 1e-5, "%.1e", help=say("help.rate")
        ),
        "batch_size": batch.number_input(say("train.batch"), 1, 4096, Recipe.batch_size),
        "lora_rank": rank.number_input(say("train.rank"), 0, 256, Recipe.lora_rank, help=say("help.rank")),
        "first_subwords": st.checkbox(say("train.first_subwords"), help=say("help.first_subwords")),
    }


def _run(job: queue.Job) -> None:
    with st.container(border=True):
        widgets.line(f"{say('job.kind.train')}: {job.title}")
        if job.active or (job.state != "done" and access.may("train")):
            work.follow("train", job.title, job.request, say("job.again"))
        elif job.state == "done":
            st.success(widgets.literal(say("train.done", name=job.result["name"], f1=number(job.result["entity_f1"]))))
            st.button(
                say("train.use"),
                key=f"use:{job.id}",
                on_click=address.put,
                kwargs={"model": job.result["name"], "section": None},
            )
            if job.status.get("losses"):
                widgets.figure(loss_figure(job.status["losses"]), f"loss-{job.id}")
