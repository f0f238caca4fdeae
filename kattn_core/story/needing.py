"""The fifth step: the layers in which a model looks within names, against those whose links its tags need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import plotly.graph_objects as go

from kattn_core.base.arrays import Floats, leading_heads, nan_mean
from kattn_core.base.messages import Message, say, worded
from kattn_core.base.request import layer_range
from kattn_core.base.result import Origin
from kattn_core.figures.blocks import Block, Chart, Text
from kattn_core.figures.style import BLUE, GREY, RED, styled, titled
from kattn_core.figures.tables import heads_cell, number, percent
from kattn_core.loading.atlases import about_heads
from kattn_core.patterns.catalogue import PAPER_PATTERNS
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.saved import Scan
from kattn_core.scoring.options import LEAST_EFFECT
from kattn_core.story.looking import StorySentence
from kattn_core.studies.atlas.schema import Atlas
from kattn_core.studies.explanation.schema import Explanation

LEAST_TOTAL = 0.5  # in logits; a part of next to nothing would mislead
_CLEAR_LEAD = 0.05  # of the tags, between two thirds of the layers


@dataclass(frozen=True)
class ByLayer:
    """`where` says what it was measured on. Its `peak` counts only with a mean above the `floor`."""

    values: Floats
    where: str
    origin: Origin
    floor: float = 0.0

    @property
    def peak(self) -> range | None:
        depth = len(self.values)
        thirds = [range(part[0], part[-1] + 1) for part in np.array_split(np.arange(depth), min(3, depth))]
        highest = max(thirds, key=self.mean_in)
        return highest if self.mean_in(highest) > self.floor else None

    def mean_in(self, layers: Sequence[int]) -> float:
        return self.sum_in(layers) / len(layers)

    def sum_in(self, layers: Sequence[int]) -> float:
        return float(self.values[list(layers)].sum())


def _written(layers: Sequence[int]) -> dict[str, object]:
    """The values of a template's `layer{depth:/s} {layers}`, for layers in a row."""
    return {"layers": layer_range(layers[0], layers[-1]), "depth": len(layers)}


@dataclass(frozen=True)
class PatternEvidence:
    """`excess` is the mean over a layer's heads, and None with too little data. The next two count ● and ★.

    `self_share` is the part of the score, where the excess peaks, that is a token looking at itself.
    """

    excess: ByLayer | None
    standing_out: int = 0
    starred: int = 0
    self_share: float = 0.0


Evidence = Mapping[str, PatternEvidence]


def evidence_of(scan: Scan) -> Evidence:
    return {pattern: _of_one(scan.heatmap(pattern)) for pattern in PAPER_PATTERNS}


def _of_one(heatmap: HeadMap) -> PatternEvidence:
    summary, basis = heatmap.summary(top=0), heatmap.basis
    if summary.excess is None or summary.stands_out is None:
        return PatternEvidence(None)
    where = Message("over {count:,} sentences of the sample", count=basis.sentences)
    floor = LEAST_EFFECT + heatmap.uniform_excess("position")
    starred = 0 if summary.entity_specific is None else int(summary.entity_specific.sum())
    excess = ByLayer(nan_mean(summary.excess, axis=1), where, basis.origin(), floor)
    return PatternEvidence(excess, int(summary.stands_out.sum()), starred, summary.self_share_in(excess.peak or ()))


def mean_excesses(evidence: Evidence | None) -> str:
    if evidence is None:
        return say("One sentence settles nothing, and this model's scan of the sample is not ready yet.")
    means = {
        pattern: number(float(about.excess.values.mean()), True, 2) if about.excess else say("unknown")
        for pattern, about in evidence.items()
    }
    return say(
        "Over all heads and the sample that comes with kattn, the mean excess is {cohesion} for cohesion, {alignment} "
        "for alignment and {dependency} for dependency.",
        **means,
    )


def pattern_verdict(about: PatternEvidence) -> str:
    """What follows the pattern's name in a sentence."""
    if about.excess is None:
        return say("has too little data in the sample to be judged")
    if (peak := about.excess.peak) and about.standing_out:
        overall = say("goes beyond position, most of all in layer{depth:/s} {layers}", **_written(peak))
    elif peak:
        overall = say("is not clearly more than position in any head")
    else:
        overall = say("is on average hardly more than position")
    if about.starred:
        return say(
            "{overall} ({count} head{count:/s} show{count:s/} it more for names than for other nouns)",
            overall=overall,
            count=about.starred,
        )
    if about.standing_out and not peak:
        return say("{overall} ({count} head{count:/s} stand{count:s/} out)", overall=overall, count=about.standing_out)
    return overall


def looks(read: StorySentence, evidence: Evidence | None) -> ByLayer | None:
    """Cohesion's excess over the sample, or failing that in this sentence."""
    if evidence and (excess := evidence["cohesion"].excess):
        return excess
    by_head = nan_mean(read.scored.values("excess")[read.scored.indices("cohesion")])
    if np.isnan(by_layer := nan_mean(by_head, axis=1)).any():
        return None
    return ByLayer(by_layer, Message("in this sentence alone"), read.analysis.origin(), LEAST_EFFECT)


def needs_of_the_sample(atlas: Atlas | None) -> ByLayer | None:
    if atlas is None or not atlas.names:
        return None
    shares = np.array([card.share and card.share.value for card in atlas.heads], dtype=float).reshape(atlas.shape)
    where = Message("over {count:,} names of the sample", count=atlas.names)
    return None if np.isnan(shares).any() else ByLayer(shares.sum(axis=1), where, atlas.origin())


def needs_of_a_name(explanation: Explanation | None) -> ByLayer | None:
    if explanation is None or explanation.entity is None or explanation.total < LEAST_TOTAL:
        return None
    where = Message("for “{name}” alone", name=explanation.entity.text)
    return ByLayer(explanation.heads.sum(axis=1) / explanation.total, where, explanation.origin())


def words(read: StorySentence, evidence: Evidence | None, needed: ByLayer | None) -> list[str]:
    looked = looks(read, evidence)
    about_shares = say(
        "The Why page shows what a tag needs. A link is one token's look at another. Cut them all, and the model "
        "loses its confidence in the tag; a link's share is the part of that confidence which it brings back."
    )
    said = [_where_it_looks(looked), about_shares, verdict(read, looked, needed)]
    if evidence and looked and looked.peak and (share := evidence["cohesion"].self_share):
        said[0] += " " + say("Of the cohesion there, {share} is a token looking at itself.", share=percent(share))
    if _differ(looked, needed):
        said[-1] += " " + say("Both pages are right: a strong look may bring little, and a faint one much.")
    return said


def verdict(read: StorySentence, looked: ByLayer | None, needed: ByLayer | None) -> str:
    if not read.tags:
        return say("This model gives no tags, so there is no telling which links a tag needs.")
    if needed is None and read.name is None:
        return say("With no name in this sentence, there is no tag to ask about.")
    if needed is None or not (most := _needed_most(looked, needed)):
        return say("The links add next to nothing to the tag of “{name}”.", name=read.name_text)
    if looked is None or looked.peak is None:
        return say("This is what it needs most: {where}, {most}.", where=needed.where, most=_carry(needed, most))
    if not _differ(looked, needed):
        return say(
            "It needs the layers where it looks: {where}, {most}.", where=needed.where, most=_carry(needed, most)
        )
    return say(
        "Where it looks most is not what it needs most: {where}, {most}, and those in layer{depth:/s} {layers} only "
        "{share}.",
        where=needed.where,
        most=_carry(needed, most),
        share=percent(needed.sum_in(looked.peak)),
        **_written(looked.peak),
    )


def _differ(looked: ByLayer | None, needed: ByLayer | None) -> bool:
    if not (looked and looked.peak and needed and needed.peak):
        return False
    return needed.sum_in(needed.peak) - needed.sum_in(looked.peak) > _CLEAR_LEAD


def _needed_most(looked: ByLayer | None, needed: ByLayer) -> Sequence[int]:
    """The layers to credit: those where it looks, unless another third clearly brings more."""
    if looked is None or looked.peak is None or _differ(looked, needed):
        return needed.peak or ()
    return looked.peak


def _carry(needed: ByLayer, layers: Sequence[int]) -> str:
    share = percent(needed.sum_in(layers))
    return say("links in layer{depth:/s} {layers} bring {share} of a tag", share=share, **_written(layers))


def _where_it_looks(looked: ByLayer | None) -> str:
    if looked is None:
        return say("The Corpus page shows where heads look, but here no name of several tokens has a baseline.")
    if looked.peak is None:
        return say(
            "The Corpus page shows where heads look: {where}, a name's tokens look within the name hardly more than "
            "position explains.",
            where=looked.where,
        )
    return say(
        "The Corpus page shows where heads look: {where}, a name's tokens look within the name most in layer{depth:/s} "
        "{layers}.",
        where=looked.where,
        **_written(looked.peak),
    )


def looks_chart(looked: ByLayer) -> Chart:
    title = titled(say("Where it looks"), f"{say('Excess of cohesion')}, {worded(looked.where)}")
    return Chart("looks", partial(_bars, looked, title, dict.fromkeys(looked.peak or (), BLUE), ".2f"))


def needs_chart(looked: ByLayer | None, needed: ByLayer) -> Chart:
    """The layers where it looks keep their colour, to be found again."""
    colours = dict.fromkeys(_needed_most(looked, needed), RED) | dict.fromkeys(looked and looked.peak or (), BLUE)
    title = titled(say("What it needs"), f"{say('Share of a tag')}, {worded(needed.where)}")
    return Chart("needs", partial(_bars, needed, title, colours, ".0%"))


def _bars(by_layer: ByLayer, title: str, colours: Mapping[int, str], digits: str) -> go.Figure:
    layers = range(len(by_layer.values))
    figure = go.Figure(
        go.Bar(x=list(layers), y=by_layer.values, marker_color=[colours.get(layer, GREY) for layer in layers])
    )
    figure.update_xaxes(dtick=-(-len(layers) // 12), tickangle=0, fixedrange=True)
    return styled(figure.update_yaxes(tickformat=digits, fixedrange=True), title, 230, say("Layer"), showlegend=False)


def heads_of_the_name(explanation: Explanation) -> list[Block]:
    """The heads that the Why page credits."""
    if explanation.entity is None or not (top := leading_heads(explanation.sign * explanation.heads, 3)):
        return []
    caption = say(
        "For “{name}”, the Why page credits head{count:/s} {heads} most.",
        name=explanation.entity.text,
        count=len(top),
        heads=heads_cell(top),
    )
    return [Text(caption, "note"), about_heads(explanation.model, top)]
