"""A sentence's attention, in BertViz or as a matrix."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

import streamlit as st

from kattn_core.attention.view import Attention
from kattn_core.base.arrays import Head, Json
from kattn_core.base.messages import Message, say
from kattn_core.base.result import Origin
from kattn_core.dashboard import address, sentences, widgets
from kattn_core.dashboard.blocks import Canvas
from kattn_core.dashboard.views.sentence import Shown
from kattn_core.figures import bertviz
from kattn_core.figures.blocks import Chart, Download
from kattn_core.figures.head_lines import VIEWS, TokenRow, head_drawing, model_drawing
from kattn_core.figures.heatmaps import matrix_figure
from kattn_core.scoring.options import UNITS
from kattn_core.studies.sentence.presenter import token_rows

_MOST_TOKENS = 64
_FILTERS = 5  # all lines, and those from A or B to A or B
_LISTENER = Path(__file__).with_name("frame_listener.js").read_text(encoding="utf-8")
_ABOUT = {
    "head": Message(
        "BertViz: each token on the left looks at those on the right, and a stronger line is more attention. Point at "
        "a token to see only its lines; a coloured square picks another head, and with Shift lays it over this one."
    ),
    "model": Message(
        "BertViz: every head as a thumbnail, a row for each layer. Click one to enlarge it, and to pick that head."
    ),
    "matrix": Message("Each row shows how one token shares out its attention."),
}


def is_wide() -> bool:
    """Whether the chosen view needs the page's whole width."""
    return address.get("view") in ("model", "matrix")


def show(shown: Shown, head: Head) -> None:
    forward, weighting, origin = shown.forward, shown.request.weighting, shown.result.origin()
    tokens, width = forward.tokens, forward.model.width
    if not len(tokens):
        return
    with widgets.row():
        view = widgets.switch(say("View"), "view", VIEWS, label_visibility="collapsed")
        unit = widgets.menu(say("By"), "unit", UNITS, label_visibility="collapsed", width=130)
    start = 0 if shown.entity is None else shown.spans[shown.entity].start
    most = _MOST_TOKENS if len(tokens) <= width else min(_MOST_TOKENS, width // 2)
    window = sentences.window(len(tokens), most, sum(token_start < start for token_start in tokens.starts))
    settings = weighting, unit, window
    attention = shown.remember("attention", settings, lambda: forward.attention(*settings).by_syllable())
    if view == "matrix":
        cells = Download(f"matrix-L{head[0]}H{head[1]}", "CSV", partial(_cells, attention, head))
        Canvas(origin).draw([Chart("matrix", partial(matrix_figure, attention, head)), cells])
    elif view == "head":
        pieces = shown.result.tokens[window.start : window.stop] if unit == "subword" else ()
        head_view(attention, head, origin, rows=token_rows(shown.result, pieces))
    else:
        _model_view(attention, head[0], origin)
    merged = say("Morphemes come from Kiwi. Those that share one of the model's subwords stay together.")
    widgets.note(_ABOUT[view], merged if unit == "morpheme" else "")


def head_view(
    attention: Attention, head: Head, origin: Origin, second_start: int | None = None, rows: Sequence[TokenRow] = ()
) -> None:
    """The `rows` give a saved copy its positions, tags and spans."""
    between = 0 if second_start is None else address.whole_number("between", 0) % _FILTERS
    page = bertviz.head_view(attention, head[0], [head[1]], second_start, fixed=True, between=between)
    _frame(page, say("Head view"))
    rows = rows or [TokenRow(label) for label in attention.labels if label]
    Canvas(origin).offer("head-view", head_drawing(attention.by_syllable().weights[head], head, rows))


def _model_view(attention: Attention, layer: int, origin: Origin) -> None:
    total = len(attention.weights)
    count, first = max(1, bertviz.layers_that_fit(attention)), 0
    if count < total:
        label = say("A browser can draw {count} layers of this sentence at once. Start at layer", count=count)
        first = address.choice(
            st.selectbox, label, "layers", range(total - count + 1), min(layer, total - count), width=420
        )
    layers = range(first, first + count)
    page = bertviz.model_view(attention, layers, fixed=True)
    _frame(page, say("Model view"), layers=first if count < total else None)
    Canvas(origin).offer("model-view", model_drawing(attention.weights, layers))


def _frame(page: bertviz.Page, about: str, **unmoved: object) -> None:
    """What is picked in it goes into the address, with the `unmoved` values, which keep the frame as it is."""

    def picked() -> None:
        if given := st.session_state["frame-listener"].get("picked"):
            address.put(**{key: given[key] for key in ("layer", "head", "between") if key in given}, **unmoved)

    st.iframe(page, height=page.height, alt=about)
    st.components.v2.component("frame_listener", js=_LISTENER)(key="frame-listener", on_picked_change=picked)


def _cells(attention: Attention, head: Head) -> list[Json]:
    return [
        {"layer": head[0], "head": head[1], "query": query, "query_text": asking, "key": key, "key_text": asked}
        | {"weight": attention.weights[*head, query, key]}
        for (query, asking), (key, asked) in product(enumerate(attention.labels), repeat=2)
    ]
