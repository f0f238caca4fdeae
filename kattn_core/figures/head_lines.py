"""The head view and the model view for print: a line from each token to those that it looks at."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kattn_core.base.arrays import Floats, Head
from kattn_core.base.messages import Message, say
from kattn_core.figures.drawing import Drawing, Lettering, Outline, Shape, box, text_width
from kattn_core.figures.style import type_colour
from kattn_core.text.sentence import Span

VIEWS = {"head": Message("Head view"), "model": Message("Model view"), "matrix": Message("Matrix")}
_ROW, _TOP, _GAP = 15, 34, 6
_TOKEN_SIZE = 12
_LEAST_REACH = 50  # of the lines, across the page
_FAINTEST = 0.01  # a weaker line leaves no ink
_UNMARKED = "#777777"


@dataclass(frozen=True)
class TokenRow:
    """`span` is the marked one that the token lies in."""

    label: str
    position: int | str = ""
    tag: str = ""
    span: Span | None = None


def head_drawing(weights: Floats, head: Head, rows: Sequence[TokenRow]) -> Drawing:
    """`weights[query, key]`. A line that starts or ends in a span has that span's colour."""
    title = say("Layer {layer}, head {head}", layer=head[0], head=head[1])
    columns = say("Query"), say("Key")
    kinds = dict.fromkeys(row.span.type for row in rows if row.span)
    legend = _legend() + [(say("From or to {span}", span=kind), type_colour(kind), 1.0) for kind in kinds]
    return Drawing("head-view", title, partial(_lay_out, weights, rows, title, columns), legend)


def model_drawing(weights: Floats, layers: range) -> Drawing:
    """Every head of `layers` as a thumbnail. `weights[layer, head, query, key]`."""
    corner = f"{say('Layer')} ↓  {say('Head')} →"
    return Drawing("model-view", say("Model view"), partial(_thumbnails, weights, layers, corner), _legend())


def _legend() -> list[tuple[str, str, float]]:
    return [(f"{say('Attention')} 1", _UNMARKED, 1), ("0.5", _UNMARKED, 0.5), ("0.1", _UNMARKED, 0.1)]


def _lay_out(
    weights: Floats, rows: Sequence[TokenRow], title: str, columns: tuple[str, str], width: float
) -> list[Shape]:
    position_end = _GAP + max(text_width(str(row.position)) for row in rows)
    tags = max(text_width(row.tag) for row in rows)
    labels = max(text_width(label, _TOKEN_SIZE) for label in (*columns, *(row.label for row in rows)))
    names = max(text_width(row.span.type) if row.span else 0 for row in rows)
    left = position_end + tags + labels + 3 * _GAP
    right = max(width - labels - names - 3 * _GAP, left + _LEAST_REACH)
    end = right + labels + names + 2 * _GAP
    shapes: list[Shape] = [Lettering(_GAP, 13, title, _TOKEN_SIZE, "left")]
    shapes.append(Lettering(left - _GAP, _TOP - 5, columns[0], align="right"))
    shapes.append(Lettering(right + _GAP, _TOP - 5, columns[1], align="left"))
    for index, row in enumerate(rows):
        top = _TOP + _ROW * index
        baseline = top + _ROW - 3.5
        if row.span:
            colour, gap = type_colour(row.span.type), 0
            if index == 0 or rows[index - 1].span != row.span:
                shapes.append(Lettering(end, baseline, row.span.type, align="right"))
                gap = 1  # so that two spans in a row stay two
            shapes.append(box(2, top + gap, left - 4, _ROW - gap, colour, 0.25))
            shapes.append(box(right + 2, top + gap, end - right, _ROW - gap, colour, 0.25))
        shapes += [
            Lettering(position_end, baseline, str(row.position), align="right"),
            Lettering(position_end + _GAP, baseline, row.tag, align="left"),
            Lettering(left - _GAP, baseline, row.label, _TOKEN_SIZE, "right"),
            Lettering(right + _GAP, baseline, row.label, _TOKEN_SIZE, "left"),
        ]
    for query, key, weight in _links(weights):
        span = rows[query].span or rows[key].span
        ends = [(left, _TOP + _ROW * (query + 0.5)), (right, _TOP + _ROW * (key + 0.5))]
        shapes.append(Outline(ends, type_colour(span.type) if span else _UNMARKED, weight, 2))
    return shapes


def _thumbnails(weights: Floats, layers: range, corner: str, width: float) -> list[Shape]:
    _, heads, tokens, _ = weights.shape
    across = max(20, (width - _TOP) / heads)
    down, step = 1.5 * across, (1.5 * across - _GAP) / tokens
    shapes: list[Shape] = [Lettering(_GAP, 13, corner, align="left")]
    shapes += [Lettering(_TOP + across * (head + 0.4), _TOP - 5, str(head)) for head in range(heads)]
    for row, layer in enumerate(layers):
        top = _TOP + down * row
        shapes.append(Lettering(_TOP / 2, top + down / 2, str(layer)))
        for head in range(heads):
            left, right = _TOP + across * head, _TOP + across * (head + 0.8)
            for query, key, weight in _links(weights[layer, head]):
                ends = [(left, top + step * query), (right, top + step * key)]
                shapes.append(Outline(ends, _UNMARKED, weight, step / 3))
    return shapes


def _links(weights: Floats) -> list[tuple[int, int, float]]:
    return [(query, key, min(1, float(weights[query, key]))) for query, key in np.argwhere(weights >= _FAINTEST)]
