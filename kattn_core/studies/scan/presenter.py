"""A scan for people: its result, its placebo, its claims, what lies behind one cell, and a report of them all."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from kattn_core.base.arrays import Head
from kattn_core.base.messages import Message, joined, say, worded
from kattn_core.base.result import TOO_LITTLE_NOTE
from kattn_core.figures.arcs import Arc, arcs_drawing
from kattn_core.figures.blocks import Block, Chart, Columns, Download, Folded, NamedHeads, Notes, Table, Text
from kattn_core.figures.charts import distribution_figure
from kattn_core.figures.drawing import Drawing
from kattn_core.figures.heatmaps import largest
from kattn_core.figures.markup import report_page
from kattn_core.figures.style import GREY, RED, titled
from kattn_core.figures.tables import number, percent, with_interval
from kattn_core.loading.atlases import about_heads
from kattn_core.patterns.catalogue import title_of
from kattn_core.scans import presenter as shared
from kattn_core.scans.claims import ClaimsResult, judge
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.instances import ShownInstance
from kattn_core.scans.saved import Scan
from kattn_core.scans.slices import ViewRequest, slice_labels
from kattn_core.scans.summary import FromScan, PatternSummary, ScanResult
from kattn_core.scoring.options import BASELINES, LEAST_KEPT_MASS, MEASURES
from kattn_core.studies.methods import methods_of

EXAMPLE_KINDS = {"strongest": Message("Strongest"), "typical": Message("Typical"), "weakest": Message("Weakest")}


def present(result: ScanResult) -> Iterator[Block]:
    if result.path:
        yield Text(say("Saved in {path}", path=result.path))
    yield from shared.heatmaps(result.patterns, result)
    yield about_heads(result.model, shared.named_heads(result.patterns))
    yield Folded(say("Top heads"), [*shared.top_heads(result.patterns), about_top_heads(result.model, result.patterns)])
    if result.placebo:
        yield placebo_verdict(result.patterns, result.placebo)
    yield Download("heatmaps", say("Heatmaps (CSV)"), result.rows)
    yield Notes(result.notes)


def about_top_heads(model: str, patterns: Mapping[str, PatternSummary]) -> NamedHeads:
    rows = (row for name, summary in patterns.items() for row in summary.top_heads[: 1 if ":" in name else None])
    return about_heads(model, ((row.layer, row.head) for row in rows))


def present_claims(result: ClaimsResult) -> Iterator[Block]:
    yield from claim_blocks(result)
    yield Notes(result.notes[1:])


def claim_blocks(result: ClaimsResult) -> Iterator[Block]:
    yield Text(result.notes[0])
    yield from shared.claim_list(result.claims)


def placebo_verdict(real: Mapping[str, PatternSummary], placebo: Mapping[str, PatternSummary]) -> Text:
    lines = []
    for name in (name for name in placebo if name in real):
        names, nouns = real[name].entity_specific, placebo[name].entity_specific
        if names is None or nouns is None:
            line = say("{pattern}: there is too little data for the placebo to pass or fail.", pattern=title_of(name))
        else:
            counts = {"pattern": title_of(name), "nouns": nouns.sum(), "names": names.sum()}
            line = say("{pattern}: ordinary nouns earn {nouns} ★ and names {names}.", **counts)
            if both := (names & nouns).sum():
                line += f" {say('A ★ that both earn ({both}) says nothing about names.', both=both)}"
        lines.append(line)
    return Text("\n".join(lines), "lead")


def placebo_maps(name: str, real: PatternSummary, nouns: PatternSummary, basis: FromScan) -> Columns:
    """The excess for names and for nouns, on one colour scale."""
    limit = largest(real.excess, nouns.excess)

    def rescaled(block: Block) -> Block:
        if not isinstance(block, Chart):
            return block
        scale = {"zmin": -limit, "zmax": limit}
        return replace(block, draw=lambda: block.draw().update_traces(scale, selector={"type": "heatmap"}))

    sides = shared.heatmap(name, real, basis, "excess"), shared.heatmap(name, nouns, basis, "excess", placebo=True)
    return Columns([list(map(rescaled, side)) for side in sides])


def cell_title(pattern: str, head: Head) -> str:
    return f"{worded(title_of(pattern))} · {say('Layer {layer}, head {head}', layer=head[0], head=head[1])}"


def example_drawing(example: ShownInstance, kind: str) -> Drawing:
    """Its arrows are the pattern's links, however little attention they get."""
    colour = GREY if kind == "weakest" else RED
    return arcs_drawing(example.sentence, [Arc(query, key, colour=colour) for query, key, _ in example.edges])


def cell_verdict(scored: HeadMap, head: Head, view: ViewRequest) -> Text:
    score = scored.estimate().at(*head)
    said = say("Score {score}.", score=with_interval(score.value, score.low, score.high, signed=False))
    return Text(f"{said} {_reason(scored, head, view)}", "lead")


def cell_figures(scored: HeadMap, head: Head, view: ViewRequest, measure: str) -> Iterator[Block]:
    measures = ("score", "baseline") if measure in ("score", "baseline") else (measure,)
    series = {worded(MEASURES[name]): scored.values(name, view.baseline, head)[1] for name in measures}
    about = shared.basis_lines(scored.pattern, view.baseline, scored.basis.slice, scored.unsliced)
    title = titled(say("This head's value in each instance"), cell_title(scored.pattern, head), *about)
    kept = percent(scored.mean("kept")[head])
    facts = [say("Before rescaling, {kept} of this attention was on real tokens.", kept=kept)]
    if (shares := scored.self_share()) is not None and shares[head] > 0:
        facts.append(say("{share} of the score is a token looking at itself.", share=percent(shares[head])))
    explained = say(
        "The interval is for this cell alone. The band allows for testing every head at once, so it is wider, and a "
        "mark needs all of it above the least effect."
    )
    baselines = scored.manifest.baselines
    yield Table("bands", [_band_row(scored, head, baseline, view.least_effect) for baseline in baselines])
    yield Text(" ".join([explained, *facts]), "note")
    yield Chart("distribution", lambda: distribution_figure(series, title))


def _band_row(scored: HeadMap, head: Head, baseline: str, least_effect: float) -> dict[str, object]:
    estimate = scored.estimate("excess", baseline)
    excess, (low, high) = estimate.at(*head), estimate.band
    stands_out = scored.stands_out(baseline, least_effect)[head] if estimate.enough else None
    return {
        say("Baseline"): worded(BASELINES[baseline]),
        say("Excess [95%]"): with_interval(excess.value, excess.low, excess.high),
        say("Band"): f"[{number(low[head], True)}, {number(high[head], True)}]",
        say("Stands out"): shared.yes_or_no(stands_out),
    }


def _reason(scored: HeadMap, head: Head, view: ViewRequest) -> str:
    least = view.least_effect
    if not scored.estimate("excess", view.baseline).enough:
        return worded(TOO_LITTLE_NOTE)
    if scored.can_star and scored.entity_specific(least)[head]:
        return say("★ It stands out under every baseline of this scan.")
    if not scored.stands_out(view.baseline, least)[head]:
        return say(
            "It doesn't stand out: the band of its excess reaches down to {low}, and a mark needs it above {least}.",
            low=number(scored.estimate("excess", view.baseline).band[0][head], True),
            least=f"{least + scored.uniform_excess(view.baseline):.3g}",
        )
    if not scored.can_star:
        return f"{say('● It stands out.')} {shared.too_little_for_a_star(scored.star_sentences)}"
    failed = [baseline for baseline in scored.manifest.baselines if not scored.stands_out(baseline, least)[head]]
    if not failed:
        return say("● It stands out, but gets no ★: its kept mass is under {kept}.", kept=LEAST_KEPT_MASS)
    names = joined(BASELINES[baseline] for baseline in failed)
    return say("● It stands out, but gets no ★, as it doesn't under these baselines: {names}.", names=names)


def report_of(scan: Scan, view: ViewRequest, patterns: list[str] | None = None) -> str:
    """One HTML file that needs nothing else. Of `patterns`, or by default of all that the scan has."""
    names = patterns or scan.manifest.patterns
    result = scan.summary(view, names)
    blocks: list[Block] = [shared.settings_line(names, result), shared.findings(result.patterns), Notes(result.notes)]
    for name in names:
        blocks += _reported(scan, result, name, view)
    if result.placebo:
        blocks += [Text(say("Placebo"), "heading"), placebo_verdict(result.patterns, result.placebo)]
    if "cohesion" in names:
        blocks += [Text(say("The paper's claims"), "heading"), *claim_blocks(judge(scan, view))]
    blocks += [shared.terms(view.least_effect), Text(say("Methods"), "heading"), Text(methods_of("scan", result))]
    return report_page(" · ".join([say("Attention patterns"), *slice_labels(result.slice)]), blocks, result.origin())


def _reported(scan: Scan, result: ScanResult, name: str, view: ViewRequest) -> Iterator[Block]:
    summary, scored = result.patterns[name], scan.heatmap(name, view.where)
    yield Text(title_of(name), "heading")
    yield shared.score_and_excess(name, summary, result)
    yield shared.top_heads_table({name: summary})
    for head in scored.choose_heads(1):
        for kind, examples in scan.examples(scored, head, count=1).items():
            for example in examples:
                caption = f"{cell_title(name, head)} · {worded(EXAMPLE_KINDS[kind])} · {number(example.value)}"
                yield Text(caption, "note")
                yield example_drawing(example, kind)
