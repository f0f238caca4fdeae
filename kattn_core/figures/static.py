"""Our Plotly figures as PDF, SVG or PNG files, drawn by matplotlib: Plotly's own export would need a browser."""

import html
import io
import re
import threading
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colors, font_manager, rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from wcwidth import wrap

from kattn_core.base.messages import InputError, Message
from kattn_core.base.request import require_choice
from kattn_core.figures.style import FINE_PRINT, SOFT_BREAK, korean_font
from kattn_core.store.outputs import write_output

Size = tuple[float, float]
FILE_KINDS = ("pdf", "svg", "png")
_MARKERS = {"star": "*", "x": "x", "square": "s"}
_FOR_HANJA = ("Noto Sans CJK KR", "Noto Sans CJK JP", "Malgun Gothic", "Apple SD Gothic Neo")
_drawing = threading.Lock()  # matplotlib's settings are global


def save_figure(figure: Any, path: str | Path, size: Size | None = None) -> None:
    """Write one of kattn's figures as PDF, SVG or PNG, by the path's ending, with its Hangul in the file.

    `size` is the file's width and height in inches. The text keeps its size in points, as a journal asks.
    """
    if not hasattr(figure, "layout"):
        raise InputError(
            "The figure is of type {kind}, which can't be saved. Give one from heatmap_figure or figures().",
            kind=type(figure).__name__,
        )
    if size is not None and not _is_size(size):
        raise InputError(
            "The size {size} is not a width and a height in inches, from 2 to 40. Give one such as (3.3, 3.3).",
            size=repr(size)[:40],
        )
    write_output(path, [figure_bytes(figure, Path(path).suffix.lower().removeprefix("."), size)])


def _is_size(size: Any) -> bool:
    return np.shape(size) == (2,) and all(isinstance(side, Real) and 2 <= float(side) <= 40 for side in size)


def figure_bytes(figure: Any, kind: str, size: Size | None = None) -> bytes:
    require_choice(Message("The file's ending"), kind, FILE_KINDS)
    settings: Any = {"font.family": _fonts(), "font.size": 9, "pdf.fonttype": 42, "text.parse_math": False}
    with _drawing, rc_context(settings):
        file, title = io.BytesIO(), _plain(figure.layout.title.text)
        page = _drawn(figure)
        _add_captions(page, figure.layout, size)
        page.savefig(file, format=kind, dpi=200, metadata={"Title": title})
    return file.getvalue()


@cache
def _fonts() -> list[str]:
    font_manager.fontManager.addfont(korean_font())
    present = font_manager.fontManager.get_font_names()
    return ["DejaVu Sans", "NanumGothic", *(name for name in _FOR_HANJA if name in present)]


def _drawn(figure: Any) -> Figure:
    layout = figure.layout
    names = sorted({trace.xaxis or "x" for trace in figure.data})
    widths = [np.ptp(layout[name.replace("x", "xaxis")].domain or (0, 1)) for name in names]
    page = Figure(figsize=(5.2 if len(names) == 1 else 9, (layout.height - layout.margin.t) / 85), layout="constrained")
    panels = dict(
        zip(names, page.subplots(1, len(names), width_ratios=widths, sharey=True, squeeze=False)[0], strict=True)
    )
    bars = [trace for trace in figure.data if trace.type == "bar" and layout.barmode != "overlay"]
    for trace in figure.data:
        axes = panels[trace.xaxis or "x"]
        if trace.type == "heatmap":
            _heatmap(page, axes, trace)
        elif trace.type == "bar":
            _bars(axes, trace, *((bars.index(trace), len(bars)) if trace in bars else (0, 1)))
        elif trace.marker.opacity != 0:
            _scatter(page, axes, trace)
    first = panels[names[0]]
    for shape in layout.shapes:
        corner, size = (shape.x0, shape.y0), (shape.x1 - shape.x0, shape.y1 - shape.y0)
        first.add_patch(Rectangle(corner, *size, fill=False, edgecolor=shape.line.color, linewidth=2))
    headings = (annotation for annotation in layout.annotations if annotation.name != FINE_PRINT)
    for axes, annotation in zip(panels.values(), headings, strict=False):
        axes.set_title(_plain(annotation.text), fontsize=9)
    _axis(first, "x", layout.xaxis)
    _axis(first, "y", layout.yaxis)
    if layout.showlegend:
        below = {"loc": "upper left", "bbox_to_anchor": (0, -0.15)} if figure.data[0].type == "heatmap" else {}
        first.legend(frameon=False, **below)
    return page


def _add_captions(page: Figure, layout: Any, size: Size | None) -> None:
    """The title, its subtitles and the fine print, above the axes. With no `size`, the page grows to hold them."""
    width, height = size or page.get_size_inches()
    heading, *subtitles = _plain((layout.title.text or "").replace(SOFT_BREAK, " ")).split("\n")
    fine_print = [_plain(annotation.text) for annotation in layout.annotations if annotation.name == FINE_PRINT]
    texts = [(heading, 11, "black"), *((text, 7.5, "#444") for text in subtitles)]
    texts += [(text, 5, "#777") for text in "".join(fine_print).splitlines()]
    lines, used = [], 0.05  # inches from the top
    for text, points, colour in texts:
        for line in wrap(text, int(width * 72 / (0.58 * points))):
            lines.append((line, used, points, colour))
            used += 1.3 * points / 72
    height += 0 if size else used
    if height - used < 1:
        raise InputError(
            "This figure's title leaves it no room. Give a height of {least:.1f} or more.", least=used + 1.1
        )
    for line, depth, points, colour in lines:
        page.text(0.05 / width, 1 - depth / height, line, va="top", fontsize=points, color=colour)
    page.set_size_inches(width, height)
    page.set_layout_engine("constrained", rect=(0, 0, 1, 1 - used / height))


def _heatmap(page: Figure, axes: Any, trace: Any) -> None:
    values = np.array(trace.z, dtype=float)
    low, high = trace.zmin, trace.zmax
    if trace.zmid == 0:
        high = np.nanmax(np.abs(values))
        low = -high
    edges = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
    mesh = axes.pcolormesh(*edges, values, cmap=_colour_map(trace.colorscale), vmin=low, vmax=high)
    if trace.showscale is not False:
        page.colorbar(mesh, aspect=30)
    for (row, column), text in np.ndenumerate(trace.text if trace.texttemplate else []):
        colour = _legible_on(mesh.to_rgba(values[row, column]))
        axes.text(column, row, text, ha="center", va="center", fontsize=min(7, 130 / len(values)), color=colour)


def _legible_on(background: Any) -> str:
    """By WCAG's relative luminance, at the point where black and white stand out equally."""
    luminance = np.dot(np.power(background[:3], 2.2), (0.2126, 0.7152, 0.0722))
    return "black" if luminance > 0.179 else "white"


def _bars(axes: Any, trace: Any, index: int, count: int) -> None:
    look = {"color": trace.marker.color, "alpha": trace.opacity, "label": _plain(trace.name)}
    x, y = np.array(trace.x, dtype=float), np.array(trace.y, dtype=float)
    if trace.orientation == "h":
        axes.bar_label(axes.barh(y, x, **look), fmt="%.2f", fontsize=7)
        axes.margins(x=0.3)
        return
    width = 0.85 * (x[1] - x[0] if len(x) > 1 else 1) / count
    axes.bar(x + (index - (count - 1) / 2) * width, y, width, yerr=_errors(trace.error_y), **look)


def _scatter(page: Figure, axes: Any, trace: Any) -> None:
    x, y, marker = np.array(trace.x, dtype=float), np.array(trace.y, dtype=float), trace.marker
    if trace.fill:
        axes.fill(x, y, color=trace.fillcolor, alpha=trace.opacity, linewidth=0)
    elif "lines" in trace.mode:
        axes.plot(x, y, ".-" if "markers" in trace.mode else "-", color=trace.line.color, label=_plain(trace.name))
    elif marker.colorscale:
        points = axes.scatter(x, y, 14, marker.color, cmap=_colour_map(marker.colorscale))
        page.colorbar(points, aspect=30, label=_plain(marker.colorbar.title.text))
    else:
        shape = _MARKERS.get(marker.symbol, "o")
        size = (1.2 if shape == "*" else 0.7) * (marker.size or 6)  # a star as small as a dot passes for one
        look = {"color": marker.color, "markersize": size, "markeredgecolor": marker.line.color}
        label = _plain(trace.name) if np.isnan(x).all() else None  # a trace that is only a key of the legend
        axes.errorbar(x, y, xerr=_errors(trace.error_x), fmt=shape, markeredgewidth=0.4, label=label, **look)


def _axis(axes: Any, side: str, given: Any) -> None:
    axis = getattr(axes, f"{side}axis")
    axis.set_label_text(_plain(given.title.text))
    if given.type == "log":
        axes.set(**{f"{side}scale": "log"})
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    if given.tickvals is not None:
        slanted = {"rotation": -given.tickangle, "ha": "right"} if given.tickangle else {}
        axis.set_ticks(given.tickvals, [_plain(text) for text in given.ticktext], **slanted)
    elif given.dtick:
        axis.set_ticks(range(0, int(max(given.range)) + 1, given.dtick))
    if given.range:
        axes.set(**{f"{side}lim": given.range})
    if given.autorange == "reversed":
        axis.set_inverted(True)


def _errors(error: Any) -> Any:
    return None if error.array is None else np.nan_to_num([error.arrayminus, error.array]).clip(min=0)


def _colour_map(scale: Any) -> colors.Colormap:
    def parsed(colour: str) -> Any:
        return colour if colour.startswith("#") else [int(part) / 255 for part in re.findall(r"\d+", colour)]

    return colors.LinearSegmentedColormap.from_list("", [(place, parsed(colour)) for place, colour in scale])


def _plain(text: str | None) -> str:
    return html.unescape(re.sub("<[^>]*>", "", (text or "").replace("<br>", "\n")))
