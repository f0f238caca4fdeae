"""A scan as one HTML file that needs nothing else."""

from html import escape

from plotly.offline import get_plotlyjs

from kattn_core.checkpoints.info import short_name
from kattn_core.figures.arcs import arcs_svg
from kattn_core.figures.heatmaps import heatmap_figure, pattern_title, slice_names
from kattn_core.figures.markup import STYLE, paragraphs, table
from kattn_core.figures.rows import top_head_rows
from kattn_core.figures.style import FONT, number
from kattn_core.studies.claims import claims
from kattn_core.studies.results import Scan, Slice
from kattn_core.studies.settings import LEAST_EFFECT
from kattn_core.wording import language, say, translate


def report(
    scan: Scan, baseline: str = "position", least_effect: float = LEAST_EFFECT, where: Slice | None = None
) -> str:
    """Heatmaps, top heads, examples and claims, as a self-contained HTML page."""
    manifest, where = scan.manifest, where or Slice()
    origin = say("report.origin", revision=manifest.model.revision, hash=manifest.data_hash, least=least_effect)
    parts = [
        f"<h1>{escape(say('report.title'))}</h1>",
        paragraphs([described(scan, where)], "line"),
        paragraphs(
            [origin, *map(translate, scan.notes()), say("scan.intervals"), say("corpus.marks", least=least_effect)]
        ),
        *(_pattern(scan, name, baseline, least_effect, where) for name in manifest.patterns),
    ]
    if "cohesion" in manifest.patterns:
        judged = claims(scan, baseline=baseline, where=where)
        parts += [f"<h2>{escape(say('corpus.section.claims'))}</h2>", paragraphs(judged["notes"][:1])]
        parts.append(paragraphs((claim["sentence"] for claim in judged["claims"]), "line"))
    return (
        f'<!doctype html><html lang="{language.get()}"><head><meta charset="utf-8"><title>kattn</title>{STYLE}'
        f"<style>body{{font-family:{FONT};max-width:1100px;margin:2em auto;padding:0 1em}}"
        ".pair{display:grid;grid-template-columns:1fr 1fr;gap:1em}</style>"
        f"<script>{get_plotlyjs()}</script></head><body>{''.join(parts)}</body></html>"
    )


def described(scan: Scan, where: Slice | None = None) -> str:
    manifest, settings = scan.manifest, scan.manifest.settings
    sliced = slice_names(vars(where or Slice()))
    about = say(
        "corpus.described",
        model=short_name(manifest.model.name),
        count=scan.counts["sentences"],
        data=manifest.data,
        spans=say(f"spans.{settings.spans}"),
        weighting=say(f"weighting.{settings.weighting}"),
        distance=settings.min_distance,
    )
    return f"{about} {say('report.slice', slice=', '.join(sliced))}" if sliced else about


def _pattern(scan: Scan, name: str, baseline: str, least_effect: float, where: Slice) -> str:
    heatmap, title = scan.heatmap(name, where), pattern_title(name)
    heading = f"<h2>{escape(title)}</h2>" + paragraphs([say("corpus.unsliced")] * bool(heatmap.unsliced))
    if not heatmap.count:
        return heading + paragraphs([say("corpus.no_instance", pattern=title)])
    figures = (
        heatmap_figure(heatmap, measure, baseline, least_effect).to_html(
            full_html=False, include_plotlyjs=False, config={"toImageButtonOptions": {"format": "svg"}}
        )
        for measure in ("score", "excess")[: 2 if heatmap.baseline_count(baseline) else 1]
    )
    parts = [heading, f'<div class="pair">{"".join(figures)}</div>']
    if not heatmap.estimate("excess", baseline).enough:
        parts.append(paragraphs([say("corpus.too_little")]))
    parts.append(table(top_head_rows(title, heatmap.top_heads(least_effect=least_effect))))
    for head in heatmap.choose_heads(1):
        for kind, examples in scan.examples(heatmap, head, count=1).items():
            for example in examples:
                caption = f"{say('figure.cell', layer=head[0], head=head[1])} · {say(f'example.{kind}')}"
                parts += [paragraphs([f"{caption} · {number(example.value)}"]), arcs_svg(example)]
    return "".join(parts)
