"""A scan's result, its placebo, and its verdicts on the paper's claims."""

from collections.abc import Iterator, Mapping

from kattn_core.base.wording import say, worded
from kattn_core.figures.blocks import Block, Download, Notes, Rows, Table, Text
from kattn_core.figures.cells import cell
from kattn_core.patterns.catalogue import title_of
from kattn_core.scans.claims import ClaimsResult
from kattn_core.scans.presenter import claim_list, heatmaps, star_count, top_heads_table
from kattn_core.scans.summary import PatternSummary, ScanResult


def present(result: ScanResult) -> Iterator[Block]:
    if result.path:
        yield Text(say("Saved in {path}", path=result.path), "note")
    yield from heatmaps(result.patterns, result)
    yield top_heads_table(result.patterns)
    if result.placebo:
        yield Table("placebo", placebo_rows(result.patterns, result.placebo))
    yield Download("heatmaps", say("Heatmaps (CSV)"), result.rows)
    yield Notes(result.notes)


def present_claims(result: ClaimsResult) -> Iterator[Block]:
    yield from claim_blocks(result)
    yield Notes(result.notes[1:])


def claim_blocks(result: ClaimsResult) -> Iterator[Block]:
    yield Text(result.notes[0], "note")
    yield from claim_list(result.claims)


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
