"""The pooled heatmaps, how far the runs agree, and the claims."""

from collections.abc import Iterator

from kattn_core.base.wording import say, worded
from kattn_core.figures.blocks import Block, Download, Folded, Notes, Table, Text
from kattn_core.figures.cells import heads_cell, number, percent
from kattn_core.loading.atlases import about_heads
from kattn_core.patterns.catalogue import title_of
from kattn_core.scans.presenter import claim_list, heatmaps, star_count, top_heads
from kattn_core.studies.replication.result import ReplicationResult


def present(result: ReplicationResult, measure: str = "excess") -> Iterator[Block]:
    yield from heatmaps(result.patterns, result, measure)
    yield Text(say("How far do the {count} runs agree?", count=result.runs), "heading")
    rows = [
        {
            say("Pattern"): worded(title_of(name)),
            say("In every run's top five"): heads_cell(agreement.shared_heads),
            say("Top heads shared by two runs"): percent(agreement.overlap),
            say("Rank correlation"): number(agreement.rank_correlation, digits=2),
            say("★ in every run"): star_count(
                None if agreement.starred_in is None else agreement.starred_in == result.runs
            ),
            say("★ over seeds"): star_count(result.patterns[name].entity_specific),
        }
        for name, agreement in result.agreement.items()
    ]
    yield Table("agreement", rows)
    yield about_heads(result.models[0], (head for runs in result.agreement.values() for head in runs.shared_heads))
    if result.claims:
        yield Text(say("The paper's claims"), "heading")
        yield from claim_list(result.claims)
    yield Folded(say("Top heads"), list(top_heads(result.patterns)))
    yield Download("heatmaps", say("Heatmaps (CSV)"), result.rows)
    yield Notes(result.notes)
