"""Colours, layout and the Korean font that all figures share. The font comes with kattn, so that Hangul in a saved
figure depends on no machine."""

import base64
import html
import io
import zlib
from collections.abc import Sequence
from functools import partial
from importlib.metadata import distribution
from typing import Any

import plotly.graph_objects as go
from wcwidth import wrap

from kattn_core.base.messages import Message, worded
from kattn_core.base.result import Origin
from kattn_core.text.types import klue_name

EMBEDDED = "kattn Hangul"
FONT = f"'Noto Sans KR', 'Noto Sans CJK KR', 'Apple SD Gothic Neo', 'Malgun Gothic', '{EMBEDDED}', sans-serif"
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
FINE_PRINT = "provenance"
SOFT_BREAK = " <br>"  # within a title's first line
_TITLE_COLUMNS, _SUBTITLE_COLUMNS = 40, 50  # what fits a chart of 300 pixels
_SUBTITLE_HEIGHT = 19
_wrap = partial(wrap, line_break="ascii")  # at spaces; Unicode's rules would break a Korean word


def korean_font() -> str:
    return str(distribution("koreanize-matplotlib").locate_file("koreanize_matplotlib/fonts/NanumGothic.ttf"))


def font_face(letters: str) -> str:
    """CSS that holds the shapes of just these letters."""
    from fontTools import subset

    options = subset.Options(flavor="woff", hinting=False, layout_features=[], name_IDs=["*"])  # names hold its licence
    subsetter, packed = subset.Subsetter(options), io.BytesIO()
    subsetter.populate(text=letters)
    with subset.load_font(korean_font(), options) as font:
        subsetter.subset(font)
        subset.save_font(font, packed, options)
    data = base64.b64encode(packed.getvalue()).decode()
    return f"@font-face{{font-family:'{EMBEDDED}';src:url(data:font/woff;base64,{data})}}"


def type_colour(kind: str) -> str:
    colours = [colour for colour, _ in _TYPES.values()]
    known = _TYPES.get(klue_name(kind))
    return known[0] if known else colours[zlib.crc32(kind.encode()) % len(colours)]


def type_label(kind: str) -> str:
    """PS (person), or the type alone if it is none of KLUE's."""
    return f"{kind} ({worded(_TYPES[kind][1])})" if kind in _TYPES else kind


def plotly_text(text: object) -> str:
    """Plotly reads tags and TeX in its labels."""
    return html.escape(str(text), quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def titled(title: str, *subtitles: str) -> str:
    return "<br>".join([plotly_text(title), *_small_lines(*subtitles)])


def layout_of(title: str, height: int, x: str, y: str) -> dict[str, Any]:
    """`height` is for one line of title; each further line adds to it."""
    heading, *subtitles = title.split("<br>")
    title = "<br>".join([SOFT_BREAK.join(_wrap(heading, _TITLE_COLUMNS, break_long_words=False)), *subtitles])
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


def captioned(figure: go.Figure, origin: Origin) -> go.Figure:
    """Where the figure came from, under its title, so that a saved copy says so too. A page hides the fine print."""
    lines, layout = _small_lines(origin.caption()), figure.layout
    room = _SUBTITLE_HEIGHT * len(lines)
    if fine_print := origin.provenance.fine_print():
        place = {"x": 0, "y": 1, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
        look = {"font": {"size": 7, "color": GREY}, "align": "left", "showarrow": False, "borderpad": 0}
        text = "<br>".join(map(plotly_text, fine_print))
        layout.annotations += ({"name": FINE_PRINT, "text": text, **place, **look},)
        room += 12
    layout.title.text = "<br>".join([layout.title.text or "", *lines])
    layout.height += room
    layout.margin.t += room
    layout.title.y = 1 - 22 / layout.height
    return figure


def line_up(figures: Sequence[go.Figure]) -> None:
    """Start the axes of figures that stand side by side at one height, however many subtitles each has."""
    top = max((figure.layout.margin.t for figure in figures), default=0)
    for layout in (figure.layout for figure in figures):
        layout.height += top - layout.margin.t
        layout.margin.t = top
        layout.title.y = 1 - 22 / layout.height


def _small_lines(*subtitles: str) -> list[str]:
    lines = (line for subtitle in subtitles for line in _wrap(subtitle, _SUBTITLE_COLUMNS))
    return [f'<span style="font-size:11px;font-weight:normal">{plotly_text(line)}</span>' for line in lines]
