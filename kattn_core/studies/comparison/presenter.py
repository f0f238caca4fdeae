"""Two models side by side."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from kattn_core.base.arrays import Json
from kattn_core.base.wording import say, worded
from kattn_core.figures.blocks import Block, Chart, Columns, Download, Folded, Notes, Table, Text
from kattn_core.figures.cells import with_interval
from kattn_core.figures.charts import curves_figure
from kattn_core.figures.heatmaps import each, grid_figure, largest
from kattn_core.figures.style import titled
from kattn_core.model.info import distinct_names, short_name
from kattn_core.patterns.catalogue import title_of
from kattn_core.scoring.settings import BASELINES, MEASURES
from kattn_core.studies.comparison.result import ComparedMeasure, Comparison


def present(result: Comparison) -> Iterator[Block]:
    for pattern in result.patterns:
        yield Text(title_of(pattern), "heading")
        yield from one_pattern(result, pattern, "score")
    yield from closing(result)


def one_pattern(result: Comparison, pattern: str, measure: str) -> Iterator[Block]:
    side, names, title = result.patterns[pattern].of(measure), distinct_names(result.models), worded(title_of(pattern))
    shown = f"{title} · {worded(MEASURES[measure])}"
    if measure == "excess":
        shown += f" · {say('Baseline')}: {worded(BASELINES[result.settings.baseline])}"
    columns: list[list[Block]] = []
    for index, (name, grid) in enumerate(zip(names, side.maps, strict=True)):
        if grid is not None:
            draw = partial(
                grid_figure, grid, titled(name, shown), signed=measure == "excess", limit=largest(*side.maps)
            )
            columns.append([Chart(f"{pattern}-model-{index}", draw)])
        elif result.patterns[pattern].counts[index]:
            columns.append(
                [Text(f"{name}: {say('No instance of {pattern} has a place to be compared with.', pattern=title)}")]
            )
        else:
            columns.append([Text(f"{name}: {say('{pattern} has no instance here.', pattern=title)}")])
    by_depth = [Chart(f"{pattern}-profile", partial(_profiles, side, names, shown))] if any(side.profiles) else []
    if (difference := side.difference) is None:
        yield Columns([*columns, by_depth])
    else:
        label = say("First minus second")
        hover = {label: each(with_interval, difference.value, difference.low, difference.high)} if side.enough else None
        draw = partial(
            grid_figure,
            difference.value,
            titled(label, shown),
            signed=True,
            hover=hover,
            marks={"circle": difference.differs} if side.enough else None,
        )
        yield Columns([*columns, [Chart(f"{pattern}-difference", draw, label, difference.value)]])
        if side.enough:
            marks = say(
                "● marks a difference beyond {least}, allowing for testing every head at once.",
                least=result.settings.least_effect,
            )
        else:
            marks = say("There is too little data to mark any difference as more than chance.")
        yield Text(f"{say('The first two share a colour scale.')} {marks}", "note")
        yield from by_depth
    profiles = Table(f"{pattern}-{measure}-profiles", _profile_rows(side, names))
    yield Folded(" · ".join([say("Mean of each layer's heads"), shown]), [profiles])


def closing(result: Comparison) -> Iterator[Block]:
    yield Download("comparison", say("Heatmaps (CSV)"), result.rows)
    spans = say("The spans are the corpus's gold labels.")
    if result.tagger:
        spans = say("The spans were tagged by {name}.", name=short_name(result.tagger))
    yield Notes([spans, *result.notes])


def _profiles(side: ComparedMeasure, names: list[str], shown: str) -> Any:
    curves = [(name, profile.depth, profile) for name, profile in zip(names, side.profiles, strict=True) if profile]
    figure = curves_figure(curves, titled(say("Mean of each layer's heads"), shown), say("Relative depth"), "")
    return figure.update_xaxes(range=[0, 1], tickformat=".0%")


def _profile_rows(side: ComparedMeasure, names: list[str]) -> list[Json]:
    return [
        {say("Model"): name, say("Layer"): layer, say("Value [95%]"): with_interval(*figures, signed=False)}
        for name, profile in zip(names, side.profiles, strict=True)
        if profile
        for layer, figures in enumerate(zip(profile.value, profile.low, profile.high, strict=True))
    ]
