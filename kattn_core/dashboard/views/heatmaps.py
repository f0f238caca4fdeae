"""The Corpus page's heatmaps, and the settings that change how they are shown."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from kattn_core.arrays import Head, ranked_heads
from kattn_core.dashboard import address, widgets
from kattn_core.figures.heatmaps import heatmap_figure, pattern_title, slice_label
from kattn_core.figures.report import described
from kattn_core.patterns.entities import PAPER_PATTERNS
from kattn_core.patterns.syntax import SYNTAX_PATTERNS
from kattn_core.studies.headmap import HeadMap
from kattn_core.studies.results import Scan, Slice
from kattn_core.studies.settings import BASELINES, LEAST_EFFECT, MEASURES
from kattn_core.text.morphemes import ANY_PARTICLE, FOLLOWERS
from kattn_core.wording import name_of, say

_ANY = "*"


@dataclass(frozen=True)
class Display:
    """What is on screen. None of it needs the model."""

    scan: Scan
    patterns: list[str]
    measure: str
    baseline: str
    least_effect: float
    where: Slice

    def heatmap(self, pattern: str) -> HeadMap:
        return self.scan.heatmap(pattern, self.where)

    def cell(self) -> tuple[str, Head] | None:
        """The clicked cell, or else the hottest of the first pattern that has instances."""
        filled = [pattern for pattern in self.patterns if self.heatmap(pattern).count]
        if not filled:
            return None
        pattern = wanted if (wanted := address.get("pattern")) in filled else filled[0]
        heatmap, model = self.heatmap(str(pattern)), self.scan.manifest.model
        hottest = (ranked_heads(heatmap.mean(self.measure, self.baseline)) or [(0, 0)])[0]
        layer, head = (address.get(key) or "" for key in ("layer", "head"))
        valid = layer.isdecimal() and head.isdecimal() and int(layer) < model.layers and int(head) < model.heads
        return str(pattern), (int(layer), int(head)) if valid else hottest


def controls(scan: Scan) -> Display:
    widgets.warnings(scan.manifest.notes)
    if not scan.complete:
        st.warning(say("scan.partial", done=scan.counts["sentences"], total=scan.manifest.sentences))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        measure = widgets.switch(say("corpus.measure"), "measure", MEASURES, "measure", help=say("help.measure"))
        baseline = widgets.switch(say("corpus.baseline"), "baseline", BASELINES, "baseline", help=say("help.baseline"))
        patterns = _patterns(scan)
        with st.popover(say("corpus.slice")):
            where = _slice(scan, syntax=patterns[0].partition(":")[0] in SYNTAX_PATTERNS)
            least = address.number(
                say("corpus.least"), "least", LEAST_EFFECT, 0.0, 1.0, step=0.01, help=say("help.least")
            )
    return Display(scan, patterns, measure, baseline, least, where)


def draw(display: Display) -> None:
    cell = display.cell()
    for start in range(0, len(display.patterns), 3):
        patterns = display.patterns[start : start + 3]
        for column, pattern in zip(st.columns(max(2, len(patterns)), gap="medium"), patterns, strict=False):
            with column:
                _one(display, pattern, cell[1] if cell and cell[0] == pattern else None)
    widgets.note(
        f"{say(f'meaning.{display.measure}')} {say('corpus.marks', least=display.least_effect)} {say('corpus.click')}",
        described(display.scan, display.where),
    )


def _one(display: Display, pattern: str, selected: Head | None) -> None:
    heatmap = display.heatmap(pattern)
    estimate = heatmap.estimate(display.measure, display.baseline)
    if not estimate.sentences:
        key = "corpus.no_place" if heatmap.count else "corpus.no_instance"
        st.info(widgets.literal(say(key, pattern=pattern_title(pattern))))
        return
    drawn = heatmap_figure(heatmap, display.measure, display.baseline, display.least_effect, selected)
    widgets.figure(drawn, pattern.replace(":", "-"), partial(_open_cell, pattern))
    base = pattern.partition(":")[0]
    meaning = name_of("meaning", base) if base in PAPER_PATTERNS | SYNTAX_PATTERNS else ""
    widgets.note(meaning, say("corpus.unsliced") if heatmap.unsliced else "")
    if not heatmap.estimate("excess", display.baseline).enough:
        st.warning(say("corpus.too_little"))


def _open_cell(pattern: str, head: Head) -> None:
    address.put(pattern=pattern, layer=head[0], head=head[1], section="examples")


def _patterns(scan: Scan) -> list[str]:
    entities = [name for name in scan.manifest.patterns if name not in SYNTAX_PATTERNS]
    if len(entities) == len(scan.manifest.patterns):
        return entities
    if (
        entities
        and widgets.switch(say("corpus.family"), "family", ("syntax", "entities"), "corpus.families") == "entities"
    ):
        return entities
    relation = _pick(
        say("corpus.relation"), "relation", scan.choices("type", list(SYNTAX_PATTERNS)), "relation", width=200
    )
    return [f"{name}:{relation}" if relation else name for name in SYNTAX_PATTERNS]


def _slice(scan: Scan, syntax: bool) -> Slice:
    patterns = [name for name in scan.manifest.patterns if (name in SYNTAX_PATTERNS) == syntax]
    wanted: dict[str, Any] = {}
    for field in ("type", "follows", "source", "correct"):
        if (values := scan.choices(field, patterns)) and not (syntax and field == "type"):
            if field == "follows":
                values = [kind for kind in (ANY_PARTICLE, *FOLLOWERS) if kind in (ANY_PARTICLE, *values)]
            wanted[field] = _pick(say(f"slice.{field}"), field, values, field, width=360)
    for field in ("length", "distance"):
        if values := scan.choices(field, patterns):
            whole = int(values[0]), int(values[-1])
            label = slice_label(field, syntax)
            wanted[field] = None if (ends := address.interval(label, field, *whole)) == whole else ends
    return Slice(**wanted)


def _pick(label: str, key: str, values: list[Any], group: str, **more: Any) -> Any:
    def name(value: Any) -> str:
        word = say("word.any") if value == _ANY else name_of(group, value)
        return f"{value} ({word})" if group == "type" and value not in (_ANY, word) else word

    value = address.choice(st.selectbox, label, key, [_ANY, *values], name=name, **more)
    return None if value == _ANY else value
