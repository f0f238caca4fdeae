"""Our figures as PDF, SVG or PNG files for print, drawn by matplotlib: Plotly's own export would need a browser."""

import io
import logging
import re
import threading
from functools import cache
from importlib.metadata import distribution
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colors, font_manager, patheffects, rc_context, ticker, transforms
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from kattn_core.base.messages import InputError, Message
from kattn_core.base.request import require_choice
from kattn_core.figures.drawing import INK, SMALL, Drawing, Lettering, Outline, extent
from kattn_core.figures.style import FILE_KINDS, GREY, meta_of, plain_text, title_lines, wrapped
from kattn_core.store.outputs import write_output

Size = tuple[float, float]
_COLUMN = 3.3  # inches, in a journal of two columns
_POINTS = 7
_PIXEL = _POINTS / SMALL / 72  # a drawing's, in inches
_LINE = 0.15  # inches for a line of text
_LETTERS_AN_INCH = 17
_MARKERS = {"star": "*", "square": "s"}
_FOR_HANJA = ("Noto Sans CJK KR", "Noto Sans CJK JP", "Malgun Gothic", "Apple SD Gothic Neo")
_LOOK = {
    "font.size": _POINTS,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1,
    "lines.solid_capstyle": "butt",
    "pdf.fonttype": 42,
}
_drawing = threading.Lock()  # matplotlib's settings are global


def save_figure(figure: Any, path: str | Path, size: Size | float | None = None) -> str:
    """Write one of kattn's figures, or a list of them side by side, as PDF, SVG or PNG, and return its caption.

    `size` is the file's width in inches, or its width and height. By default a figure is a journal's column of 3.3
    inches, unless its tokens need more. The type keeps its size, which is 7 points or more.
    """
    figures = _listed(figure)
    if strangers := [one for one in figures or [figure] if not isinstance(one, Drawing) and not hasattr(one, "layout")]:
        raise InputError(
            "The figure is of type {kind}, which can't be saved. Give one from heatmap_figure or figures().",
            kind=type(strangers[0]).__name__,
        )
    if size is not None and not _is_size(size):
        raise InputError(
            "The size {size} is not a width and a height in inches, from 2 to 40. Give one such as (3.3, 3.3).",
            size=repr(size)[:40],
        )
    write_output(path, [figure_bytes(figure, Path(path).suffix.lower().removeprefix("."), size)])
    return _joined(figures, "caption")


def figure_files(name: str, figure: Any) -> dict[str, bytes]:
    """The figure in every format, and its caption as text, by file name."""
    stem = re.sub(r"[^\w.-]", "-", name)
    files = {f"{stem}.{kind}": figure_bytes(figure, kind) for kind in FILE_KINDS}
    return files | {f"{stem}.txt": (_joined(_listed(figure), "caption") + "\n").encode()}


def _listed(figure: Any) -> list[Any]:
    return list(figure) if isinstance(figure, list | tuple) else [figure]


def _joined(figures: list[Any], key: str) -> str:
    return "\n".join(dict.fromkeys(_printable(meta_of(figure)[key]) for figure in figures))


def _is_size(size: Any) -> bool:
    sides = size if isinstance(size, list | tuple) else (size, size)
    return len(sides) == 2 and all(isinstance(side, Real) and 2 <= float(side) <= 40 for side in sides)


def figure_bytes(figure: Any, kind: str, size: Size | float | None = None) -> bytes:
    require_choice(Message("The file's ending"), kind, FILE_KINDS)
    figures, file = _listed(figure), io.BytesIO()
    metadata = {
        "Title": _joined(figures, "title"),
        "Subject" if kind == "pdf" else "Description": _joined(figures, "caption"),
        "Keywords" if kind == "pdf" else "Source": _joined(figures, "origin"),
    }
    settings: Any = _LOOK | {"font.family": _fonts(), "svg.fonttype": "path"}
    with _drawing, rc_context(settings | {"text.parse_math": False, "text.usetex": False}):
        _page(figures, size).savefig(file, format=kind, dpi=300, metadata=metadata)
    return file.getvalue()


@cache
def _fonts() -> list[str]:
    """The Korean one comes with kattn, so that Hangul in a saved figure depends on no machine."""
    korean = distribution("koreanize-matplotlib").locate_file("koreanize_matplotlib/fonts/NanumGothic.ttf")
    logging.getLogger("fontTools.subset").setLevel(logging.ERROR)  # it names each table of the font that a PDF omits
    font_manager.fontManager.addfont(str(korean))
    present = font_manager.fontManager.get_font_names()
    return ["DejaVu Sans", "NanumGothic", *(name for name in _FOR_HANJA if name in present)]


def _page(figures: list[Any], size: Size | float | None) -> Figure:
    width, height = size if isinstance(size, list | tuple) else (size, None)
    needs = [_needed(figure, width / len(figures) if width else _COLUMN) for figure in figures]
    widths, heights, least_heights = zip(*needs, strict=True)
    if (width and sum(widths) > width + 0.01) or (height and max(least_heights) > height):
        raise InputError(
            "With type of 7 points, this figure needs {width:.1f} by {height:.1f} inches. Give that size, or none.",
            width=np.ceil(10 * sum(widths) - 0.1) / 10,
            height=np.ceil(10 * max(least_heights)) / 10,
        )
    page = Figure(figsize=(width or sum(widths), height or max(heights)), layout="constrained")
    parts = page.subfigures(1, len(figures), width_ratios=widths, wspace=0, squeeze=False)[0]
    for part, figure, part_width in zip(parts, figures, widths, strict=True):
        (_draw_shapes if isinstance(figure, Drawing) else _draw_chart)(part, figure, part_width)
    return page


def _needed(figure: Any, width: float) -> tuple[float, float, float]:
    """In inches: its width, the height that suits it, and the least height."""
    if isinstance(figure, Drawing):
        across, down = extent(figure.with_legend(width / _PIXEL))
        return max(width, across * _PIXEL), down * _PIXEL, down * _PIXEL
    layout, first = figure.layout, figure.data[0]
    slanted = len(layout.xaxis.tickvals or ()) if layout.xaxis.tickangle else 0
    width = max(width, 1.2 + 0.11 * slanted)
    named_rows = len(layout.yaxis.tickvals or ())
    rows = named_rows or (len(first.z) if first.type == "heatmap" else 9)
    keys = _keys(figure)
    lines = len(_heading(layout, width)) + len(keys) / _legend_columns(keys, width) + (7 if slanted else 3)
    least = max(0.11 * named_rows, 0.8)
    return width, _LINE * lines + max(0.19 * min(rows, 18), least), _LINE * lines + least


def _draw_shapes(part: Any, drawing: Drawing, width: float) -> None:
    corner = transforms.ScaledTranslation(0, 1, part.transSubfigure)
    place = transforms.Affine2D().scale(_PIXEL, -_PIXEL) + part.dpi_scale_trans + corner
    shapes = drawing.with_legend(width / _PIXEL)
    outlines = [shape for shape in shapes if isinstance(shape, Outline)]
    inks = [colors.to_rgba("black" if shape.colour == INK else shape.colour, shape.opacity) for shape in outlines]
    fills = [(0, 0, 0, 0) if shape.width else ink for shape, ink in zip(outlines, inks, strict=True)]
    points, widths = [shape.points for shape in outlines], [72 * _PIXEL * shape.width for shape in outlines]
    part.add_artist(PolyCollection(points, closed=False, transform=place, edgecolors=inks, facecolors=fills, lw=widths))
    for text in (shape for shape in shapes if isinstance(shape, Lettering)):
        halo = [patheffects.withStroke(linewidth=2, foreground="white")] if text.halo else []
        size = text.size * _POINTS / SMALL
        part.text(text.x, text.y, _printable(text.text), transform=place, size=size, ha=text.align, path_effects=halo)


def _draw_chart(part: Any, figure: Any, width: float) -> None:
    layout, axes = figure.layout, part.subplots()
    for trace in figure.data:
        if trace.type == "heatmap":
            _heatmap(axes, trace, width)
        elif trace.type == "bar":
            _bars(axes, trace)
        elif trace.marker.opacity != 0:
            _scatter(axes, trace)
    _axis(axes, "x", layout.xaxis, width)
    _axis(axes, "y", layout.yaxis, width)
    part.suptitle("\n".join(_heading(layout, width)), x=0.05 / width, ha="left", fontsize=_POINTS + 0.5)
    if keys := _keys(figure):
        look = {"frameon": False, "columnspacing": 1, "handlelength": 1.2, "handletextpad": 0.1, "borderaxespad": 0.2}
        part.legend(loc="outside lower left", ncols=_legend_columns(keys, width), **look)


def _heading(layout: Any, width: float) -> list[str]:
    """The title, and the subtitle that says what is measured. The others are left to the caption."""
    lines = title_lines(layout.title.text)[:2]
    return [part for line in lines for part in wrapped(_printable(line), int(width * _LETTERS_AN_INCH))]


def _keys(figure: Any) -> list[str]:
    return [key for key in map(_key, figure.data) if key]


def _key(trace: Any) -> str | None:
    """With a space first, since matplotlib leaves out a key that starts with _."""
    return f" {_plain(trace.name)}" if trace.name else None


def _legend_columns(keys: list[str], width: float) -> int:
    """All in one row if they fit, and otherwise one below the other."""
    fits = len(wrapped("____".join(["", *keys]), int(width * _LETTERS_AN_INCH))) == 1
    return len(keys) if fits else 1


def _heatmap(axes: Any, trace: Any, width: float) -> None:
    values = np.array(trace.z, dtype=float)
    scale = colors.CenteredNorm() if trace.zmid == 0 else colors.Normalize(trace.zmin, trace.zmax)
    edges = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
    mesh = axes.pcolormesh(*edges, values, cmap=_colour_map(trace.colorscale), norm=scale)
    if trace.showscale is not False:
        axes.figure.colorbar(mesh, aspect=30, pad=0.02)
    texts = np.array(trace.text if trace.texttemplate else [], dtype=str)
    letters_a_cell = (width - 1.2) * _LETTERS_AN_INCH / values.shape[1]
    if all(len(text) <= letters_a_cell for text in texts.flat):  # smaller type would be illegible
        for (row, column), text in np.ndenumerate(texts):
            axes.text(column, row, text, ha="center", va="center", color=_legible_on(mesh.to_rgba(values[row, column])))


def _legible_on(background: Any) -> str:
    """By WCAG's relative luminance, at the point where black and white stand out equally."""
    luminance = np.dot(np.power(background[:3], 2.2), (0.2126, 0.7152, 0.0722))
    return "black" if luminance > 0.179 else "white"


def _bars(axes: Any, trace: Any) -> None:
    look = {"color": trace.marker.color, "alpha": trace.opacity, "label": _key(trace)}
    x, y = np.array(trace.x, dtype=float), np.array(trace.y, dtype=float)
    axes.bar(x, y, 0.85 * (x[1] - x[0] if len(x) > 1 else 1), **look)
    axes.margins(x=0.02)


def _scatter(axes: Any, trace: Any) -> None:
    x, y, marker = np.array(trace.x, dtype=float), np.array(trace.y, dtype=float), trace.marker
    if trace.fill:
        axes.fill(x, y, color=trace.fillcolor, alpha=trace.opacity, linewidth=0)
    elif "lines" in trace.mode:
        look = {"color": trace.line.color, "linewidth": trace.line.width, "alpha": trace.opacity}
        axes.plot(x, y, ".-" if "markers" in trace.mode else "-", label=_key(trace), **look)
    elif marker.colorscale:
        points = axes.scatter(x, y, 10, marker.color, cmap=_colour_map(marker.colorscale))
        axes.figure.colorbar(points, aspect=30, pad=0.02, label=_plain(marker.colorbar.title.text))
    else:
        shape = _MARKERS.get(marker.symbol, "o")
        size = (0.9 if shape == "*" else 0.6) * (marker.size or 6)  # a star as small as a dot passes for one
        look = {"color": marker.color, "markersize": size, "markeredgecolor": marker.line.color}
        error = trace.error_x
        reach = None if error.array is None else np.nan_to_num([error.arrayminus, error.array]).clip(min=0)
        axes.errorbar(x, y, xerr=reach, fmt=shape, markeredgewidth=0.4, label=_key(trace), **look)


def _axis(axes: Any, side: str, given: Any, width: float) -> None:
    axis, letters = getattr(axes, f"{side}axis"), width * _LETTERS_AN_INCH
    axis.set_label_text("\n".join(wrapped(_plain(given.title.text), int(0.7 * letters))))
    axis.set_tick_params(length=2, width=0.6, pad=2)
    if given.type == "log":
        axes.set(**{f"{side}scale": "log"})
        axis.set_minor_formatter("")
    axis.set_major_formatter(ticker.PercentFormatter(1) if "%" in (given.tickformat or "") else "{x:g}")
    if given.tickvals is not None:
        labels = [
            "\n".join(wrapped(_plain(text), int(letters / 2.5), break_long_words=False)) for text in given.ticktext
        ]
        axis.set_ticks(given.tickvals, labels, rotation=90 if given.tickangle else 0)
    elif given.dtick:
        axis.set_major_locator(ticker.MultipleLocator(given.dtick))
    if given.zeroline:
        axes.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    if given.range:
        axes.set(**{f"{side}lim": given.range})
    if given.autorange == "reversed":
        axis.set_inverted(True)


def _colour_map(scale: Any) -> colors.Colormap:
    def parsed(colour: str) -> Any:
        return colour if colour.startswith("#") else [int(part) / 255 for part in re.findall(r"\d+", colour)]

    return colors.LinearSegmentedColormap.from_list("", [(place, parsed(colour)) for place, colour in scale])


def _plain(text: str | None) -> str:
    return _printable(plain_text(text or ""))


def _printable(text: str) -> str:
    """No SVG file can hold a control character."""
    return re.sub(r"[\x00-\x1f\x7f]", " ", text)
