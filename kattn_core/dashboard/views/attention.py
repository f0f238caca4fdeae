"""A sentence's attention, in BertViz or as a matrix."""

from itertools import product

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from kattn_core.arrays import Head
from kattn_core.attention.view import Attention
from kattn_core.dashboard import address, sentences, widgets
from kattn_core.dashboard.views.sentence import Shown
from kattn_core.figures import bertviz
from kattn_core.figures.matrices import matrix_figure
from kattn_core.studies.settings import UNITS
from kattn_core.wording import say

_MOST_TOKENS = 64


def places() -> tuple[DeltaGenerator, DeltaGenerator]:
    """Where the attention goes, and where the rest does: beside the narrow head view, or below a wide one."""
    if address.get("view") in ("model", "matrix"):
        return st.container(), st.container()
    left, right = st.columns([2, 3], gap="medium")
    return left, right


def show(shown: Shown, entity: int | None, head: Head) -> None:
    from kattn_core.studies.reading import attention

    st.header(say("sentence.attention"), anchor=False)
    tokens, weighting = shown.reading.tokens, shown.settings.weighting
    if not len(tokens):
        return
    with st.container(horizontal=True):
        view = widgets.switch(say("attention.view"), "view", ("head", "model", "matrix"), "attention.views")
        unit = widgets.switch(say("attention.unit"), "unit", UNITS, "unit", help=say("help.unit"))
    around = next((span.first for span in shown.scored.layout.spans if span.entity == entity), 0)
    most = _MOST_TOKENS if len(tokens) <= shown.model.width else min(_MOST_TOKENS, shown.model.width // 2)
    window = sentences.window(len(tokens), most, around)
    found = widgets.remember(
        "attention",
        (shown.key, weighting, unit, window),
        lambda: attention(shown.model, shown.reading, weighting, unit, window),
    )
    widgets.note(say(f"attention.about.{view}"))
    if view == "matrix":
        widgets.figure(matrix_figure(found, head), "matrix")
        widgets.download("matrix", lambda: _cells(found, head))
    elif view == "head":
        head_view(found, head)
    else:
        model_view(found, head[0])


def head_view(found: Attention, head: Head, second_start: int | None = None) -> None:
    page = bertviz.head_view(found, head[0], [head[1]], second_start)
    st.iframe(page, height=page.height, alt=say("attention.views.head"))


def model_view(found: Attention, layer: int, second_start: int | None = None) -> None:
    total = len(found.weights)
    count, first = max(1, bertviz.layers_that_fit(found)), 0
    if count < total:
        label = say("attention.first_layer", count=count)
        first = address.choice(
            st.selectbox, label, "layers", range(total - count + 1), min(layer, total - count), width=420
        )
    page = bertviz.model_view(found, range(first, first + count), second_start)
    st.iframe(page, height=page.height, alt=say("attention.views.model"))


def _cells(found: Attention, head: Head) -> pd.DataFrame:
    pairs = product(enumerate(found.labels), repeat=2)
    rows = [(*query, *key, found.weights[*head, query[0], key[0]]) for query, key in pairs]
    return pd.DataFrame(rows, columns=["query", "query_text", "key", "key_text", "weight"])
