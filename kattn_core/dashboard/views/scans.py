"""Getting the Corpus page its scan: a new one through a job, or a saved one."""

from collections.abc import Hashable
from itertools import product
from pathlib import Path
from threading import Lock

import streamlit as st
from cachetools import LRUCache, cached

from kattn_core.base.messages import InputError, say, worded
from kattn_core.dashboard import address, corpora, links, models, shell, widgets
from kattn_core.jobs import queue, stored
from kattn_core.jobs.worker import serving
from kattn_core.loading import registry
from kattn_core.loading.finding import STARTER
from kattn_core.patterns.catalogue import BUILT_IN, PAPER_PATTERNS, REVERSED, Patterns, named, title_of
from kattn_core.patterns.rules import ROLES
from kattn_core.scans import repository
from kattn_core.scans.chunks import chunk_numbers
from kattn_core.scans.saved import Scan
from kattn_core.studies.scan.schema import ScanRequest
from kattn_core.studies.table import SCAN

_USUAL_COUNT = 1000
_SHOWN_ELSEWHERE = ("patterns", "baseline", "least_effect", "placebo")


def _further_patterns() -> str | None:
    """The names of those besides the paper's, as a request reads them."""
    links_of_names = (f"{who}_to_{what}" for who, what in product(ROLES, repeat=2))
    asked = Patterns.of(address.get("patterns") or "")
    offered = [*BUILT_IN, "alignment" + REVERSED, "cohesion" + REVERSED, *filter(named, links_of_names), *asked]
    names = {name: worded(title_of(name)) for name in offered if name not in PAPER_PATTERNS}
    with st.popover(say("More patterns")):
        chosen = address.several(say("Also scan"), "patterns", names, placeholder=say("None"), width=420)
        widgets.note(say("Tokens are a name's own, or those just before and after it."))
    return ",".join(chosen) or None


def chosen_scan(chosen: models.Chosen) -> Scan | None:
    """The scan that the address asks for, as far as it has got."""
    with widgets.row():
        if saved := address.get("scan"):
            st.button(say("Scan another corpus"), on_click=_open, args=(None,), icon=":material/arrow_back:")
        else:
            picker, texts = corpora.study_controls(ScanRequest, _USUAL_COUNT, _SHOWN_ELSEWHERE)
            texts["patterns"] = _further_patterns()
        with st.popover(say("Saved scans")):
            _saved()
    if saved:
        links.require(f"scan:{saved}")
        shell.shows_models([opened_scan(saved).manifest.model.name])
        return opened_scan(saved)
    corpus = picker.chosen()
    button = None if corpus.is_sample else say("Scan {count:,} sentence{count:/s}", count=corpus.count)
    return _scan_of(chosen, ScanRequest.from_text(texts), corpus, button)


def of_the_sample(chosen: models.Chosen) -> Scan | None:
    """None until it is whole. Unless it came with the model, it waits to be asked for."""
    scan = _scan_of(chosen, ScanRequest(), corpora.sample_choice(), say("Scan the sample"))
    return scan if scan and scan.complete else None


def _scan_of(chosen: models.Chosen, request: ScanRequest, corpus: corpora.Choice, button: str | None) -> Scan | None:
    is_starter = chosen == models.Chosen(STARTER, "characters") and not registry.options_of(STARTER)
    is_whole_sample = corpus.is_sample and corpus.sample is None
    if is_starter and serving().precision == "float32" and is_whole_sample and not request.changed():
        return _opened(repository.shipped_folder())
    job = chosen.task(SCAN, request, corpus).follow(button, redraw=_picture_number, is_stale=_is_lost)
    return opened_scan(job.status.scan) if job and job.status.scan and _picture_number(job) else None


def saved_names() -> dict[str, str]:
    """Each finished scan that this visitor may open, by its id, the newest first."""
    things = links.openable(f"scan:{scan_id}" for scan_id in repository.kept_scans())
    names = {item.id: item.name for item in stored.numbered([item for item in stored.scans() if item.id in things])}
    return {thing.removeprefix("scan:"): worded(names[thing]) for thing in things}


def _is_lost(job: queue.Job) -> bool:
    """Whether a finished job's scan was deleted or damaged since. Running it again redoes only what is missing."""
    try:
        return not opened_scan(str(job.status.scan)).complete
    except InputError:
        return True


def _picture_number(job: queue.Job) -> int:
    """Goes up after the first chunk and then whenever the scan has doubled, and the heatmaps are drawn again."""
    return len(chunk_numbers(repository.kept_folder(job.status.scan))).bit_length() if job.status.scan else 0


def opened_scan(scan_id: str) -> Scan:
    return _opened(repository.kept_folder(scan_id))


def _on_disk(folder: Path) -> Hashable:
    return folder, frozenset((path, path.stat().st_mtime_ns) for path in folder.rglob("chunk-*.parquet"))


_opened = cached(LRUCache(4), key=_on_disk, lock=Lock())(repository.open_scan)


def _saved() -> None:
    names = saved_names()
    placeholder = say("{count} saved", count=len(names))
    widgets.launcher(say("Open a saved scan"), "saved_scan", names, _open, placeholder=placeholder, width=560)
    uploaded = widgets.taken("scan file")
    st.file_uploader(say("Import an exported scan"), type="zip", key=widgets.fresh_key("scan file"))
    if uploaded:
        _open(corpora.imported_scan(uploaded.name, uploaded.getvalue()))
        st.rerun()


def _open(scan_id: str | None) -> None:
    address.put(*corpora.ABOUT_THE_CORPUS, "layer", "head", scan=scan_id)
