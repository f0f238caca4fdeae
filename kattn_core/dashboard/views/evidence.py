"""What lies behind the heatmaps: sentences, top heads, claims, and files to keep."""

import streamlit as st

from kattn_core.arrays import Head
from kattn_core.dashboard import navigation, widgets
from kattn_core.dashboard.views.heatmaps import Display
from kattn_core.figures.arcs import arcs_svg
from kattn_core.figures.charts import distribution_figure
from kattn_core.figures.frame import framed
from kattn_core.figures.heatmaps import pattern_title
from kattn_core.figures.report import report
from kattn_core.figures.rows import top_head_rows
from kattn_core.figures.style import number, with_interval
from kattn_core.studies import repository
from kattn_core.studies.claims import claims
from kattn_core.studies.headmap import HeadMap
from kattn_core.studies.results import Example
from kattn_core.studies.tables import heatmap_table
from kattn_core.text.typed import write_spans
from kattn_core.wording import say

_ARCS_HEIGHT = 104


def examples(display: Display) -> None:
    if (cell := display.cell()) is None:
        return
    (pattern, head), baseline = cell, display.baseline
    heatmap = display.heatmap(pattern)
    summary, distribution = st.columns([2, 3], vertical_alignment="center")
    with summary:
        st.header(
            widgets.literal(f"{pattern_title(pattern)} · {say('figure.cell', layer=head[0], head=head[1])}"),
            anchor=False,
        )
        widgets.line(*_verdict(display, heatmap, head))
    with distribution:
        measures = ("score", "baseline") if display.measure in ("score", "baseline") else (display.measure,)
        series = {say(f"measure.{name}"): heatmap.values(name, baseline, head)[1] for name in measures}
        widgets.figure(distribution_figure(series, say("evidence.distribution")), "distribution")
    widgets.note(say("evidence.arcs"))
    ranked_by = "excess" if display.measure == "excess" else "score"
    for kind, found in display.scan.examples(heatmap, head, ranked_by, baseline).items():
        for example in found:
            label, drawing = st.columns([1.3, 6], vertical_alignment="center")
            with label:
                widgets.note(f"{say(f'example.{kind}')} · {number(example.value, ranked_by == 'excess')}")
                _open(display, example, head)
            drawing.iframe(framed(arcs_svg(example), _ARCS_HEIGHT), height=_ARCS_HEIGHT, alt=say("evidence.arcs"))


def top_heads(display: Display) -> None:
    widgets.line(say("evidence.top_heads"))
    rows = [
        row
        for pattern in display.patterns
        for row in top_head_rows(pattern_title(pattern), display.heatmap(pattern).top_heads(5, display.least_effect))
    ]
    widgets.table(rows, "top-heads")


def paper_claims(display: Display) -> None:
    judged = claims(display.scan, baseline=display.baseline, where=display.where)
    widgets.note(judged["notes"][0], say("evidence.claims"))
    widgets.line(*(claim["sentence"] for claim in judged["claims"]))
    widgets.download("claims", judged.to_frame)


def downloads(display: Display, scan_id: str) -> None:
    scan, how = display.scan, (display.baseline, display.least_effect, display.where)
    with st.container(horizontal=True):
        widgets.download("heatmaps", lambda: heatmap_table(scan.to_json(*how)), say("evidence.csv"))
        widgets.download("instances", lambda: scan.instances(display.baseline), say("evidence.instances"))
        widgets.file(say("evidence.report"), "report.html", lambda: report(scan, *how), "text/html", type="tertiary")
        folder = repository.kept_folder(scan_id)
        widgets.file(
            say("evidence.export"),
            f"scan-{scan_id}.zip",
            lambda: repository.export_scan(folder),
            "application/zip",
            type="tertiary",
        )


def _verdict(display: Display, heatmap: HeadMap, head: Head) -> list[str]:
    score, excess = heatmap.estimate(), heatmap.estimate("excess", display.baseline)
    kept = heatmap.mean("kept")[head]
    if not excess.enough:
        verdict = "corpus.too_little"
    elif heatmap.entity_specific(display.least_effect)[head]:
        verdict = "evidence.specific"
    elif heatmap.stands_out(display.baseline, display.least_effect)[head]:
        verdict = "evidence.stands_out" if heatmap.estimate("excess", "word").enough else "evidence.unchecked"
    else:
        verdict = "evidence.not_shown"
    figures = {
        name: with_interval(e.value[head], e.interval[0][head], e.interval[1][head], signed=name == "excess")
        for name, e in (("score", score), ("excess", excess))
    }
    return [say("evidence.figures", **figures), say(verdict), say("evidence.kept", kept=f"{kept:.0%}")]


def _open(display: Display, example: Example, head: Head) -> None:
    manifest = display.scan.manifest
    navigation.link(
        "sentence",
        say("evidence.open"),
        model=manifest.model.name,
        text=example.sentence.text,
        spans=write_spans(example.sentence.spans or ()),
        entity=next(iter(example.entities), None),
        layer=head[0],
        head=head[1],
        weighting=manifest.settings.weighting,
        min_distance=manifest.settings.min_distance,
    )
