"""Colours and layout that all figures share."""

import html
import zlib
from collections.abc import Callable
from typing import Any

import plotly.graph_objects as go

from kattn_core.text.types import klue_name

FONT = "'Noto Sans KR', 'Noto Sans CJK KR', 'Apple SD Gothic Neo', 'Malgun Gothic', sans-serif"
# Okabe and Ito's colours, which the colour-blind can tell apart. A type's name always stands beside its colour.
BLUE, GREEN, ORANGE, PINK, SKY, RED, GREY = "#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#D55E00", "#888888"
_TYPE_COLOURS = {"PS": BLUE, "LC": GREEN, "OG": ORANGE, "DT": PINK, "TI": SKY, "QT": RED}


def type_colour(kind: str) -> str:
    colours = list(_TYPE_COLOURS.values())
    return _TYPE_COLOURS.get(klue_name(kind)) or colours[zlib.crc32(kind.encode()) % len(colours)]


def plotly_text(text: object) -> str:
    """Plotly reads tags and TeX in its labels."""
    return html.escape(str(text), quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def layout_of(title: str, height: int, x: str, y: str) -> dict[str, Any]:
    axis = {"automargin": True, "exponentformat": "none"}
    place = {"x": 0, "xref": "paper", "y": 1 - 24 / height, "yanchor": "bottom"}
    return {
        "title": {"text": title, "font": {"size": 15}, **place},
        "height": height,
        "font": {"family": FONT},
        "margin": {"l": 10, "r": 10, "t": 38 + 20 * title.count("<br>") if title else 16, "b": 10},
        "hovermode": "closest",
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
        "xaxis": {"title": {"text": x, "standoff": 12}, **axis},
        "yaxis": {"title": {"text": y, "standoff": 12}, **axis},
    }


def styled(figure: go.Figure, title: str = "", height: int = 340, x: str = "", y: str = "", **more: Any) -> go.Figure:
    layout = layout_of(title, height, x, y)
    return figure.update_xaxes(layout.pop("xaxis")).update_yaxes(layout.pop("yaxis")).update_layout(layout | more)


class Cell(str):
    """Text for a table, and the `parts` that stand for it in a CSV, by the ending of their column's name."""

    parts: dict[str, object]


def cell(text: str, **parts: object) -> Cell:
    made = Cell(text)
    made.parts = {"" if name == "value" else f" {name}": part for name, part in parts.items()}
    return made


def number(value: float | None, signed: bool = False, digits: int = 3) -> Cell:
    return cell("–" if value is None or value != value else f"{value:{'+' if signed else ''}.{digits}f}", value=value)


def with_interval(
    value: float | None, low: float | None, high: float | None, digits: int = 3, signed: bool = True
) -> Cell:
    middle, left, right = (number(figure, signed, digits) for figure in (value, low, high))
    return cell(middle if "–" in (middle, left) else f"{middle} [{left}, {right}]", value=value, low=low, high=high)


def titled(title: str, *subtitles: str) -> str:
    small = (f'<span style="font-size:12px;font-weight:normal">{plotly_text(line)}</span>' for line in subtitles)
    return "<br>".join([plotly_text(title), *small])


def each(write: Callable[..., str], *grids: Any, **options: Any) -> list[list[str]]:
    """`write` for every cell of one or more [layer][head] grids."""
    return [[write(*values, **options) for values in zip(*rows, strict=True)] for rows in zip(*grids, strict=True)]
