"""The paper for people: its verdicts in brief, and the whole of it as a report with its figures and tables."""

from collections.abc import Iterator
from dataclasses import replace

from kattn_core.base.messages import Message, say, worded
from kattn_core.base.result import Origin
from kattn_core.evaluation.presenter import FIGURES
from kattn_core.figures.blocks import Block, Columns, Notes, Table, Text
from kattn_core.figures.head_lines import head_drawing
from kattn_core.figures.markup import figures_of, flattened, marked, report_page
from kattn_core.figures.tables import frame, interval, number, to_csv, to_latex
from kattn_core.patterns.catalogue import title_of
from kattn_core.scans import presenter as scans
from kattn_core.studies.methods import methods_of
from kattn_core.studies.paper.schema import CASE_STUDIES, HEATMAPS, REPORT, STRETCHES, CaseStudy, Paper, PaperFigure
from kattn_core.studies.sentence.presenter import instance_scores, token_rows
from kattn_core.training.recipe import PAPER_BASE, Recipe

# With what the paper's text adds: all the sentences, every weight, and only a word's first subword.
_TABLE_1 = {
    "base": PAPER_BASE,
    "learning_rate": 2e-5,
    "weight_decay": 0.01,
    "batch_size": 8,
    "epochs": 3,
    "limit": None,
    "lora_rank": 0,
    "first_subwords": True,
}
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
    said = [] if result.tests_paper else [say("This model doesn't test the paper.")]
    said += [worded(result.notes[0]), say("The model's entity F1 is {f1}.", f1=number(result.entity_f1))]
    return Text(" ".join(said), "lead")


def files_of(result: Paper) -> dict[str, bytes]:
    """The report, each figure in every format, and each table as CSV and LaTeX, by file name."""
    from kattn_core.figures.static import figure_files  # late, as matplotlib is slow to import

    origin = result.origin()
    files = {"heatmaps.csv": to_csv(frame(result.rows(), origin))}
    report: list[Block] = [_lead(result), Text(origin.caption()), Notes(result.notes[1:])]
    for name, blocks, made_from in _sections(result):
        report += blocks
        for table in (block for block in flattened(blocks) if isinstance(block, Table)):
            files[f"{name}.csv"] = to_csv(frame(table.exported_rows(), made_from))
            files[f"{name}.tex"] = to_latex(replace(table, name=name), made_from).encode()
        if panels := list(figures_of(blocks, made_from).values()):
            files |= figure_files(name, panels)
    report += [scans.terms(result.least_effect), Text(say("Methods"), "heading"), Text(methods_of("paper", result))]
    return files | {REPORT: report_page(say("Shin and Jang (2025), remade"), report, origin).encode()}


def _sections(result: Paper) -> Iterator[tuple[str, list[Block], Origin]]:
    """Each has one figure and one table at most, with the name of their files and what they were made from."""
    origin = result.origin()
    of_the_model = Origin(origin.model, provenance=replace(origin.provenance, data_hashes={}, selections={}))
    yield "claims", [Text(say("The paper's claims"), "heading"), *scans.claim_list(result.claims)], origin
    yield "table-1", list(_recipe(result)), of_the_model
    yield "tagging", list(_tagging(result)), result.evaluation.origin()
    yield "positions", list(_about_the_cases(result)), of_the_model
    for case, figure in zip(CASE_STUDIES, result.figures, strict=False):
        yield f"figure-{case.number}", list(_case_study(case, figure)), (figure.analysis or result).origin()
    for place, name in HEATMAPS.items():
        summary = result.patterns[name]
        finding, maps = scans.findings({name: summary}), scans.score_and_excess(name, summary, result)
        yield f"figure-{place}", [_heading(place, name), finding, maps], origin


def _heading(figure: int, pattern: str) -> Text:
    return Text(say("Fig. {number}. {pattern}", number=figure, pattern=title_of(pattern)), "heading")


def _recipe(result: Paper) -> Iterator[Block]:
    yield Text(say("Table 1. The recipe"), "heading")
    rows = [
        {
            say("Setting"): worded(Recipe.options()[name].label or name),
            say("The paper"): _setting(value),
            say("This model"): _setting(result.recipe.get(name, say("not recorded"))),
        }
        for name, value in _TABLE_1.items()
    ]
    yield Table("table-1", rows, about=Message("The paper trains with AdamW and cross-entropy, as kattn does."))


def _setting(value: object) -> object:
    if isinstance(value, bool):
        return scans.yes_or_no(value)
    return "–" if value is None else value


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
    about = Message(
        "The paper gives no figures. The last two columns are those that KLUE publishes, for its own runs on its own "
        "choice of sentences."
    )
    yield Table("tagging", rows, about=about)


def _about_the_cases(result: Paper) -> Iterator[Block]:
    yield Text(say("Case studies"), "heading")
    yield Text(say("Our copy of the paper lacks the text of Figs 4 and 5, so they show the sentences of Figs 2 and 3."))
    caution = say(
        "A high score says little where the baseline is as high, or where the kept mass is low. Links have no "
        "baseline if they touch the first token, where heads rest, or fit nowhere else in their sentence."
    )
    yield Text(caution)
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
    analysis, head = figure.analysis, (figure.layer, figure.head)
    drawing = head_drawing(figure.weights, head, token_rows(analysis, analysis.tokens, figure.marked))
    yield Columns([[drawing], [marked(analysis.text, figure.marked, small=True), instance_scores(analysis, head)]])
    chosen = say(
        "{pattern} in KLUE's {sentence}. The paper names no layer or head, so this is the strongest: the one with the "
        "highest mean score on the marked links.",
        pattern=title_of(case.pattern),
        sentence=case.sentence,
    )
    if figure.trained_on:
        trained = say("The model was trained on this sentence.")
    else:
        trained = say("kattn has no record that the model was trained on this sentence.")
    yield Text(f"{chosen} {trained}", "note")
