"""Two models side by side."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from kattn_core.base.arrays import Head, Json, head_name, ranked_heads
from kattn_core.base.messages import Message, joined, say, worded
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
from kattn_core.studies.comparison.schema import ComparedMeasure, Comparison


def present(result: Comparison) -> Iterator[Block]:
    for pattern in result.patterns:
        yield from one_pattern(result, pattern, "score")
    yield from closing(result)


def one_pattern(result: Comparison, pattern: str, measure: str) -> Iterator[Block]:
    side, names, title = result.patterns[pattern].of(measure), distinct_names(result.models), worded(title_of(pattern))
    shown = f"{title} · {worded(MEASURES[measure])}"
    if measure == "excess":
        shown += f" · {say('Baseline')}: {worded(BASELINES[result.settings.baseline])}"
    if all(side.profiles):
        yield Text(f"{title} ({worded(MEASURES[measure])}): {_finding(side, *names)}", "lead")
    if head := _most_different(side):
        yield about_heads(result.models[0], [head])
    columns: list[list[Block]] = []
    for index, (name, grid) in enumerate(zip(names, side.maps, strict=True)):
        if grid is None:
            columns.append([Text(f"{name}: {why_no_map(title, result.patterns[pattern].counts[index])}")])
        else:
            scale: Json = {"signed": measure == "excess", "limit": largest(*side.maps)}
            columns.append([grid_chart(f"{pattern}-model-{index}", grid, name, shown, **scale)])
    by_depth = [Chart(f"{pattern}-profile", partial(_profiles, side, names, shown))] if any(side.profiles) else []
    details: list[Block] = [Table(f"{pattern}-{measure}-profiles", _profile_rows(side, names))]
    notes = [known.meaning, MEANINGS[measure]] if (known := named(pattern)) else [MEANINGS[measure]]
    if (difference := side.difference) is None:
        yield Columns([*columns, by_depth])
    else:
        label, least = say("First minus second"), result.settings.least_effect
        look: Json = {"signed": True, "limit": max(largest(difference.value), least)}  # so that a trifle stays pale
        notes.append(Message("The first two share a colour scale."))
        if side.enough:
            look["hover"] = {label: each(with_interval, difference.value, difference.low, difference.high)}
            look["marks"] = {"circle": difference.differs}
            marks = Message(
                "● marks a difference beyond {least}, allowing for testing every head at once.", least=least
            )
            notes.append(marks)
        subtracted = grid_chart(f"{pattern}-difference", difference.value, label, shown, printed=label, **look)
        yield Columns([*columns, [subtracted]])
        details = [*by_depth, *details]
    yield Text(joined(notes, " "), "note")
    yield Folded(f"{say('By depth')} · {shown}", details)


def _finding(side: ComparedMeasure, first: str, second: str) -> str:
    names = {"first": first, "second": second}
    if (difference := side.difference) is None:
        one, other = (percent(each.depth[np.nan_to_num(each.value).argmax()]) for each in side.profiles if each)
        return say(
            "it peaks {one} of the way up {first}, and {other} of the way up {second}. Their heads are unrelated, so "
            "only depths can be compared.",
            one=one,
            other=other,
            **names,
        )
    if (head := _most_different(side)) is None:
        return say("no head clearly differs between {first} and {second}.", **names)
    one, other = (number(grid[head], digits=2) for grid in side.maps if grid is not None)
    figures = {"head": head_name(head), "one": one, "other": other}
    gap = say("head {head} differs most, with {one} in {first} and {other} in {second}.", **figures, **names)
    if (differs := difference.differs) is None:
        return f"{gap} {say('On so little data, that may be chance.')}"
    counts = (first, (difference.value[differs] > 0).sum()), (second, (difference.value[differs] < 0).sum())
    higher = (say("{count} head{count:/s} of {name}", count=count, name=name) for name, count in counts if count)
    return f"{gap} {say('It is clearly higher in {heads}.', heads=joined(higher))}"


def _most_different(side: ComparedMeasure) -> Head | None:
    """None if no difference is clear, or with too little data to tell, if none would show in two digits."""
    if (difference := side.difference) is None:
        return None
    sizes = np.nan_to_num(np.abs(difference.value))
    counts = sizes >= 0.01 if difference.differs is None else difference.differs
    return ranked_heads(sizes)[0] if counts.any() else None


def closing(result: Comparison) -> Iterator[Block]:
    yield Download("comparison", say("Heatmaps (CSV)"), result.rows)
    spans = say("The spans are the corpus's gold labels.")
    if result.tagger:
        spans = say("The spans were tagged by {name}.", name=short_name(result.tagger))
    yield Notes(result.notes if result.is_model_labelled else [spans, *result.notes])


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
