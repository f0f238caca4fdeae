"""Distributions, curves and comparisons with intervals."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from kattn_core.base.arrays import Floats, Json
from kattn_core.base.messages import say
from kattn_core.figures.style import BLUE, GREEN, GREY, ORANGE, RED, plotly_text, styled
from kattn_core.stats.bootstrap import Interval, Intervals

Row = tuple[str, Interval | Floats, str]  # a name, a figure with its interval or else many figures, and a colour


def distribution_figure(series: Mapping[str, Floats], title: str) -> go.Figure:
    """Histograms over the same bins."""
    kept = {name: values[~np.isnan(values)].astype(np.float64).round(6) for name, values in series.items()}
    edges = np.histogram_bin_edges(np.concatenate(list(kept.values())), bins=30)
    figure = go.Figure()
    for (name, values), colour in zip(kept.items(), (RED, GREY), strict=False):
        counts = np.histogram(values, edges)[0]
        figure.add_bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, name=name, marker_color=colour, opacity=0.65)
    return styled(figure, title, 260, y=say("Instances"), barmode="overlay", bargap=0.05, showlegend=True)


def head_scatter(x: Floats, y: Floats, title: str, x_title: str, y_title: str) -> go.Figure:
    """A point for each head, coloured by its layer."""
    cells = list(np.ndindex(x.shape))
    marker = {"color": [layer for layer, _ in cells], "colorscale": "Viridis", "size": 7}
    bar = {"colorbar": {"title": say("Layer"), "thickness": 8, "outlinewidth": 0}}
    names = [say("Layer {layer}, head {head}", layer=layer, head=head) for layer, head in cells]
    figure = go.Figure(go.Scatter(x=x.ravel(), y=y.ravel(), mode="markers", marker=marker | bar, hovertext=names))
    return styled(figure, title, 320, x_title, y_title)


def intervals_figure(
    rows: Sequence[Row], title: str, x_title: str, scale: tuple[float, float] | None = None
) -> go.Figure:
    figure = go.Figure()
    for line, (_, row, colour) in enumerate(rows):
        points = {"x": row, "y": [line] * len(row)} if isinstance(row, np.ndarray) else _with_error(row, line)
        figure.add_scatter(mode="markers", marker_color=colour, showlegend=False, **points)
    if any(isinstance(row, Interval) and row.low is not None for _, row, _ in rows):
        _add_interval_key(figure, GREY)
    names = {"tickvals": list(range(len(rows))), "ticktext": [plotly_text(name) for name, *_ in rows]}
    figure.update_yaxes(range=[len(rows) - 0.4, -0.6], zeroline=False, **names)
    figure.update_xaxes(range=scale, zeroline=True, rangemode="tozero")
    return styled(figure, title, 150 + 30 * len(rows), x_title, showlegend=True)


def shared_scale(points: Sequence[Interval]) -> tuple[float, float] | None:
    """A range that holds 0 and every interval."""
    ends = [end for point in points for end in (point.value, point.low, point.high, 0) if end is not None]
    room = 0.05 * (max(ends) - min(ends)) if ends else 0
    return (min(ends) - room, max(ends) + room) if room else None


def curves_figure(curves: Sequence[tuple[str, Floats, Intervals]], title: str, x_title: str, y_title: str) -> go.Figure:
    """Each curve is its name, its places on the x axis and its values."""
    figure = go.Figure()
    for (name, x, curve), colour in zip(curves, (BLUE, ORANGE, GREEN, RED), strict=False):
        outline = {"x": [*x, *x[::-1]], "y": [*curve.high, *curve.low[::-1]], "mode": "lines", "line_width": 0}
        figure.add_scatter(fill="toself", fillcolor=colour, opacity=0.2, hoverinfo="skip", showlegend=False, **outline)
        figure.add_scatter(x=x, y=curve.value, name=plotly_text(name), mode="lines+markers", line_color=colour)
    _add_interval_key(figure, GREY, width=6, opacity=0.3)
    return styled(figure, title, 380, x_title, y_title, showlegend=True)


def loss_figure(losses: Sequence[Sequence[float]]) -> go.Figure:
    steps, values = [step for step, _ in losses], [loss for _, loss in losses]
    figure = go.Figure(go.Scatter(x=steps, y=values, mode="lines", line_color=BLUE))
    figure.update_yaxes(type="log", minorloglabels="complete")
    return styled(figure, say("Training loss"), 280, say("Step"))


def _add_interval_key(figure: go.Figure, colour: str, width: float = 1, opacity: float = 1) -> None:
    line = {"color": colour, "width": width}
    figure.add_scatter(x=[None], y=[None], mode="lines", name=say("95% interval"), line=line, opacity=opacity)


def _with_error(point: Interval, line: int) -> Json:
    value, low, high = np.array([point.value, point.low, point.high], dtype=float)
    error = {"array": [high - value], "arrayminus": [value - low], "thickness": 1.2}
    return {"x": [value], "y": [line], "error_x": error, "marker_size": 10}
