"""Two models side by side."""

import pandas as pd
import streamlit as st

from kattn_core.arrays import Json
from kattn_core.checkpoints import registry
from kattn_core.checkpoints.info import short_name
from kattn_core.dashboard import address, corpora, models, sentences, widgets, work
from kattn_core.figures.charts import profile_figure
from kattn_core.figures.heatmaps import grid_figure, largest
from kattn_core.figures.markup import marked_text, spans_of
from kattn_core.figures.style import each, plotly_text, with_interval
from kattn_core.patterns.entities import PAPER_PATTERNS
from kattn_core.studies.sources import SAMPLE
from kattn_core.studies.tables import comparison_rows
from kattn_core.text.sentence import Corpus, Sentence
from kattn_core.wording import say, translate


def choose(model: str) -> tuple[str, str | None, str]:
    """The second model, the tagger if one was chosen, and whether to use a sentence or a corpus."""
    names = models.listed()
    labels = models.labels_for(names) | {"auto": say("compare.automatic")}
    usual = next((name for name in (*registry.relatives(model), *names) if name != model), model)
    scope, second, spans = st.columns([2, 3, 3], vertical_alignment="bottom")
    with scope:
        on = widgets.switch(say("compare.on"), "on", ("sentence", "corpus"), "compare.scope")
    with second:
        other = address.choice(
            st.selectbox, say("compare.other"), "other", names, usual, name=labels.__getitem__, help=say("help.other")
        )
    with spans:
        tagger = address.choice(
            st.selectbox, say("compare.tagger"), "tagger", ["auto", *names], name=labels.__getitem__
        )
    return other, None if tagger == "auto" else tagger, on


def on_sentence(model: str, other: str, tagger: str | None) -> Json:
    text = sentences.typed()
    first, second, spans_from = models.tagger(model), models.tagger(other), models.tagger(tagger) if tagger else None
    from kattn_core.studies.comparison import compare

    key = first.info, second.info, tagger, text
    found = widgets.remember(
        "comparison", key, lambda: compare(first, second, Corpus("text", (Sentence(text),)), tagger=spans_from)
    )
    st.html(marked_text(text, spans_of(found["entities"])))
    return found


def on_corpus(model: str, other: str, tagger: str | None) -> Json | None:
    if (choice := corpora.picker(st.columns([3, 1.6, 3.2]), 250)) is None:
        return None
    if choice.source != SAMPLE:
        corpora.preview(choice, expanded=False)
    wanted = work.request(model, choice, other=other, tagger=tagger)
    button = None if choice.source == SAMPLE else say("compare.run")
    return work.result("compare", f"{short_name(model)}, {short_name(other)}", wanted, button)


def draw(found: Json) -> None:
    with st.container(horizontal=True):
        pattern = widgets.switch(say("column.pattern"), "pattern", list(PAPER_PATTERNS), "pattern")
        measure = widgets.switch(
            say("corpus.measure"), "measure", ("score", "excess"), "measure", help=say("help.measure")
        )
    side, names = (
        found["patterns"][pattern][measure],
        [models.labels_for(list(set(found["models"])))[name] for name in found["models"]],
    )
    columns, limit = st.columns(3), largest(*side["maps"])
    for index, grid in enumerate(side["maps"]):
        with columns[index]:
            if grid is None:
                why = "corpus.no_place" if found["patterns"][pattern]["counts"][index] else "corpus.no_instance"
                st.info(widgets.literal(f"{names[index]}: " + say(why, pattern=say(f"pattern.{pattern}"))))
            else:
                widgets.figure(
                    grid_figure(grid, plotly_text(names[index]), signed=measure == "excess", limit=limit),
                    f"model-{index}",
                )
    difference = side["difference"]
    if difference:
        ends = [difference[key] for key in ("value", "low", "high")]
        hover = {say("compare.difference"): each(with_interval, *ends)} if side["enough"] else None
        with columns[2]:
            drawn = grid_figure(
                ends[0], say("compare.difference"), signed=True, hover=hover, marks={"circle": difference["differs"]}
            )
            widgets.figure(drawn, "difference")
    explained = say("compare.marks" if side["enough"] else "compare.too_little") if difference else ""
    widgets.note(f"{say(f'meaning.{pattern}')} {translate(found['notes'][0])} {explained}")
    if any(side["profiles"]):
        with st.container() if difference else columns[2]:
            widgets.figure(profile_figure(side["profiles"], names, say("compare.profile"), measure), "profile")
    _downloads(found, side, names)
    spans = say("compare.spans_from", name=short_name(found["tagger"])) if found["tagger"] else say("compare.gold")
    widgets.notes([spans, *found["notes"][1:]])


def _downloads(found: Json, side: Json, names: list[str]) -> None:
    profiles = [
        pd.DataFrame({"model": name, **profile})
        for name, profile in zip(names, side["profiles"], strict=True)
        if profile
    ]
    with st.container(horizontal=True):
        widgets.download("comparison", lambda: pd.DataFrame(comparison_rows(found)), say("evidence.csv"))
        if profiles:
            widgets.download("profiles", lambda: pd.concat(profiles), say("compare.profile_csv"))
