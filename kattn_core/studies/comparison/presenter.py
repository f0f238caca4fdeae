"""Two models side by side."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from kattn_core.base.arrays import Head, Json, ranked_heads
from kattn_core.base.messages import say, worded
from kattn_core.figures.blocks import Block, Chart, Columns, Download, Folded, Notes, Table, Text
from kattn_core.figures.charts import curves_figure
from kattn_core.figures.heatmaps import each, grid_chart, largest
from kattn_core.figures.style import titled
from kattn_core.figures.tables import number, percent, with_interval
from kattn_core.loading.atlases import about_heads
from kattn_core.model.info import distinct_names, short_name
from kattn_core.patterns.catalogue import named, title_of
from kattn_core.scans.presenter import MEANINGS, why_no_map
from kattn_core.scoring.options import BASELINES, MEASURES
from kattn_core.studies.comparison.schema import ComparedMeasure, Comparison, MapDifference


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
    if finding := _finding(side, names, title_of(pattern), measure):
        yield Text(finding, "lead")
    if side.difference and side.difference.value[head := _most_different(side.difference)]:
        yield about_heads(result.models[0], [head])
    columns: list[list[Block]] = []
    for index, (name, grid) in enumerate(zip(names, side.maps, strict=True)):
        if grid is None:
            columns.append([Text(f"{name}: {why_no_map(title, result.patterns[pattern].counts[index])}")])
        else:
            scale: Json = {"signed": measure == "excess", "limit": largest(*side.maps)}
            columns.append([grid_chart(f"{pattern}-model-{index}", grid, name, shown, **scale)])
    by_depth = [Chart(f"{pattern}-profile", partial(_profiles, side, names, shown))] if any(side.profiles) else []
    if (difference := side.difference) is None:
        yield Columns([*columns, by_depth])
    else:
        label, look = say("First minus second"), dict[str, Any](signed=True)
        if side.enough:
            look["hover"] = {label: each(with_interval, difference.value, difference.low, difference.high)}
            look["marks"] = {"circle": difference.differs}
            least = result.settings.least_effect
            marks = say("● marks a difference beyond {least}, allowing for testing every head at once.", least=least)
        else:
            marks = say("There is too little data to mark any difference as more than chance.")
        subtracted = grid_chart(f"{pattern}-difference", difference.value, label, shown, printed=label, **look)
        yield Columns([*columns, [subtracted]])
        yield Text(f"{say('The first two share a colour scale.')} {marks}", "note")
        yield from by_depth
    meanings = [known.meaning, MEANINGS[measure]] if (known := named(pattern)) else [MEANINGS[measure]]
    yield Text(" ".join(map(worded, meanings)), "note")
    profiles = Table(f"{pattern}-{measure}-profiles", _profile_rows(side, names))
    yield Folded(" · ".join([say("Mean of each layer's heads"), shown]), [profiles])


def _finding(side: ComparedMeasure, names: list[str], pattern: str, measure: str) -> str:
    """Empty if either model has nothing to show."""
    about = {"pattern": pattern, "measure": MEASURES[measure], "first": names[0], "second": names[1]}
    if not (side.profiles[0] and side.profiles[1]):
        return ""
    if (difference := side.difference) is None:
        peaks = [profile.depth[np.nanargmax(np.nan_to_num(profile.value))] for profile in side.profiles if profile]
        return say(
            "{pattern} ({measure}) peaks {one} of the way up {first}, and {other} of the way up {second}. Their heads "
            "are unrelated, so only depths can be compared.",
            one=percent(peaks[0]),
            other=percent(peaks[1]),
            **about,
        )
    if difference.differs is None:
        summary = say("{pattern} ({measure}): too little data to tell a change from chance.", **about)
    elif not difference.differs.any():
        return say("{pattern} ({measure}): no head clearly differs between {first} and {second}.", **about)
    else:
        summary = say(
            "{pattern} ({measure}) is clearly higher in {higher} head{higher:/s} of {first}, and in {lower} of "
            "{second}.",
            higher=int((difference.differs & (difference.value > 0)).sum()),
            lower=int((difference.differs & (difference.value < 0)).sum()),
            **about,
        )
    head = _most_different(difference)
    one, other = (number(grid[head], digits=2) for grid in side.maps if grid is not None)
    largest_gap = say(
        "They differ most at layer {layer}, head {head}: {one} in {first}, and {other} in {second}.",
        layer=head[0],
        head=head[1],
        one=one,
        other=other,
        **about,
    )
    return f"{summary} {largest_gap}" if one != other else summary


def _most_different(difference: MapDifference) -> Head:
    return ranked_heads(np.nan_to_num(np.abs(difference.value)))[0]


def closing(result: Comparison) -> Iterator[Block]:
    yield Download("comparison", say("Heatmaps (CSV)"), result.rows)
    spans = say("The spans are the corpus's gold labels.")
    if result.is_model_labelled:
        spans = say("The spans are the sample's, which are model-labelled.")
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
