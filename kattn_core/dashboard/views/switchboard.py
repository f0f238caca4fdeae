"""Switching heads off and cutting edges on one sentence."""

import numpy as np
import pandas as pd
import streamlit as st

from kattn_core.arrays import Head, Json
from kattn_core.checkpoints.info import parse_heads
from kattn_core.dashboard import address, models, sentences, widgets
from kattn_core.figures.heatmaps import switch_figure
from kattn_core.figures.markup import marked_text, spans_of, token_strip
from kattn_core.figures.rows import head_names
from kattn_core.patterns.entities import PAPER_PATTERNS
from kattn_core.wording import say


def show(model_name: str) -> None:
    text = sentences.typed()
    model = models.tagger(model_name)
    model.require_tagging()
    from kattn_core.studies.intervention import intervene

    info = model.info
    board, outcome = st.columns([2, 3], gap="medium")
    with board:
        off = _heads_off(info.layers, info.heads)
        cut = widgets.menu(say("switch.cut"), "cut", ("none", *PAPER_PATTERNS), "pattern", help=say("help.cut"))
        first, last = address.interval(
            say("switch.cut_layers"), "cut_layers", 0, info.layers - 1, disabled=cut == "none"
        )
    cut_in = [(layer, head) for layer in range(first, last + 1) for head in range(info.heads)]
    how: Json = {"silence": off, "cut": None if cut == "none" else cut, "cut_in": cut_in}
    found = widgets.remember("intervention", (info, text, how), lambda: intervene(model, text, **how))
    with outcome:
        _outcome(found, changed=bool(off) or cut != "none")
        if cut != "none":
            removed = found["removed"]
            widgets.note(
                say("switch.no_edges")
                if removed is None
                else say("switch.removed", cells=found["cells_cut"], share=f"{removed:.0%}")
            )
        widgets.download("intervention", lambda: pd.DataFrame(found["tokens"]))


def _heads_off(layers: int, heads: int) -> list[Head]:
    names = [f"{layer}.{head}" for layer, head in np.ndindex(layers, heads)]
    place = st.container()
    off = parse_heads(",".join(address.several(say("switch.off"), "off", names, placeholder=say("switch.none_off"))))

    def toggle(head: Head) -> None:
        address.put(off=head_names(sorted(set(off) ^ {head})).replace(" ", ""))

    with place:
        widgets.figure(switch_figure(layers, heads, off), "switchboard", toggle)
    return off


def _outcome(found: Json, changed: bool) -> None:
    tokens = found["tokens"]
    flipped = sum(token["tag_before"] != token["tag_after"] for token in tokens)
    for side in ("before", "after")[: 1 + changed]:
        st.header(say(f"switch.{side}"), anchor=False)
        st.html(marked_text(found["text"], spans_of(found[f"entities_{side}"]), small=True))
        chips = [
            {
                "label": t["label"],
                "tag": t[f"tag_{side}"],
                "confidence": t[f"confidence_{side}"],
                "changed": t[f"tag_{side}"] != t["tag_before"],
            }
            for t in tokens
        ]
        st.html(token_strip(chips))
    if not changed or not tokens:
        widgets.line(say("switch.try"))
        return
    worst = max(tokens, key=lambda token: token["confidence_before"] - token["old_tag_confidence"])
    drop = {
        "token": worst["label"],
        "before": f"{worst['confidence_before']:.1%}",
        "after": f"{worst['old_tag_confidence']:.1%}",
    }
    widgets.line(say("switch.summary", flipped=flipped, count=len(tokens), **drop))
