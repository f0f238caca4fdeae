"""Layer x head heatmaps."""

from collections.abc import Callable, Mapping
from itertools import starmap
from typing import Any

import numpy as np
import plotly.graph_objects as go

from kattn_core.base.arrays import Head, Json
from kattn_core.base.wording import say
from kattn_core.figures.cells import number
from kattn_core.figures.style import BLUE, layout_of


def grid_figure(
    values: Any,
    title: str,
    *,
    signed: bool = False,
    limit: float | None = None,
    hover: Mapping[str, Any] | None = None,
    marks: Mapping[str, Any] | None = None,
    selected: Head | None = None,
    height: int = 350,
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
    lines = hover or {say("Value"): each(number, grid, signed=signed, digits=4)}
    layout = layout_of(title, height, say("Head"), say("Layer"))
    layout |= {"showlegend": False, "hoverdistance": -1, "shapes": [_outline(*selected)] if selected else []}
    axis = {"showgrid": False, "zeroline": False, "fixedrange": True, "tick0": 0, "tickfont": {"size": 11}}
    layout["xaxis"] |= {"range": [-0.5, heads - 0.5], "dtick": -(-heads // 12), "tickangle": 0, **axis}
    layout["yaxis"] |= {"range": [layers - 0.5, -0.5], "dtick": -(-layers // 16), **axis}
    # In one call, since every page waits for these and Plotly's add and update methods are slow.
    return go.Figure([colours, *starmap(_marks, (marks or {}).items()), _targets(layers, heads, lines)], layout)


def each(write: Callable[..., str], *grids: Any, **options: Any) -> list[list[str]]:
    """`write` for every cell of one or more [layer][head] grids."""
    return [[write(*values, **options) for values in zip(*rows, strict=True)] for rows in zip(*grids, strict=True)]


def largest(*grids: Any) -> float:
    """The end of a colour scale that fits every grid."""
    sizes = [np.nan_to_num(np.abs(np.array(grid, dtype=float))).max() for grid in grids if grid is not None]
    return float(max(sizes, default=0)) or 1.0


def _marks(symbol: str, marked: Any) -> Json:
    rows, columns = np.nonzero(marked)
    size, outline = 6 if symbol == "circle" else 10, {"color": "white", "width": 0.6}
    marker = {"symbol": symbol, "size": size, "color": "black", "line": outline}
    return {"type": "scatter", "x": columns, "y": rows, "mode": "markers", "marker": marker, "hoverinfo": "skip"}


def _targets(layers: int, heads: int, lines: Mapping[str, Any]) -> Json:
    """A click on a heatmap selects nothing, so each cell carries an invisible marker."""

    def about(layer: int, head: int) -> str:
        figures = (f"{name}: {grid[layer][head]}" for name, grid in lines.items())
        return "<br>".join([say("Layer {layer}, head {head}", layer=layer, head=head), *figures])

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
