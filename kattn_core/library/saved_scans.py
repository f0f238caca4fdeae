"""The library's functions of a scan that is made already. They need no model, and don't load torch."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kattn_core.base.arrays import Head
from kattn_core.base.messages import Message
from kattn_core.base.request import require_choice
from kattn_core.figures.style import captioned
from kattn_core.library.answer import Answer, ScanAnswer, require_kind, with_settings
from kattn_core.scans import repository
from kattn_core.scans.claims import judge
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.presenter import pattern_figure
from kattn_core.scans.slices import Slice, ViewRequest
from kattn_core.scoring.options import LEAST_EFFECT, MEASURES
from kattn_core.studies import replication as replication_run
from kattn_core.studies.scan.presenter import report_of


def open_scan(path: str | Path) -> ScanAnswer:
    """Open a saved scan, from its folder or its exported .zip file. It needs no model."""
    return ScanAnswer(repository.open_scan(path), ViewRequest())


@with_settings(ViewRequest)
def claims(scan: ScanAnswer, **settings: Any) -> Answer:
    """Each claim's contrast, interval and verdict, raw and in excess, and a sentence that says it."""
    return Answer(judge(scan.scan, ViewRequest(**settings)))


@with_settings(ViewRequest)
def replicate(scans: Sequence[ScanAnswer], **settings: Any) -> Answer:
    """Heatmaps and claims over the scans of several training runs, with intervals that cover the seed."""
    for answer in scans:
        require_kind("scans", answer, "ScanAnswer")
    return Answer(replication_run.replicate([answer.scan for answer in scans], ViewRequest(**settings)))


@with_settings()
def heatmap_figure(
    heatmap: HeadMap,
    measure: str = "score",
    baseline: str = "position",
    least_effect: float = LEAST_EFFECT,
    selected: Head | None = None,
) -> Any:
    """A scan's heatmap as a Plotly figure. A dot marks a cell that stands out, and a star an entity-specific one."""
    require_choice(Message("The measure"), measure, MEASURES)
    basis = replace(heatmap.basis, settings=replace(heatmap.basis.settings, baseline=baseline))
    figure = pattern_figure(heatmap.pattern, heatmap.summary(baseline, least_effect, top=0), basis, measure, selected)
    return captioned(figure, basis.origin())


@with_settings()
def report(
    scan: ScanAnswer, baseline: str = "position", least_effect: float = LEAST_EFFECT, where: Slice | None = None
) -> str:
    """Heatmaps, top heads, examples and claims, as a self-contained HTML page."""
    return report_of(scan.scan, ViewRequest(baseline=baseline, least_effect=least_effect, where=where or Slice()))
