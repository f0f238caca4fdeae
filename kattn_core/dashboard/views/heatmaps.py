"""A scan on screen: its heatmaps, the sentences, claims and placebo behind them, and files to keep."""

import io
import zipfile
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import streamlit as st

from kattn_core.base.arrays import Head, head_name, ranked_heads
from kattn_core.base.messages import say, worded
from kattn_core.dashboard import access, address, corpora, forms, links, models, navigation, widgets, work
from kattn_core.dashboard.blocks import Canvas, show
from kattn_core.dashboard.views import training
from kattn_core.figures.blocks import Download, Text
from kattn_core.figures.tables import csv_parts, number
from kattn_core.jobs.queue import SENTENCE_CHARACTERS, lane_of
from kattn_core.loading import registry
from kattn_core.loading.atlases import about_heads
from kattn_core.loading.finding import STARTER
from kattn_core.model.info import short_name
from kattn_core.patterns.catalogue import PAPER_PATTERNS, named, title_of
from kattn_core.patterns.entities import SYNTAX_PATTERNS
from kattn_core.scans import presenter, repository, slices
from kattn_core.scans.claims import judge
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.instances import ShownInstance
from kattn_core.scans.saved import Scan
from kattn_core.scans.slices import ViewRequest
from kattn_core.scans.summary import FromScan, PatternSummary, ScanResult
from kattn_core.scoring.options import BASELINES, MEASURES
from kattn_core.studies.paper.presenter import files_of
from kattn_core.studies.paper.schema import Paper, PaperRequest
from kattn_core.studies.scan import presenter as shown
from kattn_core.studies.scan.schema import ScanRequest
from kattn_core.studies.table import PAPER, SCAN
from kattn_core.text.sentence import Span, write_spans

_MOST_EXPORTED_BYTES = 300e6  # a download is held in the server's memory


@dataclass(frozen=True)
class Display:
    """What is on screen. None of it needs the model."""

    scan: Scan
    patterns: list[str]
    measure: str
    view: ViewRequest

    @cached_property
    def basis(self) -> FromScan:
        return self.scan.basis(self.view)

    @property
    def canvas(self) -> Canvas:
        return Canvas(self.basis.origin(), model=self.basis.model)

    def heatmap(self, pattern: str) -> HeadMap:
        return self.scan.heatmap(pattern, self.view.where)

    @property
    def filled(self) -> list[str]:
        """The patterns that have instances."""
        return [pattern for pattern in self.patterns if self.heatmap(pattern).count]

    def cell(self) -> tuple[str, Head] | None:
        """The chosen cell, or else the hottest of the first pattern that has instances."""
        if not (filled := self.filled):
            return None
        pattern = str(wanted) if (wanted := address.get("pattern")) in filled else filled[0]
        hottest = ranked_heads(self.heatmap(pattern).mean(self.measure, self.view.baseline)) or [(0, 0)]
        return pattern, address.head(*self.basis.shape) or hottest[0]


def controls(scan: Scan) -> Display:
    about = say(
        "Score is the paper's figure. Baseline is what the same links score elsewhere in the sentence. Excess is the "
        "score minus the baseline. Kept mass is the share of attention that was on real tokens."
    )
    with widgets.row():
        measure = widgets.switch(say("Show"), "measure", MEASURES, help=about)
        names = {baseline: BASELINES[baseline] for baseline in scan.manifest.baselines}
        about = widgets.literal(ViewRequest.options()["baseline"].help)
        baseline = widgets.switch(say("Baseline"), "baseline", names, help=about)
        patterns = _patterns(scan)
        with st.popover(say("Slice")):
            where = chosen_slice(scan, [name.partition(":")[0] for name in patterns])
            texts = forms.settings(ViewRequest, "least_effect", width=360)
    return Display(scan, patterns, measure, ViewRequest.from_text(texts, baseline=baseline, where=where))


def draw(display: Display) -> None:
    cell, basis = display.cell() if address.get("section") == "examples" else None, display.basis
    widgets.warnings(display.scan.notes())
    by_chart = {pattern.replace(":", "-"): pattern for pattern in display.patterns}

    def open_cell(chart: str, head: Head) -> None:
        address.put(pattern=by_chart[chart], layer=head[0], head=head[1], section="examples")
        widgets.bring_into_view("sections")

    legend = presenter.marks_legend(display.measure, display.view.baseline)
    hint = say("Click a cell for its sentences.")
    notes = [presenter.settings_line(display.patterns, basis).text, f"{legend} {hint}"]
    canvas, lead = replace(display.canvas, on_cell=open_cell), st.container()
    summaries: dict[str, PatternSummary] = {}
    # One by one, so that the browser draws each while the next is worked out.
    for name, place in zip(display.patterns, widgets.grid(len(display.patterns)), strict=False):
        summaries |= display.scan.summaries(display.view, [name], top=0)
        selected = cell[1] if cell and cell[0] == name else None
        with place:
            canvas.draw(presenter.heatmap(name, summaries[name], basis, display.measure, selected), notes)
    with lead:
        canvas.draw([presenter.findings(summaries)])
    widgets.note(*notes)
    canvas.draw([about_heads(basis.model, presenter.named_heads(summaries)), presenter.terms(basis.least_effect)])


def _patterns(scan: Scan) -> list[str]:
    entities = [name for name in scan.manifest.patterns if name not in SYNTAX_PATTERNS]
    if len(entities) == len(scan.manifest.patterns):
        return entities
    families = {"syntax": say("Syntax"), "entities": say("Entities")}
    # A slice of one family means something else in the other: a distance is in words there, and in tokens here.
    if entities and widgets.switch(say("Patterns"), "family", families, clears=tuple(slices.FIELDS)) == "entities":
        return entities
    relation = _pick(say("Relation"), "relation", scan.choices("type", list(SYNTAX_PATTERNS)), width=200)
    return [f"{name}:{relation}" if relation else name for name in SYNTAX_PATTERNS]


def chosen_slice(scan: Scan, patterns: list[str]) -> slices.Slice:
    is_syntax, wanted = patterns[0] in SYNTAX_PATTERNS, dict[str, Any]()
    for field in slices.FIELDS:
        values, label = scan.choices(field, patterns), slices.field_label(field, is_syntax)
        if not values or (is_syntax and field == "type"):
            continue
        if field in ("length", "distance"):
            whole = int(values[0]), int(values[-1])
            wanted[field] = None if (ends := address.interval(label, field, *whole)) == whole else ends
        elif field == "follows":
            kinds = [kind for kind in slices.VALUES[field] if kind in ("particle", *values)]
            wanted[field] = _pick(label, field, kinds)
        else:
            wanted[field] = _pick(label, field, values)
    return slices.Slice(**wanted)


def _pick(label: str, key: str, values: list[Any], width: int = 360) -> Any:
    names = {value: slices.value_label(key, value) for value in values}
    return widgets.menu(label, key, {None: say("Any")} | names, width=width)


def examples(display: Display, chosen: models.Chosen) -> None:
    if (cell := display.cell()) is None:
        return
    (pattern, head), view, origin = cell, display.view, display.basis.origin()
    with widgets.row():
        titles = {name: title_of(name) for name in display.filled}
        widgets.menu(say("Pattern"), "pattern", titles, clears=("layer", "head"), width=200)
        widgets.head_picker(*display.basis.shape, head)
    canvas = Canvas(replace(origin, settings={"pattern": pattern, "head": head_name(head), **origin.settings}))
    heatmap, ranked_by = display.heatmap(pattern), "excess" if display.measure == "excess" else "score"
    canvas.draw([Text(shown.cell_title(pattern, head), "heading"), shown.cell_verdict(heatmap, head, view)])
    canvas.draw([about_heads(display.basis.model, [head])])
    sentences, figures = st.columns([3, 2], gap="medium")
    with sentences:
        _sentences(display, canvas, display.scan.examples(heatmap, head, ranked_by, view.baseline), head, chosen)
    with figures:
        canvas.draw(shown.cell_figures(heatmap, head, view, display.measure))


def _sentences(
    display: Display, canvas: Canvas, by_kind: dict[str, list[ShownInstance]], head: Head, chosen: models.Chosen
) -> None:
    made_by = display.scan.manifest.model.name
    model = made_by if made_by in links.listed_models() else chosen.name
    widgets.note(
        say("Arrows are the pattern's links, from the token that looks. The number is how strong they are here.")
    )
    if model != made_by:
        names = {"other": short_name(made_by), "own": short_name(model)}
        widgets.note(say("{other} is not on this server, so the sentences open with {own}.", **names))
    for kind, of_kind in by_kind.items():
        for example in of_kind:
            with st.container(horizontal=True, vertical_alignment="center", gap="small"):
                value = number(example.value, display.measure == "excess")
                label = f"{worded(shown.EXAMPLE_KINDS[kind])} · {value}"
                st.caption(widgets.literal(label), width="content")
                _links(display, example, model, head if model == made_by else None)
            canvas.draw([shown.example_drawing(example, kind)])


def top_heads(display: Display) -> None:
    about = say("The heads that do most beyond position and word boundaries, best first.")
    summaries = display.scan.summaries(display.view, display.patterns)
    named_heads = shown.about_top_heads(display.basis.model, summaries)
    display.canvas.draw([Text(about), *presenter.top_heads(summaries), named_heads])


def paper_claims(display: Display) -> None:
    display.canvas.draw(shown.claim_blocks(judge(display.scan, display.view)))


def placebo(display: Display, chosen: models.Chosen) -> None:
    widgets.line(say("The placebo is the same scan with ordinary nouns in place of the names."))
    if of_nouns := display.scan.placebo:
        real, nouns = (scan.summaries(display.view, display.patterns, top=0) for scan in (display.scan, of_nouns))
        maps = (shown.placebo_maps(name, real[name], nouns[name], display.basis) for name in nouns)
        replace(display.canvas, key="placebo").draw([shown.placebo_verdict(real, nouns), *maps])
    elif display.scan.complete:
        _placebo_task(display.scan, chosen).follow(
            say("Run the placebo"), is_stale=lambda _: repository.open_scan(display.scan.folder).placebo is None
        )
    else:
        widgets.note(say("It can be run once the scan has finished."))


def _placebo_task(scan: Scan, chosen: models.Chosen) -> work.Task[ScanResult]:
    """It reads its sentences from the scan, so it needs no corpus, but it does need the scan's model."""
    made_by = scan.manifest.model.name
    model = replace(chosen, name=made_by) if made_by in links.listed_models() else chosen
    request = ScanRequest(saved=str(scan.folder), placebo=True)
    task = model.task(SCAN, request, title=scan.manifest.data)
    return replace(task, lane=lane_of(SCAN, request, SENTENCE_CHARACTERS * scan.manifest.sentences))


def remade_paper(chosen: models.Chosen) -> None:
    widgets.line(say("This writes Shin and Jang's paper again for this model: a report, its figures and its tables."))
    if chosen.name == registry.default() == STARTER:
        widgets.line(say("The starter's report doesn't test the paper. For that, first train the paper's model."))
        training.show_offer()
    test, train = ("klue", "klue-train") if access.may("hub") else ("file", "file")
    left, right = st.columns(2, border=True)
    with left:
        measured = training.read_labelled(corpora.Picker(None, say("Sentences to measure"), test, "paper_"), "paper_")
    with right:
        picker = corpora.Picker(None, say("KLUE's train split, for the case studies"), train, "paper_train_")
        cases = training.read_labelled(picker, "paper_train_")
    if measured is None or cases is None:
        return
    task = chosen.task(PAPER, PaperRequest(train_data=cases.source))
    if result := replace(task, order=replace(task.order, data=measured.source)).result(say("Remake the paper")):
        widgets.file(say("The report, figures and tables (zip)"), "paper.zip", lambda: _zipped(result), type="primary")
        show(result, PAPER.present(result), key="paper")


def _zipped(paper: Paper) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files_of(paper).items():
            archive.writestr(name, content)
    return file.getvalue()


def downloads(display: Display) -> None:
    scan, view = display.scan, display.view

    def instances() -> bytes:
        file = io.BytesIO()  # `join` would hold every part and the whole at once
        file.writelines(csv_parts(scan.instance_frames(view.baseline), Counter()))
        return file.getvalue()

    layers, heads = display.basis.shape
    row_bytes = 24 * layers * heads  # in the CSV and in the scan's own files alike
    with widgets.row():
        cells = Download("heatmaps", say("Heatmaps (CSV)"), lambda: scan.summary(view, display.patterns).rows())
        display.canvas.draw([cells])
        widgets.file(say("Report (HTML)"), "report.html", lambda: shown.report_of(scan, view, display.patterns))
        if row_bytes * len(scan.rows) > _MOST_EXPORTED_BYTES:
            widgets.note(
                say(
                    "Its instances are too many to download here. On the server, they are in scans/{id} of KATTN_HOME.",
                    id=scan.folder.name,
                )
            )
            return
        widgets.file(say("Every instance (CSV)"), f"instances-{view.baseline}.csv", instances)
        exported = partial(repository.export_scan, scan.folder)
        widgets.file(say("Export the scan (zip)"), f"scan-{scan.manifest.id}.zip", exported)


def _links(display: Display, example: ShownInstance, model: str, head: Head | None) -> None:
    spans, settings = example.sentence.spans or (), display.scan.manifest.settings
    focus = spans[example.entities[0]] if example.entities else Span(*example.edges[0][0], "")
    text, focus, kept = navigation.excerpt(example.sentence.text, focus, spans)
    further = [
        name for name in display.scan.manifest.patterns if name not in PAPER_PATTERNS | SYNTAX_PATTERNS and named(name)
    ]
    navigation.link(
        "sentence",
        say("Open sentence"),
        model=model,
        text=text,
        spans=write_spans(kept),
        entity=kept.index(focus) if focus in kept else None,
        layer=head and head[0],
        head=head and head[1],
        weighting=settings.weighting,
        min_distance=settings.min_distance,
        baseline=display.view.baseline,
        patterns=",".join(further) or None,
        section="scores",
    )
    if example.entities and head and display.scan.manifest.model.labels:  # only its own tagger can say why
        navigation.link_to_why(say("Why this tag?"), model, text, focus)
