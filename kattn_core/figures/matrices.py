"""Figures with tokens on an axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kattn_core.attention.view import Attention
from kattn_core.base.arrays import Floats, Head
from kattn_core.base.wording import say
from kattn_core.figures.cells import number
from kattn_core.figures.style import SKY, plotly_text, styled


def matrix_figure(attention: Attention, head: Head) -> go.Figure:
    """One head's token x token weights, with the numbers in the cells while they fit."""
    weights, labels = attention.weights[head], [plotly_text(label) for label in attention.labels]
    texts = [[number(value, digits=2).removeprefix("0") if value >= 0.005 else "" for value in row] for row in weights]
    figure = go.Figure(
        go.Heatmap(
            z=weights,
            colorscale="YlOrRd",
            zmin=0,
            text=texts,
            texttemplate="%{text}" if len(labels) <= 40 else None,
            textfont={"size": 10},
            hovertext=[
                [f"{query} → {key}: {number(value, digits=4)}" for key, value in zip(labels, row, strict=True)]
                for query, row in zip(labels, weights, strict=True)
            ],
            hoverinfo="text",
            colorbar={"thickness": 10, "outlinewidth": 0},
        )
    )
    figure.update_xaxes(tickangle=-45, **_ticks(labels)).update_yaxes(autorange="reversed", **_ticks(labels))
    title = say("Layer {layer}, head {head}", layer=head[0], head=head[1])
    return styled(
        figure,
        title,
        180 + 20 * max(8, len(labels)),
        say("Key: the token looked at"),
        say("Query: the token that looks"),
    )


def query_key_figure(
    labels: Sequence[str], query: Floats, keys: Floats, weights: Floats, scaling: float, title: str
) -> go.Figure:
    """For one query: its product with each key by dimension, then their scaled sum, then the softmax of that."""
    names, products = [plotly_text(label) for label in labels], query * keys
    titles = [say("Query × key"), say("Scaled sum"), say("Weight")]
    figure = make_subplots(
        1, 3, shared_yaxes=True, column_widths=[0.5, 0.26, 0.24], subplot_titles=titles, horizontal_spacing=0.03
    )
    figure.add_heatmap(
        z=products,
        customdata=np.stack([np.broadcast_to(query, keys.shape), keys], axis=-1),
        hovertemplate="q[%{x}] × k[%{x}] = %{customdata[0]:.2f} × %{customdata[1]:.2f} = %{z:.2f}<extra></extra>",
        colorscale="RdBu_r",
        zmid=0,
        showscale=False,
        ygap=1,
    )
    for column, values in ((2, products.sum(axis=1) * scaling), (3, weights)):
        rows, ends = list(range(len(names))), (min(0, values.min()), max(0, values.max()))
        bars = {"x": values, "y": rows, "orientation": "h", "marker_color": SKY, "opacity": 0.55, "hoverinfo": "x"}
        figure.add_bar(row=1, col=column, **bars)
        # Over the bars: beside them, a narrow screen would hide the minus signs behind the next panel.
        numbers = {"text": [number(value, digits=2) for value in values], "textposition": "middle left"}
        unmarked = {"mode": "text", "marker_opacity": 0, "hoverinfo": "skip"}
        figure.add_scatter(x=[ends[1]] * len(rows), y=rows, row=1, col=column, **numbers, **unmarked)
        figure.update_xaxes(range=ends, showticklabels=False, col=column)
    styled(figure, title, 150 + 24 * len(names), showlegend=False).update_annotations(font_size=12)
    figure.layout.margin.t += 22
    figure.update_xaxes(title=say("Dimension"), col=1)
    return figure.update_yaxes(autorange="reversed", **_ticks(names))


def _ticks(labels: Sequence[str]) -> dict[str, Any]:
    """By position, so that a word that comes twice stays two rows."""
    return {"tickmode": "array", "tickvals": list(range(len(labels))), "ticktext": labels, "showgrid": False}
