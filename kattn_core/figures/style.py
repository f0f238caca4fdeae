"""The colours, layout and captions that all figures share."""

import html
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import plotly.graph_objects as go
from wcwidth import wrap

from kattn_core.base.messages import Message, worded
from kattn_core.base.result import Origin
from kattn_core.figures.drawing import Drawing
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.types import klue_name

FONT = "'Noto Sans KR', 'Noto Sans CJK KR', 'Apple SD Gothic Neo', 'Malgun Gothic', sans-serif"
# Okabe and Ito's colours, which the colour-blind can tell apart. A type's name always stands beside its colour.
BLUE, GREEN, ORANGE, PINK, SKY, RED, GREY = "#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#D55E00", "#888888"
_TYPES = {
    "PS": (BLUE, Message("person")),
    "LC": (GREEN, Message("place")),
    "OG": (ORANGE, Message("organisation")),
    "DT": (PINK, Message("date")),
    "TI": (SKY, Message("time")),
    "QT": (RED, Message("quantity")),
}
# For any other type: none of them passes for one of those, and each shows in both themes.
_OTHER_TYPES = ("#7B3FE4", "#8C6D31", "#7A9A01", "#E0218A", "#00B8B8", "#B22234", "#9A8CFF")
FILE_KINDS = ("pdf", "svg", "png")
_SOFT_BREAK = " <br>"  # within a title or a subtitle
_TITLE_COLUMNS, _SUBTITLE_COLUMNS = 40, 50  # what fits a chart of 300 pixels
_SUBTITLE_HEIGHT = 19
wrapped = partial(wrap, line_break="ascii")  # at spaces; Unicode's rules would break a Korean word


def type_colour(kind: str) -> str:
    if kind == OUTSIDE:
        return GREY
    known = _TYPES.get(klue_name(kind))
    return known[0] if known else _OTHER_TYPES[zlib.crc32(kind.encode()) % len(_OTHER_TYPES)]


def type_label(kind: str) -> str:
    """PS (person), or the type alone if it is none of KLUE's."""
    return f"{kind} ({worded(_TYPES[kind][1])})" if kind in _TYPES else kind


def plotly_text(text: object) -> str:
    """Plotly reads tags and TeX in its labels."""
    return html.escape(str(text), quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def plain_text(text: str) -> str:
    """The reverse of `plotly_text`, which also drops our own tags."""
    return html.unescape(re.sub("<[^>]*>", "", text))


def titled(title: str, *subtitles: str) -> str:
    """The first subtitle says what is measured, as a saved figure leaves the others to its caption."""

    def small(subtitle: str) -> str:
        lines = map(plotly_text, wrapped(subtitle, _SUBTITLE_COLUMNS))
        return _SOFT_BREAK.join(f'<span style="font-size:11px;font-weight:normal">{line}</span>' for line in lines)

    return "<br>".join([plotly_text(title), *map(small, filter(None, subtitles))])


def title_lines(title: str | None) -> list[str]:
    """The reverse of `titled`."""
    return [plain_text(line) for line in (title or "").replace(_SOFT_BREAK, " ").split("<br>")]


def layout_of(title: str, height: int, x: str, y: str) -> dict[str, Any]:
    """`height` is for one line of title; each further line adds to it."""
    heading, *subtitles = title.split("<br>")
    title = "<br>".join([_SOFT_BREAK.join(wrapped(heading, _TITLE_COLUMNS, break_long_words=False)), *subtitles])
    extra = _SUBTITLE_HEIGHT * title.count("<br>")
    axis = {"automargin": True, "exponentformat": "none"}
    place = {"x": 0, "xref": "container", "y": 1 - 22 / (height + extra), "yanchor": "bottom", "pad": {"l": 4}}
    return {
        "title": {"text": title, "font": {"size": 15}, **place},
        "height": height + extra,
        "font": {"family": FONT},
        "margin": {"l": 10, "r": 10, "t": 34 + extra, "b": 10},
        "hovermode": "closest",
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"},
        "xaxis": {"title": {"text": x, "standoff": 12}, **axis},
        "yaxis": {"title": {"text": y, "standoff": 12}, **axis},
    }


def styled(figure: go.Figure, title: str, height: int = 340, x: str = "", y: str = "", **more: Any) -> go.Figure:
    layout = layout_of(title, height, x, y)
    return figure.update_xaxes(layout.pop("xaxis")).update_yaxes(layout.pop("yaxis")).update_layout(layout | more)


def captioned(figure: Any, origin: Origin, notes: Sequence[str] = ()) -> Any:
    """The chart or drawing, with its caption and its origin for a saved copy's metadata."""
    titles = _titles(figure)
    sentences = [*titles, *map(worded, notes), origin.with_settings(), *origin.provenance.fine_print()]
    meta = {
        "title": titles[0],
        "caption": " ".join(text if text.endswith(tuple(".?!")) else f"{text}." for text in sentences if text),
        "origin": json.dumps(origin.columns(), ensure_ascii=False, default=str),
    }
    if isinstance(figure, Drawing):
        return replace(figure, meta=meta)
    figure.layout.meta = meta
    return figure


def meta_of(figure: Any) -> Mapping[str, str]:
    """What `captioned` gave it, or else its titles."""
    meta, titles = figure.meta if isinstance(figure, Drawing) else figure.layout.meta, _titles(figure)
    return meta or {"title": titles[0], "caption": ". ".join(titles), "origin": ""}


def _titles(figure: Any) -> list[str]:
    return [figure.title] if isinstance(figure, Drawing) else title_lines(figure.layout.title.text)


def line_up(figures: Sequence[go.Figure]) -> None:
    """Start the axes of figures that stand side by side at one height, however many subtitles each has."""
    top = max((figure.layout.margin.t for figure in figures), default=0)
    for layout in (figure.layout for figure in figures):
        layout.height += top - layout.margin.t
        layout.margin.t = top
        layout.title.y = 1 - 22 / layout.height
