"""The story's end: what holds over the whole sample, of the patterns, the layers and the particle."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import plotly.graph_objects as go

from kattn_core.base.arrays import Floats, nan_mean
from kattn_core.base.messages import say
from kattn_core.base.request import layer_range
from kattn_core.base.result import TOO_LITTLE_NOTE
from kattn_core.figures.blocks import Block, Chart, Columns, Text
from kattn_core.figures.style import BLUE, GREY, RED, styled, titled
from kattn_core.figures.tables import number, percent
from kattn_core.scans.presenter import findings
from kattn_core.scans.summary import PatternSummary
from kattn_core.story.steps import EDITS
from kattn_core.studies.atlas.schema import Atlas
from kattn_core.studies.edits.schema import CorpusEdits

_CLEAR_LEAD = 0.05  # of the tags, between two thirds of the layers
_MOST_NAMES = 0.5


def on_patterns(patterns: Mapping[str, PatternSummary]) -> Iterator[Block]:
    yield findings(patterns)
    means = {
        name: number(None if summary.excess is None else float(np.nanmean(summary.excess)), True, 2)
        for name, summary in patterns.items()
    }
    said = say(
        "Over all heads, the mean excess is {cohesion} for cohesion, {alignment} for alignment and {dependency} for "
        "dependency. Near 0, a pattern is hardly more than position.",
        **means,
    )
    yield Text(said, "note")


def on_layers(cohesion: PatternSummary, atlas: Atlas) -> Iterator[Block]:
    """The third of the layers that looks within names most, against the third whose links bring most of a tag."""
    shares = np.array([card.share and card.share.value for card in atlas.heads], dtype=float)
    if cohesion.excess is None or cohesion.stands_out is None or np.isnan(shares).any():
        yield Text(TOO_LITTLE_NOTE)
        return
    looks, needs = nan_mean(cohesion.excess, axis=1), shares.reshape(atlas.shape).sum(axis=1)
    thirds = np.array_split(np.arange(len(needs)), min(3, len(needs)))
    looked = max(thirds, key=lambda layers: looks[layers].mean()).tolist()
    needed = max(thirds, key=lambda layers: needs[layers].mean()).tolist()
    if not cohesion.stands_out[looked].any():
        looked = []
        said = say("It looks within names hardly more than position explains; {most}.", most=_bring(needs, needed))
    elif needs[needed].sum() - needs[looked].sum() > _CLEAR_LEAD:
        values = {"most": _bring(needs, needed), "less": _bring(needs, looked)}
        said = say("It doesn't look most where it needs most: {most}, but where it looks, {less}.", **values)
    else:
        needed = looked
        said = say("It needs the layers where it looks within names: {most}.", most=_bring(needs, needed))
    yield Text(said, "lead")
    colours = dict.fromkeys(needed, RED) | dict.fromkeys(looked, BLUE)
    looking = partial(_bars, looks, titled(say("Where it looks"), say("Excess of cohesion")), colours, ".2f")
    needing = partial(_bars, needs, titled(say("What it needs"), say("Share of a tag")), colours, ".0%")
    yield Columns([[Chart("looks", looking)], [Chart("needs", needing)]])
    if share := cohesion.self_share_in(looked):
        said = say("Of the cohesion in the blue layers, {share} is a token looking at itself.", share=percent(share))
        yield Text(said, "note")


def _bring(needs: Floats, layers: list[int]) -> str:
    about = {"layers": layer_range(layers[0], layers[-1]), "depth": len(layers), "share": percent(needs[layers].sum())}
    return say("links in layer{depth:/s} {layers} bring {share} of a tag", **about)


def _bars(values: Floats, title: str, colours: Mapping[int, str], digits: str) -> go.Figure:
    layers = range(len(values))
    figure = go.Figure(go.Bar(x=list(layers), y=values, marker_color=[colours.get(layer, GREY) for layer in layers]))
    figure.update_xaxes(dtick=-(-len(layers) // 12), tickangle=0, fixedrange=True)
    return styled(figure.update_yaxes(tickformat=digits, fixedrange=True), title, 230, say("Layer"), showlegend=False)


def on_the_particle(edits: CorpusEdits) -> Text:
    effects = [edits.edits[edit] for edit in EDITS if edit in edits.edits and edits.edits[edit].enough]
    if len(effects) < len(EDITS):
        return Text(TOO_LITTLE_NOTE)
    changes = [change for effect in effects for change in (effect.type_change, effect.edge_change) if change]
    clear_falls = [-(change.value or 0) for change in changes if (change.high or 0) < 0]
    if not clear_falls:
        role = say("The particle is not clearly needed")
    elif max(clear_falls) > _MOST_NAMES:
        role = say("The particle decides most names")
    else:
        role = say("The particle is a hint, which decides a minority of names")
    deleted, swapped = (_in_a_hundred(effect.type_change.value or 0) for effect in effects)
    said = say(
        "{role}: of 100 names, {deleted} get the right type without it, and {swapped} with a conflicting one.",
        role=role,
        deleted=deleted,
        swapped=swapped,
    )
    return Text(said, "lead")


def _in_a_hundred(change: float) -> str:
    if not (names := round(100 * change)):
        return say("as many")
    return say("{gained} more", gained=names) if names > 0 else say("{lost} fewer", lost=-names)
