"""Distributions, curves and comparisons with intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from kattn_core.arrays import Floats, Json
from kattn_core.figures.style import BLUE, GREY, ORANGE, RED, plotly_text, styled
from kattn_core.wording import name_of, say


def distribution_figure(series: Mapping[str, Floats], title: str) -> go.Figure:
    """Histograms over the same bins."""
    kept = {name: values[~np.isnan(values)].astype(np.float64).round(6) for name, values in series.items()}
    edges = np.histogram_bin_edges(np.concatenate(list(kept.values())), bins=30)
    figure = go.Figure()
    for (name, values), colour in zip(kept.items(), (RED, GREY), strict=False):
        counts = np.histogram(values, edges)[0]
        figure.add_bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, name=name, marker_color=colour, opacity=0.65)
    return styled(figure, title, 260, y=say("figure.instances"), barmode="overlay", bargap=0.05, showlegend=True)


def importance_scatter(excess: Any, importance: Any, pattern: str) -> go.Figure:
    x, y = np.array(excess, dtype=float), np.array(importance, dtype=float)
    cells = list(np.ndindex(x.shape))
    marker = {"color": [layer for layer, _ in cells], "colorscale": "Viridis", "size": 7}
    bar = {"colorbar": {"title": say("figure.layer"), "thickness": 8, "outlinewidth": 0}}
    names = [say("figure.cell", layer=layer, head=head) for layer, head in cells]
    figure = go.Figure(go.Scatter(x=x.ravel(), y=y.ravel(), mode="markers", marker=marker | bar, hovertext=names))
    return styled(figure, name_of("pattern", pattern), 320, say("measure.excess"), say("figure.importance"))


def judged_set_figure(judged: Json) -> go.Figure:
    """The chosen heads' damage, with its interval, among that of the random sets."""
    figure, rises = go.Figure(), judged["random_rises"]
    figure.add_scatter(x=rises, y=[say("figure.random_sets")] * len(rises), mode="markers", marker_color=GREY)
    figure.add_scatter(
        x=[judged["rise"]["value"]],
        y=[say("figure.top_heads")],
        error_x=_error([judged["rise"]]),
        mode="markers",
        marker={"color": RED, "size": 11},
    )
    figure.update_yaxes(range=[-0.6, 1.6])
    return styled(figure, name_of("pattern", judged["pattern"]), 220, say("figure.loss_rise"), showlegend=False)


def knockout_figure(rows: Sequence[Json]) -> go.Figure:
    """One pattern's knockouts by layer range, each beside its control."""
    figure, ranges = go.Figure(), [layer_range(row["layers"]) for row in rows]
    for key, name, colour in (("rise", "cut", RED), ("control_rise", "control", GREY)):
        points = [row[key] for row in rows]
        bars = {"y": [point["value"] for point in points], "error_y": _error(points), "marker_color": colour}
        figure.add_bar(x=ranges, name=say(f"figure.{name}"), **bars)
    figure.update_xaxes(type="category")
    return styled(figure, name_of("pattern", rows[0]["pattern"]), 340, say("figure.layer"), say("figure.loss_rise"))


def pruning_figure(pruning: Json) -> go.Figure:
    figure = go.Figure()
    for name, colour in (("least_important_first", BLUE), ("random", GREY)):
        _add_curve(figure, pruning["removed"], pruning[name], say(f"figure.{name}"), colour)
    return styled(figure, height=400, x=say("figure.heads_removed"), y=say("metric.entity_f1"))


def profile_figure(profiles: Sequence[Json | None], names: Sequence[str], title: str, measure: str) -> go.Figure:
    figure = go.Figure()
    for profile, name, colour in zip(profiles, names, (BLUE, ORANGE), strict=True):
        if profile:
            _add_curve(figure, profile["depth"], profile, plotly_text(name), colour)
    figure.update_xaxes(range=[0, 1], tickformat=".0%")
    return styled(figure, title, 380, say("figure.depth"), say(f"measure.{measure}"), showlegend=True)


def loss_figure(losses: Sequence[Sequence[float]]) -> go.Figure:
    figure = go.Figure(go.Scatter(x=[step for step, _ in losses], y=[loss for _, loss in losses], line_color=BLUE))
    return styled(
        figure.update_yaxes(type="log", minorloglabels="complete"),
        height=280,
        x=say("figure.step"),
        y=say("figure.loss"),
    )


def layer_range(layers: Sequence[int]) -> str:
    return str(layers[0]) if layers[0] == layers[-1] else f"{layers[0]}–{layers[-1]}"


def _error(points: Sequence[Json]) -> Json:
    value, low, high = (np.array([point[key] for point in points], dtype=float) for key in ("value", "low", "high"))
    return {"array": high - value, "arrayminus": value - low, "thickness": 1.2}


def _add_curve(figure: go.Figure, x: Sequence[float], curve: Json, name: str, colour: str) -> None:
    outline = {"x": [*x, *x[::-1]], "y": [*curve["high"], *curve["low"][::-1]], "mode": "lines", "line_width": 0}
    figure.add_scatter(fill="toself", fillcolor=colour, opacity=0.2, hoverinfo="skip", showlegend=False, **outline)
    figure.add_scatter(x=x, y=curve["value"], name=name, mode="lines+markers", line_color=colour)
