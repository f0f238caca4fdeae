"""A scan's result, its placebo, and its verdicts on the paper's claims."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from kattn_core.base.messages import say, worded
from kattn_core.figures.blocks import Block, Chart, Columns, Download, NamedHeads, Notes, Rows, Table, Text, cell
from kattn_core.figures.heatmaps import largest
from kattn_core.loading.atlases import about_heads
from kattn_core.patterns.catalogue import title_of
from kattn_core.scans.claims import ClaimsResult
from kattn_core.scans.presenter import claim_list, heatmap, heatmaps, star_count, top_heads
from kattn_core.scans.summary import FromScan, PatternSummary, ScanResult


def present(result: ScanResult) -> Iterator[Block]:
    if result.path:
        yield Text(say("Saved in {path}", path=result.path), "note")
    yield from heatmaps(result.patterns, result)
    yield from top_heads(result.patterns)
    yield about_top_heads(result.model, result.patterns)
    if result.placebo:
        yield from placebo_verdict(result.patterns, result.placebo)
    yield Download("heatmaps", say("Heatmaps (CSV)"), result.rows)
    yield Notes(result.notes)


def about_top_heads(model: str, patterns: Mapping[str, PatternSummary]) -> NamedHeads:
    rows = (row for name, summary in patterns.items() for row in summary.top_heads[: 1 if ":" in name else None])
    return about_heads(model, ((row.layer, row.head) for row in rows))


def present_claims(result: ClaimsResult) -> Iterator[Block]:
    yield from claim_blocks(result)
    yield Notes(result.notes[1:])


def claim_blocks(result: ClaimsResult) -> Iterator[Block]:
    yield Text(result.notes[0], "note")
    yield from claim_list(result.claims)


def placebo_verdict(real: Mapping[str, PatternSummary], placebo: Mapping[str, PatternSummary]) -> Iterator[Block]:
    lines = []
    for name in (name for name in placebo if name in real):
        names, nouns = real[name].entity_specific, placebo[name].entity_specific
        if names is None or nouns is None:
            line = say("{pattern}: there is too little data for the placebo to pass or fail.", pattern=title_of(name))
        else:
            line = say(
                "{pattern}: ordinary nouns earn {nouns} ★ and names {names}. A ★ that both earn ({both}) says nothing "
                "about names.",
                pattern=title_of(name),
                nouns=star_count(nouns),
                names=star_count(names),
                both=star_count(names, nouns),
            )
        lines.append(line)
    yield Text("\n".join(lines), "lead")
    yield Table("placebo", placebo_rows(real, placebo))


def placebo_maps(name: str, real: PatternSummary, nouns: PatternSummary, basis: FromScan) -> Columns:
    """The excess for names and for nouns, on one colour scale."""
    limit = largest(real.excess, nouns.excess)

    def on_the_scale(chart: Chart) -> Any:
        return chart.draw().update_traces(zmin=-limit, zmax=limit, selector={"type": "heatmap"})

    def rescaled(block: Block) -> Block:
        return replace(block, draw=partial(on_the_scale, block)) if isinstance(block, Chart) else block

    sides = heatmap(name, real, basis, "excess"), heatmap(name, nouns, basis, "excess", placebo=True)
    return Columns([list(map(rescaled, side)) for side in sides])


def placebo_rows(real: Mapping[str, PatternSummary], placebo: Mapping[str, PatternSummary]) -> Rows:
    return [
        {
            say("Pattern"): worded(title_of(name)),
            say("★ for names"): star_count(real[name].entity_specific),
            say("★ for ordinary nouns"): star_count(nouns.entity_specific),
            say("★ for both"): star_count(real[name].entity_specific, nouns.entity_specific),
            say("Instances: names / nouns"): cell(
                f"{real[name].count:,} / {nouns.count:,}", value=real[name].count, placebo=nouns.count
            ),
        }
        for name, nouns in placebo.items()
        if name in real
    ]
