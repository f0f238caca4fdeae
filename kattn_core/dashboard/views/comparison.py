"""Two models side by side, and several training runs together."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from kattn_core.base.messages import say
from kattn_core.dashboard import address, blocks, corpora, forms, links, models, sentences, shell, turns, widgets, work
from kattn_core.dashboard.views.heatmaps import chosen_slice
from kattn_core.dashboard.views.scans import opened_scan, saved_names
from kattn_core.figures.markup import marked
from kattn_core.loading import registry
from kattn_core.model.info import short_name
from kattn_core.patterns.catalogue import PAPER_PATTERNS, title_of
from kattn_core.scans.repository import kept_folder
from kattn_core.scoring.options import MEASURES
from kattn_core.studies import replication
from kattn_core.studies.comparison import presenter
from kattn_core.studies.comparison.schema import Comparison, ComparisonRequest
from kattn_core.studies.table import COMPARE, REPLICATE

_USUAL_COUNT = 250


def second_and_tagger(chosen: models.Chosen, with_tagger: bool) -> dict[str, str | None]:
    relatives = registry.relatives(chosen.name)
    labels = models.labels_for(links.listed_models(), [chosen.name, *relatives, *map(address.get, ("other", "tagger"))])
    usual = next((name for name in (*relatives, *labels) if name != chosen.name), chosen.name)
    about = say("The base and the kept checkpoints of the model in use are here too. Add others on the Models page.")
    other = widgets.menu(say("Second model"), "other", labels, default=usual, help=about, width=300)
    if not with_tagger:
        return {"other": other}
    taggers = {None: say("Labels, or else the first that tags")} | labels
    with st.popover(say("Spans from")):
        tagger = widgets.menu(say("Spans from"), "tagger", taggers, label_visibility="collapsed", width=310)
    return {"other": other, "tagger": tagger}


def on_sentence(chosen: models.Chosen, named: dict[str, str | None]) -> None:
    text, first, second = sentences.typed().text, chosen.load(), chosen.load(named["other"])
    tagger = chosen.load(named["tagger"]) if named.get("tagger") else None
    from kattn_core.studies.comparison.run import compare

    sentences.tokens_of(first, text)
    controls = widgets.row()
    place_for_switches = controls.container(horizontal=True, width="content")
    with controls:
        texts = forms.study_settings(ComparisonRequest)
    request = ComparisonRequest.from_text(texts | named, text=text, keep_paragraphs=True)
    key = request, first.info, second.info, tagger and tagger.info
    memory = turns.for_reading(first, text) + turns.for_reading(second, text)
    comparison = widgets.remember(
        "comparison", key, lambda: compare(first, second, None, request, tagger=tagger), memory
    )
    st.html(marked(text, [entity.span for entity in comparison.entities or ()]).html)
    _draw(comparison, place_for_switches)


def on_corpus(chosen: models.Chosen, named: dict[str, str | None]) -> None:
    corpus, texts = corpora.for_study(ComparisonRequest, _USUAL_COUNT)
    request, title = ComparisonRequest.from_text(texts | named), short_name(str(named["other"]))
    button = say("Compare on {count:,} sentence{count:/s}", count=corpus.count)
    comparison = chosen.result(COMPARE, request, corpus, button, title)
    _draw(comparison, widgets.row())


def over_seeds() -> None:
    widgets.line(
        say(
            "Is it luck? Train two or more runs from one base with different seeds, scan the same corpus with each on "
            "the Corpus page, and pool the scans here. The intervals then cover the seed too."
        )
    )
    names = saved_names()
    with widgets.row():
        ids = address.several(say("Saved scans"), "scans", names, placeholder=say("{count} saved", count=len(names)))
        texts = forms.study_settings(replication.ReplicationRequest)
        for scan_id in ids:
            links.require(f"scan:{scan_id}")
        if len(ids) < 2:
            return
        shell.shows_models([opened_scan(scan_id).manifest.model.name for scan_id in ids])
        with st.popover(say("Slice")):
            where = chosen_slice(opened_scan(ids[0]), list(PAPER_PATTERNS))
    folders = tuple(str(kept_folder(scan_id)) for scan_id in ids)
    request = replication.ReplicationRequest.from_text(texts, where=where, scans=folders)
    title = ", ".join(names[scan_id].partition(", ")[0] for scan_id in ids)
    if pooled := work.Task.of(REPLICATE, request, title=title).result(say("Pool {count} runs", count=len(ids))):
        blocks.show(pooled, replication.present(pooled, _measure("excess")))


def _measure(default: str) -> str:
    measures = {name: MEASURES[name] for name in ("score", "excess")}
    return widgets.switch(say("Show"), "measure", measures, default=default)


def _draw(comparison: Comparison, place_for_switches: DeltaGenerator) -> None:
    with place_for_switches:
        pattern = widgets.switch(say("Pattern"), "pattern", {name: title_of(name) for name in comparison.patterns})
        measure = _measure("score")
    blocks.show(comparison, [*presenter.one_pattern(comparison, pattern, measure), *presenter.closing(comparison)])
