"""A scan as one HTML file that needs nothing else."""

from collections.abc import Iterator

from kattn_core.base.messages import say, worded
from kattn_core.figures.blocks import Block, Chart, Columns, Notes, Text, number
from kattn_core.figures.markup import report_page
from kattn_core.patterns.catalogue import title_of
from kattn_core.scans import presenter
from kattn_core.scans.claims import judge
from kattn_core.scans.presenter import findings, terms
from kattn_core.scans.saved import Scan
from kattn_core.scans.slices import ViewRequest, slice_labels
from kattn_core.scans.summary import ScanResult
from kattn_core.studies.methods import methods_of
from kattn_core.studies.scan.cell_panel import EXAMPLE_KINDS, cell_title, example_drawing
from kattn_core.studies.scan.presenter import claim_blocks, placebo_verdict


def report_of(scan: Scan, view: ViewRequest, patterns: list[str] | None = None) -> str:
    """Of `patterns`, or by default of all that the scan has."""
    result, names = scan.summary(view), patterns or list(scan.manifest.patterns)
    has_grammar, shown = "grammar" in result.baselines, {name: result.patterns[name] for name in names}
    blocks: list[Block] = [Text(result.origin().caption()), findings(shown, has_grammar), Notes(result.notes)]
    blocks.append(Text(presenter.marks_legend("excess", view.baseline, has_grammar), "note"))
    for name in names:
        blocks += _pattern(scan, result, name, view)
    if result.placebo and "cohesion" in names:
        blocks += [Text(say("Placebo"), "heading"), *placebo_verdict(result.patterns, result.placebo)]
    if "cohesion" in names:
        blocks += [Text(say("The paper's claims"), "heading"), *claim_blocks(judge(scan, view))]
    blocks += [terms(view.least_effect), Text(say("Methods"), "heading"), Text(methods_of("scan", result))]
    return report_page(" · ".join([say("Attention patterns"), *slice_labels(result.slice)]), blocks, result.origin())


def _pattern(scan: Scan, result: ScanResult, name: str, view: ViewRequest) -> Iterator[Block]:
    summary, heatmap = result.patterns[name], scan.heatmap(name, view.where)
    yield Text(title_of(name), "heading")
    excess = [block for block in presenter.heatmap(name, summary, result, "excess") if isinstance(block, Chart)]
    yield Columns([list(presenter.heatmap(name, summary, result, "score")), excess])
    yield presenter.top_heads_table({name: summary})
    for head in heatmap.choose_heads(1):
        for kind, examples in scan.examples(heatmap, head, count=1).items():
            for example in examples:
                yield Text(
                    f"{cell_title(name, head)} · {worded(EXAMPLE_KINDS[kind])} · {number(example.value)}", "note"
                )
                yield example_drawing(example, kind)
