"""Choosing models by their listed names, and the copies that all visitors share."""

import os
import re
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st

from kattn_core.base.messages import InputError, say, worded
from kattn_core.base.processes import importing
from kattn_core.base.request import Request
from kattn_core.dashboard import access, address, links, sentences, widgets, work
from kattn_core.dashboard.corpora import Choice
from kattn_core.jobs.queue import lane_of, order_for
from kattn_core.jobs.worker import serving
from kattn_core.loading import registry
from kattn_core.loading.cache import ModelCache, models_in_memory
from kattn_core.loading.finding import STARTER, awaits_download
from kattn_core.loading.options import TAGGINGS
from kattn_core.model.checkpoint import CHECKPOINTS
from kattn_core.model.info import distinct_names, short_name
from kattn_core.studies.download import DownloadRequest
from kattn_core.studies.table import DOWNLOAD, Study

if TYPE_CHECKING:
    from kattn_core.model.model import Model

_SHARED = ModelCache(size=models_in_memory())
# The keys of the address that mean nothing, or something else, for another model.
_OF_HEADS = ("layer", "head", "off", "heads", "cut_layers", "ranges")
_OF_RESULTS = ("scan", "job", "measured", "other", "base", "tagger", "answer", "about", "occurrence")
_ABOUT_THE_MODEL = (*_OF_HEADS, *_OF_RESULTS, *sentences.ABOUT_THE_READING)
_one_importer = threading.Lock()  # transformers' lazy modules can't be imported from two threads at once


@dataclass(frozen=True)
class Chosen:
    """The model in use, and whether its tags are read by character or by token. Nothing is loaded yet."""

    name: str
    tagging: str

    def load(self, name: str | None = None) -> "Model":
        """This model, or another that is read in the same way."""
        name = name or self.name
        require_downloaded(name)
        with st.spinner(widgets.literal(say("Loading {name}…", name=short_name(name)))):
            import_libraries()
            return _SHARED.load(name, replace(serving(), tagging=self.tagging))

    def task(
        self, study: Study[Any, work.Outcome], request: Request, corpus: Choice | None = None, title: str = ""
    ) -> work.Task[work.Outcome]:
        require_downloaded(self.name)
        source, sample, seed = (corpus.source, corpus.sample, corpus.seed) if corpus else (None, None, 0)
        order = order_for(request, self.name, self.tagging, source, sample, seed, serving().precision)
        parts = [short_name(self.name), title, f"{corpus.preview.name} ({corpus.count:,})" if corpus else ""]
        lane = lane_of(study, request, corpus.characters if corpus else 0)
        return work.Task(study, order, ", ".join(filter(None, parts)), lane)

    def result(
        self, study: Study[Any, work.Outcome], request: Request, corpus: Choice, button: str | None, title: str = ""
    ) -> work.Outcome:
        """Of a job, which the rest of the page waits for. It starts at once, or with `button` when that is pressed."""
        if (result := self.task(study, request, corpus, title).result(button)) is None:
            raise widgets.Waiting
        return result


def labels_for(names: list[str], sparing: Collection[str | None] = ()) -> dict[str, str]:
    """For a menu. It leaves out the checkpoints that a run kept, but for those in `sparing`."""
    shown = {*links.added_models(), *sparing}
    names = [name for name in names if name in shown or Path(name).parent.name != CHECKPOINTS]
    return {name: _label(name, short) for name, short in zip(names, distinct_names(names), strict=True)}


def _label(name: str, short: str) -> str:
    """What tells a model from its like comes first, since a menu cuts off the end."""
    if registry.is_hub_name(name):
        owner, _, model = name.partition("/")
        return f"{model} ({owner})"
    checkpoint = registry.readable(name) if re.search("-ner-[0-9a-f]{6}$", name) else None  # nobody gave it a name
    if checkpoint and "finished" in checkpoint.record:
        finished = datetime.fromisoformat(checkpoint.record["finished"]).astimezone()
        return f"{finished:%m-%d %H:%M}, {checkpoint.record['data']['name']} ({short})"
    return short


def usual_model() -> str:
    return serving().model or os.environ.get("KATTN_MODEL") or registry.default()


def chooser() -> Chosen:
    names, wanted = links.listed_models(), address.get("model")
    earlier = st.session_state.get("model")
    usual = earlier if earlier in names else usual_model()
    offered = labels_for(names, sparing=[wanted or usual])
    if wanted and wanted not in names:
        offered[wanted] = say("not listed")
    labels = {name: say("Model: {name}", name=label) for name, label in offered.items()}
    name = widgets.menu(
        say("Model"), "model", labels, default=usual, clears=_ABOUT_THE_MODEL, label_visibility="collapsed", width=300
    )
    if name not in names:
        raise InputError(
            "This link is for the model {name}, which is not listed here. Add it, or choose another.", name=name[:200]
        )
    if registry.is_private(name):
        links.require(f"model:{name}")
    st.session_state["model"] = name
    address.keep(model=name)
    tagging = address.carried("tagging", serving().changed().get("tagging"))
    return Chosen(name, str(tagging) if tagging in TAGGINGS else "characters")


def described(name: str) -> str:
    if name == STARTER:
        return say("The starter is kattn's own tagger, not that of Shin and Jang's paper.")
    checkpoint = registry.readable(name)
    is_paper = checkpoint is not None and registry.is_papers_kind(checkpoint.record)
    return say("{name} is a fine-tuned KLUE RoBERTa, as in the paper.", name=short_name(name)) if is_paper else ""


def device() -> str:
    import_libraries()
    from kattn_core.model.devices import choose_device

    return choose_device(serving().device)


def device_lines() -> list[str]:
    """Its name, then why a GPU goes unused, if one does."""
    chosen = device()
    from kattn_core.model.devices import device_notes

    return [worded(note) for note in device_notes(chosen)]


def require_downloaded(name: str) -> None:
    """A download is a job, so that it outlives a reload, and every visitor follows the same one."""
    while wanted := awaits_download(name):
        task = work.Task.of(DOWNLOAD, DownloadRequest(name=wanted), title=wanted)
        widgets.line(say("{name} is downloaded once, at its first use. It goes on if you close this tab.", name=wanted))
        job = task.follow(is_stale=lambda _: awaits_download(name) == wanted)
        if job is None or job.state != "done" or awaits_download(name) == wanted:
            raise widgets.Waiting


def require_permission(name: str) -> None:
    """For a name that a visitor typed: it must be listed already, or be a hub name that they may fetch."""
    if name in links.listed_models() or access.may("paths"):
        return
    if not access.may("hub"):
        raise InputError(
            "{name} is not listed, and this server doesn't let visitors fetch models. {way_in}",
            name=name,
            way_in=access.WAY_IN,
        )
    if not registry.is_hub_name(name):
        raise InputError(
            "{name} is not a hub name, and visitors can't name folders. Give one like klue/roberta-base.", name=name
        )


def import_libraries() -> None:
    """Call it before importing anything that needs torch."""
    with _one_importer, importing():
        import_module("kattn_core.loading.load")


def warm_up() -> None:
    """Load the usual model, as the server does while the browser is still opening."""
    with suppress(InputError):  # the first page says what is wrong
        import_libraries()
        if not awaits_download(name := usual_model()):
            _SHARED.load(name, serving())
