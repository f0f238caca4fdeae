"""The paper for people: its verdicts in brief, and the whole of it as a report with its figures and tables."""

from collections.abc import Iterator

from kattn_core.base.messages import Message, say, worded
from kattn_core.base.result import Origin
from kattn_core.evaluation.presenter import FIGURES
from kattn_core.figures.blocks import Block, Columns, Notes, Table, Text
from kattn_core.figures.head_lines import head_drawing
from kattn_core.figures.markup import figures_of, flattened, report_page
from kattn_core.figures.style import FILE_KINDS, meta_of
from kattn_core.figures.tables import frame, interval, number, to_csv, to_latex
from kattn_core.patterns.catalogue import title_of
from kattn_core.scans import presenter as scans
from kattn_core.studies.methods import methods_of
from kattn_core.studies.paper.schema import CASE_STUDIES, HEATMAPS, REPORT, STRETCHES, CaseStudy, Paper, PaperFigure
from kattn_core.studies.sentence.presenter import instance_scores, token_rows
from kattn_core.training.recipe import PAPER_BASE, Recipe

_TABLE_1 = {"base": PAPER_BASE, "learning_rate": 2e-5, "weight_decay": 0.01, "batch_size": 8, "epochs": 3}
_PUBLISHED = {
    PAPER_BASE: {"strict_entity_f1": 0.8460, "char_f1": 0.9144},
    "XLM-R base": {"strict_entity_f1": 0.8037, "char_f1": 0.9212},
}


def present(result: Paper) -> Iterator[Block]:
    yield _lead(result)
    yield from scans.claim_list(result.claims)
    if result.path:
        yield Text(say("Saved in {path}", path=result.path))
    yield Notes(result.notes[1:])


def _lead(result: Paper) -> Text:
    said = [worded(result.notes[0]), say("Its entity F1 is {f1}.", f1=number(result.entity_f1))]
    return Text(" ".join(said if result.tests_paper else [say("This model doesn't test the paper."), *said]), "lead")


def files_of(result: Paper) -> dict[str, bytes]:
    """The report, each figure in every format, and each table as CSV and LaTeX, by file name."""
    from kattn_core.figures.static import figure_bytes  # late, as matplotlib is slow to import

    origin = result.origin()
    files = {"heatmaps.csv": to_csv(frame(result.rows(), origin))}
    report: list[Block] = [_lead(result), Text(origin.caption()), Notes(result.notes[1:])]
    for name, blocks, made_from in _sections(result):
        report += blocks
        for table in (block for block in flattened(blocks) if isinstance(block, Table)):
            files[f"{name}.csv"] = to_csv(frame(table.exported_rows(), made_from))
            files[f"{name}.tex"] = to_latex(table, made_from).encode()
        if panels := list(figures_of(blocks, made_from).values()):
            files |= {f"{name}.{kind}": figure_bytes(panels, kind) for kind in FILE_KINDS}
            files[f"{name}.txt"] = "".join(f"{meta_of(panel)['caption']}\n" for panel in panels).encode()
    report += [scans.terms(result.least_effect), Text(say("Methods"), "heading"), Text(methods_of("paper", result))]
    return files | {REPORT: report_page(say("Shin and Jang (2025), remade"), report, origin).encode()}


def _sections(result: Paper) -> Iterator[tuple[str, list[Block], Origin]]:
    """Each has one figure and one table at most, with the name of their files and what they were made from."""
    of_the_model = Origin(result.origin().model)
    yield "table-1", list(_recipe(result)), of_the_model
    yield "tagging", list(_tagging(result)), result.evaluation.origin()
    yield "positions", list(_about_the_cases(result)), of_the_model
    for case, figure in zip(CASE_STUDIES, result.figures, strict=False):
        yield f"figure-{case.number}", list(_case_study(case, figure)), (figure.analysis or result).origin()
    for place, name in HEATMAPS.items():
        score, excess = (list(scans.heatmap(name, result.patterns[name], result, side)) for side in ("score", "excess"))
        finding, legend = scans.findings({name: result.patterns[name]}), scans.marks_legend("excess", "position")
        blocks: list[Block] = [_heading(place, name), finding, Columns([score, [*excess[:1], Text(legend, "note")]])]
        yield f"figure-{place}", blocks, result.origin()
    yield "claims", [Text(say("The paper's claims"), "heading"), *scans.claim_list(result.claims)], result.origin()


def _heading(figure: int, pattern: str) -> Text:
    return Text(say("Fig. {number}. {pattern}", number=figure, pattern=title_of(pattern)), "heading")


def _recipe(result: Paper) -> Iterator[Block]:
    yield Text(say("Table 1. The recipe"), "heading")
    rows = [
        {say("Setting"): worded(Recipe.options()[name].label or name), say("The paper"): value}
        | {say("This model"): result.recipe.get(name, say("not recorded"))}
        for name, value in (_TABLE_1 | {"lora_rank": 0, "first_subwords": True}).items()
    ]
    yield Table("table-1", rows, about=Message("The paper trains with AdamW and cross-entropy, as kattn does."))


def _tagging(result: Paper) -> Iterator[Block]:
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


def _about_the_cases(result: Paper) -> Iterator[Block]:
    yield Text(say("Case studies"), "heading")
    if result.trained_on_cases:
        yield Text(say("The model was trained on these sentences."))
    else:
        yield Text(say("kattn has no record that the model was trained on these sentences of KLUE's train split."))
    yield Text(say("Our copy of the paper lacks the text of Figs 4 and 5, so they show the sentences of Figs 2 and 3."))
    yield Text(say("A high score says little where the baseline is as high, or where the kept mass is low."))
    rows = [
        {say("Sentence"): sentence, say("Span"): words, say("The paper"): printed}
        | {say("This model"): "–".join(map(str, result.positions[words]))}
        for sentence, stretches in STRETCHES.items()
        for words, printed in stretches.items()
    ]
    yield Table("positions", rows, about=Message("Token positions, with [CLS] at 0. They depend on the tokenizer."))


def _case_study(case: CaseStudy, figure: PaperFigure) -> Iterator[Block]:
    yield _heading(case.number, case.pattern)
    if figure.analysis is None or figure.weights is None or figure.layer is None or figure.head is None:
        yield Text(say("There is nothing here to score."))
        return
    said = say(
        "{pattern} in KLUE's {sentence}. The paper names no layer or head, so this is the strongest: the one with the "
        "highest mean score on the marked links.",
        pattern=title_of(case.pattern),
        sentence=case.sentence,
    )
    head, rows = (figure.layer, figure.head), token_rows(figure.analysis, figure.analysis.tokens, figure.marked)
    yield Columns([[head_drawing(figure.weights, head, rows)], [instance_scores(figure.analysis, head)]])
    yield Text(said, "note")
