"""Layer x head heatmaps."""

from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any

import numpy as np
import plotly.graph_objects as go

from kattn_core.arrays import Head, Json
from kattn_core.figures.style import BLUE, RED, each, layout_of, number, titled, with_interval
from kattn_core.patterns.syntax import SYNTAX_PATTERNS
from kattn_core.studies.headmap import HeadMap
from kattn_core.studies.settings import LEAST_EFFECT
from kattn_core.wording import name_of, say


def grid_figure(
    values: Any,
    title: str = "",
    *,
    signed: bool = False,
    limit: float | None = None,
    hover: Mapping[str, Any] | None = None,
    marks: Mapping[str, Any] | None = None,
    selected: Head | None = None,
    height: int = 380,
) -> go.Figure:
    """`values[layer][head]`, yellow to red, or blue to red if `signed`. `marks` maps marker symbols to grids."""
    grid = np.array(values, dtype=float)
    layers, heads = grid.shape
    limit = limit or largest(grid)
    colours = {
        "type": "heatmap",
        "z": grid,
        "colorscale": "RdBu_r" if signed else "YlOrRd",
        "zmin": -limit if signed else 0,
        "zmax": limit,
        "xgap": 1,
        "ygap": 1,
        "hoverinfo": "skip",
        "colorbar": {"thickness": 10, "outlinewidth": 0, "xpad": 4, "exponentformat": "none"},
    }
    lines = hover or {say("figure.value"): each(number, grid, signed=signed, digits=4)}
    layout = layout_of(title, height, say("figure.head"), say("figure.layer"))
    layout |= {"showlegend": False, "hoverdistance": -1, "shapes": [_outline(*selected)] if selected else []}
    axis = {"showgrid": False, "zeroline": False, "fixedrange": True, "tick0": 0}
    layout["xaxis"] |= {"range": [-0.5, heads - 0.5], "dtick": -(-heads // 16), "tickangle": 0, **axis}
    layout["yaxis"] |= {"range": [layers - 0.5, -0.5], "dtick": -(-layers // 16), **axis}
    # In one call, since every page waits for these and Plotly's add and update methods are slow.
    return go.Figure([colours, *starmap(_marks, (marks or {}).items()), _targets(layers, heads, lines)], layout)


def heatmap_figure(
    heatmap: HeadMap,
    measure: str = "score",
    baseline: str = "position",
    least_effect: float = LEAST_EFFECT,
    selected: Head | None = None,
) -> go.Figure:
    """A scan's heatmap. A dot marks a cell that stands out, and a star one that does so under both baselines."""
    estimate = heatmap.estimate(measure, baseline)
    means = {name: heatmap.mean(name, baseline) for name in ("score", "baseline", "excess", "kept") if name != measure}
    hover = {
        say("figure.with_interval", measure=say(f"measure.{measure}")): each(
            with_interval, estimate.value, *estimate.interval, signed=measure == "excess"
        )
    } | {say(f"measure.{name}"): each(number, grid) for name, grid in means.items()}
    both = heatmap.entity_specific(least_effect)
    marks = {"circle": heatmap.stands_out(baseline, least_effect) & ~both, "star": both}
    count = heatmap.count if measure in ("score", "kept") else heatmap.baseline_count(baseline)
    shown = say(f"measure.{measure}") + (
        f", {say(f'baseline.{baseline}')}" if measure in ("baseline", "excess") else ""
    )
    subtitle = say("figure.counts", measure=shown, count=count, sentences=estimate.sentences)
    sliced = slice_names(heatmap.sliced, syntax=heatmap.pattern.partition(":")[0] in SYNTAX_PATTERNS)
    title = titled(pattern_title(heatmap.pattern), subtitle, *sliced)
    # Score and baseline share a scale, so that switching between them compares like with like.
    limit = (
        largest(estimate.value, means.get("score"), means.get("baseline")) if measure in ("score", "baseline") else None
    )
    limit = 1 if measure == "kept" else limit
    return grid_figure(
        estimate.value, title, signed=measure == "excess", limit=limit, hover=hover, marks=marks, selected=selected
    )


def pattern_title(pattern: str) -> str:
    name, _, relation = pattern.partition(":")
    return name_of("pattern", name) + (f" ({relation})" if relation else "")


def slice_names(fields: Mapping[str, object], syntax: bool = False) -> list[str]:
    return [
        f"{slice_label(field, syntax)}: "
        + (f"{value[0]}–{value[1]}" if isinstance(value, tuple) else name_of(field, value))
        for field, value in fields.items()
        if value is not None
    ]


def slice_label(field: str, syntax: bool) -> str:
    """An arc's distance is in words, and a pair of entities' in tokens."""
    return say("slice.words_apart" if syntax and field == "distance" else f"slice.{field}")


def largest(*grids: Any) -> float:
    """The end of a colour scale that fits every grid."""
    sizes = [np.nan_to_num(np.abs(np.array(grid, dtype=float))).max() for grid in grids if grid is not None]
    return float(max(sizes, default=0)) or 1.0


def switch_figure(layers: int, heads: int, off: Sequence[Head]) -> go.Figure:
    """Every head as a switch, crossed out when it is off."""
    silenced = np.array([head in off for head in np.ndindex(layers, heads)]).reshape(layers, heads)
    states = {say("figure.state"): np.where(silenced, say("figure.off"), say("figure.on"))}
    figure = grid_figure(silenced, say("figure.switches"), hover=states, marks={"x": silenced}, limit=1, height=340)
    return figure.update_traces(colorscale=[[0, "#b7d5e8"], [1, RED]], showscale=False, selector={"type": "heatmap"})


def _marks(symbol: str, marked: Any) -> Json:
    rows, columns = np.nonzero(marked)
    size, outline = 6 if symbol == "circle" else 10, {"color": "white", "width": 0.6}
    marker = {"symbol": symbol, "size": size, "color": "black", "line": outline}
    return {"type": "scatter", "x": columns, "y": rows, "mode": "markers", "marker": marker, "hoverinfo": "skip"}


def _targets(layers: int, heads: int, lines: Mapping[str, Any]) -> Json:
    """A click on a heatmap selects nothing, so each cell carries an invisible marker."""

    def about(layer: int, head: int) -> str:
        figures = (f"{name}: {grid[layer][head]}" for name, grid in lines.items())
        return "<br>".join([say("figure.cell", layer=layer, head=head), *figures])

    cells = list(np.ndindex(layers, heads))
    return {
        "type": "scatter",
        "x": [head for _, head in cells],
        "y": [layer for layer, _ in cells],
        "mode": "markers",
        "marker": {"symbol": "square", "size": 14, "opacity": 0, "color": "#444"},
        "selected": {"marker": {"opacity": 0}},
        "unselected": {"marker": {"opacity": 0}},
        "hoverinfo": "text",
        "hovertext": list(starmap(about, cells)),
    }


def _outline(layer: int, head: int) -> Json:
    box = {"x0": head - 0.5, "x1": head + 0.5, "y0": layer - 0.5, "y1": layer + 0.5}
    return {"type": "rect", "line": {"color": BLUE, "width": 3}, "fillcolor": "rgba(0,0,0,0)", **box}
