"""The paper for people: its verdicts in brief, and the whole of it as a report with its figures and tables."""

from collections.abc import Iterator
from typing import Any

from kattn_core.base.messages import Message, say, worded
from kattn_core.evaluation.presenter import FIGURES
from kattn_core.figures.blocks import Block, Chart, Columns, Notes, Table, Text
from kattn_core.figures.head_lines import head_drawing
from kattn_core.figures.markup import flattened, latex_of, report_page
from kattn_core.figures.static import figure_bytes
from kattn_core.figures.style import FILE_KINDS, captioned, meta_of
from kattn_core.figures.tables import frame, interval, number, to_csv
from kattn_core.patterns.catalogue import title_of
from kattn_core.scans import presenter as scans
from kattn_core.studies.methods import methods_of
from kattn_core.studies.paper.schema import CASE_STUDIES, HEATMAPS, REPORT, STRETCHES, Paper
from kattn_core.studies.sentence.presenter import instance_scores
from kattn_core.training.recipe import PAPER_BASE, Recipe

_TABLE_1 = {"base": PAPER_BASE, "learning_rate": 2e-5, "weight_decay": 0.01, "batch_size": 8, "epochs": 3}
_TABLE_1 |= {"lora_rank": 0, "first_subwords": True}
_PUBLISHED = {
    PAPER_BASE: {"strict_entity_f1": 0.8460, "char_f1": 0.9144},
    "XLM-R base": {"strict_entity_f1": 0.8037, "char_f1": 0.9212},
}
_STRONGEST = Message("The paper names no layer or head, so this is the one with the highest mean score on these links.")


def present(result: Paper) -> Iterator[Block]:
    yield _lead(result)
    yield from scans.claim_list(result.claims)
    if result.path:
        yield Text(say("Saved in {path}", path=result.path))
    yield Notes(result.notes[1:])


def _lead(result: Paper) -> Text:
    said = [say("Its entity F1 is {f1}.", f1=number(result.entity_f1)), worded(result.notes[0])]
    return Text(" ".join(said if result.tests_paper else [say("This model doesn't test the paper."), *said]), "lead")


def files_of(result: Paper) -> dict[str, bytes]:
    """The report, each figure in every format, and each table as CSV and LaTeX, by file name."""
    origin, pictures = result.origin(), dict[str, list[Any]]()
    blocks = [_lead(result), Text(origin.caption()), Notes(result.notes[1:]), *_model_and_tags(result)]
    blocks += [*_case_studies(result, pictures), *_heatmaps(result, pictures)]
    blocks += [Text(say("The paper's claims"), "heading"), *scans.claim_list(result.claims)]
    blocks += [Text(say("Methods"), "heading"), Text(methods_of("paper", result))]
    files = {"heatmaps.csv": to_csv(frame(result.rows(), origin)), "tables.tex": latex_of(blocks, origin).encode()}
    for table in (block for block in flattened(blocks) if isinstance(block, Table)):
        files[f"{table.name}.csv"] = to_csv(frame(table.exported_rows(), origin))
    for name, panels in pictures.items():
        files |= {f"{name}.{kind}": figure_bytes(panels, kind) for kind in FILE_KINDS}
        files[f"{name}.txt"] = "".join(f"{meta_of(panel)['caption']}\n" for panel in panels).encode()
    return files | {REPORT: report_page(say("Shin and Jang (2025), remade"), blocks, origin).encode()}


def _model_and_tags(result: Paper) -> Iterator[Block]:
    yield Text(say("Table 1. The recipe"), "heading")
    rows = [
        {say("Setting"): worded(str(Recipe.options()[name].label)), say("The paper"): value}
        | {say("This model"): result.recipe.get(name, say("not recorded"))}
        for name, value in _TABLE_1.items()
    ]
    yield Table("table-1", rows, about=Message("The paper trains with AdamW and cross-entropy, as kattn does."))
    yield Text(say("Tagging quality"), "heading")
    readings = {say("This model"): result.evaluation.intervals}
    if result.evaluation.by_tokens:
        readings[say("By token, as in the paper")] = result.evaluation.by_tokens.figures
    rows = [
        {say("Figure"): worded(label)}
        | {reading: interval(figures[name], signed=False) for reading, figures in readings.items()}
        | {model: number(figures.get(name), digits=4) for model, figures in _PUBLISHED.items()}
        for name, label in FIGURES.items()
    ]
    about = Message("The paper gives no figures. The last two columns are those that KLUE publishes for its own runs.")
    yield Table("tagging", rows, about=about)


def _case_studies(result: Paper, pictures: dict[str, list[Any]]) -> Iterator[Block]:
    """It adds what it draws to `pictures`."""
    yield Text(say("Case studies"), "heading")
    if result.trained_on_cases:
        yield Text(say("The model was trained on these sentences."))
    else:
        yield Text(say("kattn has no record that the model was trained on these sentences of KLUE's train split."))
    yield Text(say("Our copy of the paper lacks the text of Figs 4 and 5, so they show the sentences of Figs 2 and 3."))
    rows = [
        {say("Sentence"): sentence, say("Span"): words, say("The paper"): printed}
        | {say("This model"): "{}–{}".format(*result.positions[words])}
        for sentence, stretches in STRETCHES.items()
        for words, printed in stretches.items()
    ]
    yield Table("positions", rows, about=Message("Token positions, with [CLS] at 0. They depend on the tokenizer."))
    for case, figure in zip(CASE_STUDIES, result.figures, strict=False):
        title = f"{_title(case.number, case.pattern)} ({case.sentence})"
        yield Text(title, "heading")
        if figure.analysis is None or figure.weights is None or figure.layer is None or figure.head is None:
            yield Text(say("There is nothing here to score."))
            continue
        head, name = (figure.layer, figure.head), f"figure-{case.number}"
        drawing = head_drawing(figure.weights, head, figure.tokens)
        pictures[name] = [captioned(drawing, figure.analysis.origin(), [title, _STRONGEST])]
        scores = Table(name, instance_scores(figure.analysis, head).rows, about=_STRONGEST)
        yield Columns([[drawing], [scores]])


def _heatmaps(result: Paper, pictures: dict[str, list[Any]]) -> Iterator[Block]:
    """It adds what it draws to `pictures`."""
    for figure, pattern in HEATMAPS.items():
        summary = result.patterns[pattern]
        sides = [list(scans.heatmap(pattern, summary, result, measure)) for measure in ("score", "excess")]
        charts = [block for block in flattened([Columns(sides)]) if isinstance(block, Chart)]
        if charts:
            pictures[f"figure-{figure}"] = [captioned(chart.draw(), result.origin()) for chart in charts]
        yield Text(_title(figure, pattern), "heading")
        yield scans.findings({pattern: summary})
        yield Columns([sides[0], sides[1][:1]])
    yield Text(scans.marks_legend("excess", result.settings.baseline), "note")
    yield scans.terms(result.least_effect)


def _title(figure: int, pattern: str) -> str:
    return say("Fig. {number}. {pattern}", number=figure, pattern=title_of(pattern))
