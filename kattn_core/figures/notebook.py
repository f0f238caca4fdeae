"""Showing results in Jupyter. The results themselves know nothing of figures: IPython is told how to draw them."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from kattn_core.arrays import Json
from kattn_core.figures import charts, markup, rows
from kattn_core.figures.bertviz import head_view
from kattn_core.figures.heatmaps import grid_figure, heatmap_figure
from kattn_core.figures.report import described
from kattn_core.figures.scores import liveliest_head, score_figure, score_rows
from kattn_core.wording import name_of, say

Parts = Iterator[Any]  # HTML and Plotly figures


@cache
def register(shell: Any) -> None:
    drawers = {
        "studies.analysis.Analysis": _analysis,
        "studies.results.Scan": _scan,
        "studies.headmap.HeadMap": lambda heatmap: iter([heatmap_figure(heatmap) if heatmap.count else repr(heatmap)]),
        "attention.view.Attention": lambda attention: iter([head_view(attention)._repr_html_()]),
        "text.sentence.Corpus": _corpus,
        "result.Result": _result,
    }
    for path, parts in drawers.items():
        module, _, name = f"kattn_core.{path}".rpartition(".")
        shell.display_formatter.ipython_display_formatter.for_type_by_name(module, name, _displayer(parts))


def _displayer(parts: Callable[[Any], Parts]) -> Callable[[Any], None]:
    def show(value: Any) -> None:
        from IPython.display import display

        for part in parts(value):
            display({"text/html": markup.STYLE + part}, raw=True) if isinstance(part, str) else display(part)

    return show


def _analysis(analysis: Any) -> Parts:
    for _, scored in analysis.sentences:
        head, sentence = liveliest_head(scored), scored.layout.sentence
        yield markup.marked_text(sentence.text, sentence.spans or ())
        yield markup.paragraphs([say("figure.cell", layer=head[0], head=head[1])]) + markup.table(
            score_rows(scored, head)[0]
        )
        yield from (score_figure(scored, name) for name in dict(scored.plan.instances))
    yield markup.paragraphs(analysis.notes)


def _scan(scan: Any) -> Parts:
    yield from (heatmap_figure(heatmap) for heatmap in map(scan.heatmap, scan.manifest.patterns) if heatmap.count)
    yield markup.paragraphs([described(scan), *scan.notes()])


def _corpus(corpus: Any) -> Parts:
    yield markup.paragraphs([f"{corpus.name} · {say('corpora.sentences', count=len(corpus))}", *corpus.notes])
    yield "".join(markup.marked_text(s.text, s.spans or (), small=True) for s in corpus.sentences[:3])


def _result(result: Any) -> Parts:
    if result.kind == "eval":
        yield markup.table(rows.metric_rows(result)) + markup.table(rows.type_rows(result))
    elif result.kind == "claims":
        yield markup.paragraphs((claim["sentence"] for claim in result["claims"]), "line")
    elif result.kind == "ablate":
        yield from _ablation(result)
    elif result.kind == "compare":
        for name, found in result["patterns"].items():
            yield charts.profile_figure(found["score"]["profiles"], result["models"], name_of("pattern", name), "score")
    else:
        yield markup.table(result["tokens"])
    yield markup.paragraphs(result.get("notes", ()))


def _ablation(result: Json) -> Parts:
    for key, title in (("estimate", "heads.estimate"), ("importance", "heads.exact")):
        if result[key]:
            yield grid_figure(result[key], say(title), signed=True)
    yield markup.table(rows.set_rows(result["sets"] or [])) + markup.table(
        rows.knockout_rows(result["knockouts"] or [])
    )
    if result["pruning"]:
        yield charts.pruning_figure(result["pruning"])
