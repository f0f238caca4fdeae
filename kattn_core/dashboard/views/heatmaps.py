"""The Corpus page's heatmaps, and the settings that change how they are shown."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import streamlit as st

from kattn_core.base.arrays import Head, ranked_heads
from kattn_core.base.messages import say
from kattn_core.dashboard import address, forms, widgets
from kattn_core.dashboard.blocks import Canvas
from kattn_core.figures.blocks import Columns, Text
from kattn_core.loading.atlases import about_heads
from kattn_core.patterns.entities import SYNTAX_PATTERNS
from kattn_core.scans import presenter, slices
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.presenter import findings, named_heads, terms
from kattn_core.scans.saved import Scan
from kattn_core.scans.slices import ViewRequest
from kattn_core.scans.summary import FromScan, PatternSummary
from kattn_core.scoring.options import BASELINES, MEASURES

_ANY = "*"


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

    def summaries(self, scan: Scan | None = None, top: int = 0) -> dict[str, PatternSummary]:
        """Of the patterns on screen, in this scan or in its placebo."""
        scan, view = scan or self.scan, self.view
        names = (name for name in self.patterns if name.partition(":")[0] in scan.manifest.patterns)
        return {name: scan.heatmap(name, view.where).summary(view.baseline, view.least_effect, top) for name in names}

    def cell(self) -> tuple[str, Head] | None:
        """The clicked cell, or else the hottest of the first pattern that has instances."""
        filled = [pattern for pattern in self.patterns if self.heatmap(pattern).count]
        if not filled:
            return None
        pattern = str(wanted) if (wanted := address.get("pattern")) in filled else filled[0]
        if (head := address.head(*self.basis.shape)) is None:
            head = (ranked_heads(self.heatmap(pattern).mean(self.measure, self.view.baseline)) or [(0, 0)])[0]
            if self.scan.complete:
                address.keep(layer=head[0], head=head[1])
        return pattern, head


def controls(scan: Scan) -> Display:
    about = say(
        "Score is the paper's figure. Baseline is what the same links score elsewhere in the sentence. Excess is the "
        "score minus the baseline. Kept mass is the share of attention that was on real tokens."
    )
    with widgets.row():
        measure = widgets.switch(say("Show"), "measure", MEASURES, help=about)
        names = {baseline: BASELINES[baseline] for baseline in scan.manifest.baselines}
        baseline = widgets.switch(
            say("Baseline"), "baseline", names, help=widgets.literal(ViewRequest.options()["baseline"].help)
        )
        patterns = _patterns(scan)
        with st.popover(say("Slice")):
            where = chosen_slice(scan, [name.partition(":")[0] for name in patterns])
            texts = forms.settings(ViewRequest, "least_effect", width=360)
    return Display(scan, patterns, measure, ViewRequest.from_text(texts, baseline=baseline, where=where))


def draw(display: Display) -> None:
    cell, basis = display.cell(), display.basis
    widgets.warnings(display.scan.notes())
    by_chart = {pattern.replace(":", "-"): pattern for pattern in display.patterns}

    def open_cell(chart: str, head: Head) -> None:
        address.put(pattern=by_chart[chart], layer=head[0], head=head[1], section="examples")
        widgets.bring_into_view("sections")

    summaries = display.summaries()
    columns = [
        list(presenter.heatmap(name, summary, basis, display.measure, cell[1] if cell and cell[0] == name else None))
        for name, summary in summaries.items()
    ]
    legend = presenter.marks_legend(display.measure, display.view.baseline)
    hint = Text(f"{legend} {say('Click a cell for its sentences.')}", "note")
    starred = about_heads(basis.model, named_heads(summaries))
    Canvas(basis.origin(), open_cell, model=basis.model).draw(
        [findings(summaries), Columns(columns), hint, starred, terms(basis.least_effect)]
    )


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
            wanted[field] = _pick(
                label, field, [kind for kind in slices.VALUES[field] if kind in ("particle", *values)], width=360
            )
        else:
            wanted[field] = _pick(label, field, values, width=360)
    return slices.Slice(**wanted)


def _pick(label: str, key: str, values: list[Any], **more: Any) -> Any:
    def name(value: Any) -> str:
        return say("Any") if value == _ANY else slices.value_label(key, value)

    value = address.choice(st.selectbox, label, key, [_ANY, *values], name=name, **more)
    return None if value == _ANY else value
