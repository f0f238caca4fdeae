"""Switching heads off and cutting links: on one sentence, or as a job over a corpus."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from kattn_core.base.arrays import Head, head_name
from kattn_core.base.messages import Message, say, worded
from kattn_core.base.request import parse_heads, write_heads
from kattn_core.dashboard import address, blocks, corpora, forms, models, sentences, turns, widgets
from kattn_core.model.info import ModelInfo
from kattn_core.patterns.catalogue import BUILT_IN, REVERSED, Patterns, title_of
from kattn_core.studies.ablation import presenter
from kattn_core.studies.ablation.schema import AblationRequest
from kattn_core.studies.intervention.schema import InterventionRequest
from kattn_core.studies.table import ABLATE, INTERVENE

if TYPE_CHECKING:
    from kattn_core.model.model import Model

_MOST_DESCRIBED = 12
_GRID_STYLE = """.heads{display:grid;gap:2px;max-width:440px}
span{font-size:11px;opacity:.7;text-align:center;align-self:center;padding:0 2px}
button{height:21px;min-width:0;padding:0;border:0;border-radius:3px;background:#56B4E955;color:#fff;cursor:pointer}
button:hover{outline:2px solid #0072B2}
button[aria-pressed=true]{background:#D55E00}
button[aria-pressed=true]::after{content:"✕"}"""
_GRID_SCRIPT = Path(__file__).with_name("head_grid.js").read_text(encoding="utf-8")
_USUAL_COUNT = 120
_EXACT = ("estimate", "exact", "pruning")  # pruning needs the exact figures, and adds little to their cost
_ABOUT = {
    "knockout": Message(
        "A knockout takes attention from a pattern's links in some layers. Its control takes the same amount from the "
        "same tokens' other links. Only the difference shows that the model needs the pattern."
    ),
    "sets": Message(
        "Each pattern's top heads are chosen on one half of the sentences and silenced together on the other. Do they "
        "matter more than 20 random sets from the same layers?"
    ),
    "importance": Message(
        "A head's importance is how much the tagging error (the loss) rises when it is silenced. Red heads are needed; "
        "the model does better without blue ones. Click one to try it on a sentence."
    ),
}
_BUTTONS = {
    "knockout": Message("Run the knockouts"),
    "sets": Message("Judge the top heads"),
    "importance": Message("Compute the exact figures"),
}
_UNUSED = {"knockout": ("top", "weighting", "baseline"), "sets": ("layers", "heads", "baseline")}


def on_sentence(chosen: models.Chosen) -> None:
    text, model = sentences.typed().text, chosen.load()
    model.require_tagging()
    sentences.tokens_of(model, text)
    info = model.info
    board, outcome = st.columns([2, 3], gap="medium")
    with board:
        off = _heads_off(info)
        blocks.head_links(chosen.name, off[-_MOST_DESCRIBED:])
        asked = [] if address.get("cut") in (None, "", "none") else list(Patterns.of(str(address.get("cut"))))
        names = {name: title_of(name) for name in (*BUILT_IN, "alignment" + REVERSED, *asked)}
        with widgets.row():
            about = widgets.literal(InterventionRequest.options()["cut"].help)
            cut = widgets.menu(say("Cut the links of"), "cut", {None: say("Nothing")} | names, help=about)
            with st.popover(say("More")):
                texts = forms.settings(InterventionRequest, "heads", "min_distance", width=340)
        is_idle = cut is None or bool(texts["heads"])
        first, last = address.interval(say("in layers"), "cut_layers", 0, info.layers - 1, disabled=is_idle)
    layers = () if texts["heads"] else (range(first, last + 1),)
    request = InterventionRequest.from_text(texts, text=text, silence=off, cut=[cut] if cut else (), layers=layers)
    with outcome:
        show_outcome(model, request)


def show_outcome(model: "Model", request: InterventionRequest, key: str = "") -> None:
    from kattn_core.studies.intervention.run import intervene

    texts = [sentences.tokens_of(model, str(request.text)).text]
    result = sentences.studied("intervention", intervene, model, request, texts=texts, estimate=turns.for_replaying)
    blocks.show(result, INTERVENE.present(result), key=key)


def _heads_off(info: ModelInfo) -> tuple[Head, ...]:
    state = st.session_state
    clicked = state.get("head grid", {}).get("state")
    if clicked and clicked["clicked"] != state.get("head grid answered"):
        address.put(off=write_heads(sorted(parse_heads(",".join(clicked["off"])))))
        state["head grid answered"] = clicked["clicked"]
    off = parse_heads(address.get("off") or "")
    widgets.note(say("Click a head to switch it off or on. Rows are layers, and columns are heads."))
    data = {"layers": info.layers, "heads": info.heads, "off": list(map(head_name, off))}
    data |= {"answered": state.get("head grid answered", 0), "label": say("Layer {layer}, head {head}")}
    grid = st.components.v2.component("head_grid", html="<div class=heads></div>", css=_GRID_STYLE, js=_GRID_SCRIPT)
    grid(key="head grid", data=data, on_state_change=lambda: None)
    st.button(say("Switch all on"), type="tertiary", on_click=address.put, args=("off",), disabled=not off)
    return off


def on_corpus(chosen: models.Chosen, section: str, title: str) -> None:
    """Its `title` tells its job from the other sections'."""
    unused = _UNUSED.get(section, ("top", "layers", "heads"))
    corpus, texts = corpora.for_study(AblationRequest, _USUAL_COUNT, unused, about=_ABOUT[section])
    request = AblationRequest.from_text(texts, parts=_EXACT if section == "importance" else (section,))
    result = chosen.task(ABLATE, request, corpus, worded(title)).result(_BUTTONS[section])
    if result is None and section == "importance":
        widgets.note(say("That takes about 90 passes over the sentences for 144 heads, so minutes on a CPU."))
        estimate = say("Estimate importance")
        button = None if corpus.is_sample else estimate
        result = chosen.result(ABLATE, replace(request, parts=("estimate",)), corpus, button, estimate)
    if result:
        blocks.show(result, presenter.present(result), _try_head)


def _try_head(chart: str, head: Head) -> None:
    address.put(section="sentence", off=head_name(head))
