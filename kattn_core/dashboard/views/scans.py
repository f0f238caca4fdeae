"""Getting the Corpus page its scan: a new one through a job, or a saved one."""

from dataclasses import dataclass
from functools import lru_cache

import streamlit as st

from kattn_core.checkpoints import registry
from kattn_core.checkpoints.checkpoint import STARTER
from kattn_core.checkpoints.info import short_name
from kattn_core.dashboard import address, corpora, widgets, work
from kattn_core.dashboard.views.sentence import scoring_settings
from kattn_core.jobs import queue
from kattn_core.studies import repository
from kattn_core.studies.results import Scan
from kattn_core.studies.settings import MIN_DISTANCE, SPAN_SOURCES
from kattn_core.studies.sources import SAMPLE
from kattn_core.wording import say

_USUAL_COUNT = 1000


@dataclass(frozen=True)
class Opened:
    id: str
    scan: Scan


def prepare_sample(model: str) -> None:
    """Scan the sample with the starter in the background, once, so that the Corpus page opens on a picture."""
    if model == STARTER:
        wanted = work.request(
            model, corpora.choose(SAMPLE, _USUAL_COUNT), spans=None, weighting="rescaled", min_distance=MIN_DISTANCE
        )
        if work.find("scan", wanted) is None:
            work.start("scan", f"{model}, {SAMPLE}", wanted)


def chosen(model: str) -> Opened | None:
    """The scan that the address asks for, as far as it has got."""
    columns = st.columns([3, 1.6, 1.6, 1.6], vertical_alignment="bottom")
    with columns[3], st.popover(say("scans.saved"), width="stretch"):
        _saved()
    if saved := address.get("scan"):
        columns[0].button(say("scans.new"), on_click=address.put, kwargs={"scan": None}, icon=":material/arrow_back:")
        return _opened(saved)
    with columns[2], st.popover(say("scans.settings"), width="stretch"):
        spans = widgets.menu(say("setting.spans"), "spans", ("auto", *SPAN_SOURCES), "spans", help=say("help.spans"))
        settings = scoring_settings()
    if (choice := corpora.picker(columns, _USUAL_COUNT)) is None:
        return None
    wanted = work.request(model, choice, spans=None if spans == "auto" else spans, **settings)
    known = work.find("scan", wanted)
    if known and known.state == "done" and not repository.kept_folder(known.result["scan"]).exists():
        queue.forget(known.id)
    if choice.source != SAMPLE:
        corpora.preview(choice, expanded=known is None)
    if known is None and (checkpoint := registry.readable(model)) and (seen := checkpoint.trained_on(choice.corpus)):
        st.warning(say("scans.own_training", count=seen))
    button = None if choice.source == SAMPLE else say("scans.start", count=len(choice.corpus))
    job = work.follow("scan", f"{short_name(model)}, {choice.corpus.name}", wanted, button, redraw=_picture_number)
    return _opened(job.status["scan"]) if job and _picture_number(job) else None


def _picture_number(job: queue.Job) -> int:
    """Goes up after the first chunk and then whenever the scan has doubled, and the heatmaps are drawn again."""
    return _chunk_count(job.status["scan"]).bit_length() if "scan" in job.status else 0


def _chunk_count(scan_id: str) -> int:
    return len(repository.chunks_in(repository.kept_folder(scan_id)))


def _opened(scan_id: str) -> Opened:
    return Opened(scan_id, _read(scan_id, _chunk_count(scan_id)))


@lru_cache(maxsize=3)
def _read(scan_id: str, chunks: int) -> Scan:
    return repository.open_scan(repository.kept_folder(scan_id))


def _saved() -> None:
    names = {
        scan_id: f"{found.data} · {found.sentences:,} · {short_name(found.model.name)} · "
        f"{say(f'spans.{found.settings.spans}')} · {say(f'weighting.{found.settings.weighting}')} · {scan_id[:4]}"
        for scan_id, found in repository.kept_scans().items()
    }
    widgets.launcher(
        say("scans.open"), "saved_scan", names, _open, placeholder=say("scans.count", count=len(names)), width=560
    )
    uploaded = st.file_uploader(say("scans.import"), type="zip", key="scan_file")
    if uploaded is not None and st.session_state.get("imported") != uploaded.file_id:
        st.session_state["imported"] = uploaded.file_id
        _open(repository.import_scan(uploaded.getvalue(), uploaded.name))


def _open(scan_id: str) -> None:
    address.put(scan=scan_id, layer=None, head=None)
