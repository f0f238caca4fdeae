"""Heatmaps of layers by heads, and figures with tokens on an axis."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import plotly.graph_objects as go

from kattn_core.attention.view import Attention
from kattn_core.base.arrays import Floats, Head, Json
from kattn_core.base.messages import say, worded
from kattn_core.figures.blocks import Chart
from kattn_core.figures.style import BLUE, layout_of, plotly_text, styled, titled
from kattn_core.figures.tables import number, percent

_HEADS = "heads"
_MOST_NUMBERED = 40  # tokens of a matrix
_COLOUR_BAR: Json = {"thickness": 10, "outlinewidth": 0}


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
        "colorbar": _COLOUR_BAR | {"x": 1, "xpad": 8, "exponentformat": "none", "ticklabeloverflow": "allow"},
    }
    lines = hover or {say("Value"): each(number, grid, signed=signed, digits=4)}
    layout = _grid_layout(title, height, layers, heads, selected)
    # In margins that already fit, Plotly need not measure each label and then draw everything again.
    layout["margin"] |= {"l": 52, "b": 52, "r": 72}
    for axis in ("xaxis", "yaxis"):
        layout[axis] |= {"automargin": False, "ticklabeloverflow": "allow"}
    # In one call, since every page waits for these and Plotly's add and update methods are slow.
    marked = (_marks(symbol, cells) for symbol, cells in (marks or {}).items() if np.any(cells))
    return go.Figure([colours, *marked, _targets(layers, heads, lines)], layout)


def grid_chart(name: str, values: Any, *titles: str, printed: str = "", **look: Any) -> Chart:
    """`grid_figure` as a block, with a title and its subtitles. The terminal shows it only under a `printed` title."""
    return Chart(name, partial(grid_figure, values, titled(*titles), **look), printed, values if printed else None)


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
    trace = {"type": "scatter", "x": columns, "y": rows, "mode": "markers", "marker": marker, "hoverinfo": "skip"}
    return trace | {"name": say("Stands out") if symbol == "circle" else say("Stands out under every baseline")}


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


def matrix_figure(attention: Attention, head: Head) -> go.Figure:
    """One head's token x token weights, with the numbers in the cells while they fit."""
    weights, labels = attention.weights[head], [plotly_text(label) for label in attention.labels]
    cells = go.Heatmap(z=weights, colorscale="YlOrRd", zmin=0, hoverinfo="text")
    cells.hovertext = [
        [f"{query} → {key}: {number(value, digits=4)}" for key, value in zip(labels, row, strict=True)]
        for query, row in zip(labels, weights, strict=True)
    ]
    if len(labels) <= _MOST_NUMBERED:
        texts = each(lambda value: number(value, digits=2).removeprefix("0") if value >= 0.005 else "", weights)
        cells.update(text=texts, texttemplate="%{text}", textfont_size=10)
    title = say("Layer {layer}, head {head}", layer=head[0], head=head[1])
    figure = _by_token(cells, labels, title, say("Key: the token looked at"), say("Query: the token that looks"))
    return figure.update_xaxes(tickangle=-45, **_ticks(labels))


def query_key_figure(
    labels: Sequence[str], query: Floats, keys: Floats, weights: Floats, scaling: float, title: str
) -> go.Figure:
    """One query's product with each key by dimension. A row is named with its scaled sum, and the softmax of that."""
    cells = go.Heatmap(z=query * keys, colorscale="RdBu_r", zmid=0, ygap=1)
    cells.customdata = np.stack([np.broadcast_to(query, keys.shape), keys], axis=-1)
    cells.hovertemplate = "q[%{x}] × k[%{x}] = %{customdata[0]:.2f} × %{customdata[1]:.2f} = %{z:.2f}<extra></extra>"
    rows = [
        f"{plotly_text(label)}  {number(total, True, 2)} → {percent(weight)}"
        for label, total, weight in zip(labels, keys @ query * scaling, weights, strict=True)
    ]
    return _by_token(cells, rows, title, say("Query × key, by dimension"), say("Key, scaled sum → weight"))


def _by_token(cells: go.Heatmap, rows: Sequence[str], title: str, x_title: str, y_title: str) -> go.Figure:
    figure = go.Figure(cells.update(colorbar=_COLOUR_BAR)).update_yaxes(autorange="reversed", **_ticks(rows))
    return styled(figure, title, 180 + 20 * max(8, len(rows)), x_title, y_title)


def _ticks(labels: Sequence[str]) -> dict[str, Any]:
    """By position, so that a word that comes twice stays two rows."""
    return {"tickmode": "array", "tickvals": list(range(len(labels))), "ticktext": labels, "showgrid": False}
