"""What lies behind one cell of a heatmap: the bands that its mark rests on, and its sentences."""

from collections.abc import Iterator

from kattn_core.base.arrays import Head
from kattn_core.base.messages import Message, joined, say, worded
from kattn_core.base.result import TOO_LITTLE_NOTE
from kattn_core.figures.arcs import Arc, arcs_drawing
from kattn_core.figures.blocks import Block, Chart, Drawing, Table, Text, number, percent, with_interval
from kattn_core.figures.charts import distribution_figure
from kattn_core.figures.style import GREY, RED, titled
from kattn_core.patterns.catalogue import title_of
from kattn_core.scans.headmap import InstanceMap
from kattn_core.scans.instances import ShownInstance
from kattn_core.scans.presenter import basis_lines, too_little_for_a_star, yes_or_no
from kattn_core.scans.slices import ViewRequest
from kattn_core.scoring.options import BASELINES, LEAST_KEPT_MASS, MEASURES

EXAMPLE_KINDS = {"strongest": Message("Strongest"), "typical": Message("Typical"), "weakest": Message("Weakest")}


def cell_title(pattern: str, head: Head) -> str:
    return f"{worded(title_of(pattern))} · {say('Layer {layer}, head {head}', layer=head[0], head=head[1])}"


def example_drawing(example: ShownInstance, kind: str) -> Drawing:
    """Its arrows are the pattern's links, however little attention they get."""
    colour = GREY if kind == "weakest" else RED
    return arcs_drawing(example.sentence, [Arc(query, key, colour=colour) for query, key, _ in example.edges])


def verdict(heatmap: InstanceMap, head: Head, view: ViewRequest) -> Text:
    score = heatmap.estimate().at(*head)
    scored = say("Score {score}.", score=with_interval(score.value, score.low, score.high, signed=False))
    return Text(f"{scored} {_reason(heatmap, head, view)}", "lead")


def figures(heatmap: InstanceMap, head: Head, view: ViewRequest, measure: str) -> Iterator[Block]:
    measures = ("score", "baseline") if measure in ("score", "baseline") else (measure,)
    series = {worded(MEASURES[name]): heatmap.values(name, view.baseline, head)[1] for name in measures}
    about = basis_lines(heatmap.pattern, view.baseline, heatmap.basis.slice, heatmap.unsliced)
    title = titled(say("This head's value in each instance"), cell_title(heatmap.pattern, head), *about)
    facts = [
        say("Before rescaling, {kept} of this attention was on real tokens.", kept=percent(heatmap.mean("kept")[head]))
    ]
    if (shares := heatmap.self_share()) is not None and shares[head] > 0:
        facts.append(say("{share} of the score is a token looking at itself.", share=percent(shares[head])))
    explained = say(
        "The interval is for this cell alone. The band allows for testing every head at once, so it is wider, and a "
        "mark needs all of it above the least effect."
    )
    bands = Table("bands", [_band_row(heatmap, head, baseline, view.least_effect) for baseline in heatmap.baselines])
    yield bands
    yield Text(" ".join([explained, *facts]), "note")
    yield Chart("distribution", lambda: distribution_figure(series, title))


def _band_row(heatmap: InstanceMap, head: Head, baseline: str, least_effect: float) -> dict[str, object]:
    estimate = heatmap.estimate("excess", baseline)
    excess, (low, high) = estimate.at(*head), estimate.band
    return {
        say("Baseline"): worded(BASELINES[baseline]),
        say("Excess [95%]"): with_interval(excess.value, excess.low, excess.high),
        say("Band"): f"[{number(low[head], True)}, {number(high[head], True)}]",
        say("Stands out"): yes_or_no(heatmap.stands_out(baseline, least_effect)[head] if estimate.enough else None),
    }


def _reason(heatmap: InstanceMap, head: Head, view: ViewRequest) -> str:
    least = view.least_effect
    if not heatmap.estimate("excess", view.baseline).enough:
        return worded(TOO_LITTLE_NOTE)
    if heatmap.can_star and heatmap.entity_specific(least)[head]:
        return say("★ It stands out under every baseline of this scan.")
    if not heatmap.stands_out(view.baseline, least)[head]:
        return say(
            "It doesn't stand out: the band of its excess reaches down to {low}, and a mark needs it above {least}.",
            low=number(heatmap.estimate("excess", view.baseline).band[0][head], True),
            least=f"{least + heatmap.uniform_excess(view.baseline):.3g}",
        )
    if not heatmap.can_star:
        return f"{say('● It stands out.')} {too_little_for_a_star(heatmap.star_sentences)}"
    failed = [baseline for baseline in heatmap.baselines if not heatmap.stands_out(baseline, least)[head]]
    if not failed:
        return say("● It stands out, but gets no ★: its kept mass is under {kept}.", kept=LEAST_KEPT_MASS)
    names = joined(BASELINES[baseline] for baseline in failed)
    return say("● It stands out, but gets no ★, as it doesn't under these baselines: {names}.", names=names)
