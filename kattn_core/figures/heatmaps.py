"""Layer x head heatmaps."""

from collections.abc import Callable, Mapping, Sequence
from itertools import starmap
from typing import Any

import numpy as np
import plotly.graph_objects as go

from kattn_core.base.arrays import Head, Json
from kattn_core.base.wording import say, worded
from kattn_core.figures.cells import number
from kattn_core.figures.style import BLUE, layout_of, plotly_text

_HEADS = "heads"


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
    layout = _grid_layout(title, height, layers, heads, selected)
    # In one call, since every page waits for these and Plotly's add and update methods are slow.
    return go.Figure([colours, *starmap(_marks, (marks or {}).items()), _targets(layers, heads, lines)], layout)


def category_figure(
    kinds: Any, legend: Sequence[tuple[str, str, str]], title: str, hover: Any, selected: Head | None = None
) -> go.Figure:
    """`kinds[layer][head]` index the `legend`, whose rows are a name, a colour and a sign."""
    layers, heads = np.shape(kinds)
    steps = [((index + end) / len(legend), row[1]) for index, row in enumerate(legend) for end in (0, 1)]
    signs = np.array([sign for *_, sign in legend])[kinds]
    colours = {"type": "heatmap", "z": kinds, "colorscale": steps, "zmin": -0.5, "zmax": len(legend) - 0.5}
    colours |= {"showscale": False, "xgap": 2, "ygap": 2, "hoverinfo": "skip"}
    colours |= {"text": signs, "texttemplate": "%{text}", "textfont": {"color": "#000", "size": 12}}
    counts = np.bincount(np.ravel(kinds), minlength=len(legend))
    keys = [
        _legend_key(f"{sign} {name} ({count})", colour)
        for (name, colour, sign), count in zip(legend, counts, strict=True)
        if count
    ]
    layout = _grid_layout(title, 130 + min(28 * layers, 480) + 20 * len(keys), layers, heads, selected, "#000")
    if selected:  # black alone is lost in the dark theme, and every hue has a meaning here
        layout["shapes"].append(_outline(*selected, "#fff", width=1))
    layout["legend"] |= {"orientation": "v", "x": 0, "itemclick": False, "itemdoubleclick": False}
    targets = _targets(layers, heads, {"": hover}) | {"showlegend": False}
    return go.Figure([colours, *keys, targets], layout | {"showlegend": True})


def _legend_key(name: str, colour: str) -> Json:
    marker = {"symbol": "square", "size": 14, "color": colour}
    return {"type": "scatter", "x": [None], "y": [None], "mode": "markers", "name": plotly_text(name), "marker": marker}


def _grid_layout(title: str, height: int, layers: int, heads: int, selected: Head | None, outline: str = BLUE) -> Json:
    layout = layout_of(title, height, say("Head"), say("Layer"))
    layout |= {"showlegend": False, "hoverdistance": -1, "shapes": [_outline(*selected, outline)] if selected else []}
    axis = {"showgrid": False, "zeroline": False, "fixedrange": True, "tick0": 0, "tickfont": {"size": 11}}
    layout["xaxis"] |= {"range": [-0.5, heads - 0.5], "dtick": -(-heads // 12), "tickangle": 0, **axis}
    layout["yaxis"] |= {"range": [layers - 0.5, -0.5], "dtick": -(-layers // 16), **axis}
    return layout


def with_head_words(figure: go.Figure, words: Mapping[Head, str]) -> go.Figure:
    """Pointing at a cell of a grid of heads then also says what that head does."""
    targets = figure.data[-1]
    if words and targets.meta == _HEADS:
        cells = zip(targets.y, targets.x, targets.hovertext, strict=True)
        targets.hovertext = [
            f"{text}<br><i>{plotly_text(worded(words.get((layer, head), '')))}</i>" for layer, head, text in cells
        ]
    return figure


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
        figures = (": ".join(filter(None, [name, str(grid[layer][head])])) for name, grid in lines.items())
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
        "meta": _HEADS,
        "hovertext": list(starmap(about, cells)),
    }


def _outline(layer: int, head: int, colour: str, width: int = 4) -> Json:
    box = {"x0": head - 0.5, "x1": head + 0.5, "y0": layer - 0.5, "y1": layer + 0.5}
    return {"type": "rect", "line": {"color": colour, "width": width}, "fillcolor": "rgba(0,0,0,0)", **box}
