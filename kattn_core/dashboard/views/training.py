"""Starting a training run or the fitting of a character head, and following it."""

import shlex

import streamlit as st

from kattn_core.base.wording import Message, say, worded
from kattn_core.dashboard import access, address, corpora, forms, models, widgets, work
from kattn_core.dashboard.blocks import Canvas
from kattn_core.dashboard.views import offer
from kattn_core.jobs import queue, stored
from kattn_core.jobs.uploads import SAMPLE, UPLOAD
from kattn_core.loading import registry
from kattn_core.model.info import short_name
from kattn_core.studies.table import FIT_CHARACTERS, TRAIN
from kattn_core.studies.training.presenter import headline
from kattn_core.training.recipe import KLUE_TRAIN, CharacterHeadRequest, TrainingRequest
from kattn_core.training.splits import require_enough

_FINISHED_SHOWN = 3
_KINDS = {
    "paper": Message("The paper's model"),
    "own": Message("A tagger of my own"),
    "characters": Message("A character head"),
}
_MAIN_SETTINGS = ("epochs", "learning_rate", "batch_size", "lora_rank", "limit")


def show(chosen: models.Chosen) -> None:
    widgets.scroll_target("runs")
    jobs = [job for job in queue.everything() if job.study in (TRAIN, FIT_CHARACTERS)]
    for job in [*(job for job in jobs if job.active), *[job for job in jobs if not job.active][:_FINISHED_SHOWN]]:
        _card(job)
    has_corpus = address.get("from") or address.get("data")
    kind = widgets.switch(say("What to train"), "train", _KINDS, default="own" if has_corpus else "paper")
    if kind == "paper":
        offer.show()
    elif not access.may("train"):
        st.info(widgets.literal(f"{say('On this server, only its owner can start training.')} {worded(access.WAY_IN)}"))
    elif kind == "own":
        _tagger(chosen)
    else:
        _character_head(chosen)


def _tagger(chosen: models.Chosen) -> None:
    widgets.note(
        say(
            "To train on from the model in use with corrected sentences, give {name} as the base model.",
            name=chosen.name if access.may("paths") else short_name(chosen.name),
        )
    )
    with widgets.row():
        texts = forms.settings(TrainingRequest, "base", width=360)
        pickers = _pickers()
    with widgets.row():
        texts |= forms.settings(TrainingRequest, *_MAIN_SETTINGS, width=140)
        with st.popover(say("More")):
            texts |= forms.settings(
                TrainingRequest, *(name for name in forms.labelled(TrainingRequest) if name not in texts), width=340
            )
    if (sources := _sources(*pickers, TrainingRequest.from_text(texts).limit)) is None:
        return
    data, eval_data, name = sources
    request = TrainingRequest.from_text(texts, data=data, eval_data=eval_data)
    if not any(source.startswith(UPLOAD) for source in (data, eval_data or "")):
        st.code(shlex.join(["kattn", "train", *request.arguments()]), language=None, wrap_lines=True)
    if st.button(say("Start training"), type="primary"):
        models.require_permission(request.base)
        offer.start_training(work.Task.of(TRAIN, request, title=f"{short_name(request.base)}, {name}"))
        st.rerun()


def _character_head(chosen: models.Chosen) -> None:
    widgets.line(
        say(
            "A character head lets {name} end a name inside a token, so that a fused particle is left out. The model's "
            "own weights and its attention stay as they are. It is best fitted on the model's training sentences, and "
            "takes little more than one pass over them.",
            name=short_name(chosen.name),
        )
    )
    with widgets.row():
        pickers, texts = _pickers(), forms.settings(CharacterHeadRequest, "limit", width=150)
    if (sources := _sources(*pickers, CharacterHeadRequest.from_text(texts).limit)) is None:
        return
    request = CharacterHeadRequest.from_text(texts, data=sources[0], eval_data=sources[1])
    if st.button(say("Fit the character head"), type="primary"):
        offer.start_training(work.Task.of(FIT_CHARACTERS, request, chosen, title=sources[2]))
        st.rerun()


def _pickers() -> tuple[corpora.Picker, corpora.Picker]:
    held_out = Message("A validation split, or 5% held out")
    return corpora.Picker(None, default="klue-train"), corpora.Picker(
        None, say("Figures from"), "none", "eval_", held_out
    )


def _sources(
    training: corpora.Picker, testing: corpora.Picker, limit: int | None
) -> tuple[str, str | None, str] | None:
    """The two sources and the first one's name. What can be checked without a download is checked now."""
    data, eval_data = training.source(), testing.source()
    if data is None or (eval_data is None and testing.kind != "none"):
        return None
    name = data
    for source, key in ((data, ""), (eval_data, "eval_")):
        if source and (source == SAMPLE or source.startswith(UPLOAD)):
            if (corpus := corpora.read(source, key)) is None:
                return None
            corpora.require_labels(corpus)
            name = name if key else corpus.preview.name
            if eval_data is None:
                require_enough(name, min(corpus.count, limit or corpus.count))
    if limit and eval_data is None and data != KLUE_TRAIN:
        require_enough(name, limit)
    return data, eval_data, name


def _card(job: queue.Job) -> None:
    title, details = work.summary(job)
    with st.container(border=True):
        widgets.line(title)
        widgets.note(details)
        if job.active:
            work.watch(job)
        elif job.state != "done":
            work.outcome(job)
            if access.may("train") and st.button(say("Run again"), key=f"again:{job.id}"):
                stored.require_room()
                queue.restart(job.id)
                st.rerun()
        elif registry.readable((found := work.result_of(job)).name) is None:
            widgets.note(say("Its model has been deleted."))
        else:
            Canvas(found.origin()).draw([headline(found)])
            widgets.warnings(found.notes)
            chosen = {"model": found.name}
            st.button(
                say("Use this model"),
                key=f"use:{job.id}",
                on_click=address.put,
                args=("section", "layer", "head"),
                kwargs=chosen,
            )
