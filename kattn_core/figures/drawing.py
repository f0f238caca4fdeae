"""Pictures of text, as plain shapes that are laid out for a given width. Pages and saved files draw the same shapes."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Literal

INK = "currentColor"
SMALL, LARGE = 11, 15  # sizes of type. All lengths are a page's pixels.
_WIDE, _NARROW = 760, 340
# Of a drawing's two layouts, the one that suits its place shows.
DRAWING_STYLE = (
    ".kattn-drawing{container-type:inline-size;margin-bottom:1rem}.kattn-drawing svg{max-width:100%;height:auto}"
    ".kattn-drawing .narrow{display:none}"
    "@container (max-width:620px){.kattn-drawing .wide{display:none}.kattn-drawing .narrow{display:block}}"
)
_MARKDOWN_SIGNS = str.maketrans({sign: f"&#{ord(sign)};" for sign in ":$\r\n"})  # a page takes SVG only as Markdown


@dataclass(frozen=True)
class Lettering:
    """`y` is its baseline. A `halo` keeps it legible over lines."""

    x: float
    y: float
    text: str
    size: float = SMALL
    align: Literal["left", "center", "right"] = "center"
    halo: bool = False


@dataclass(frozen=True)
class Outline:
    """A line of this `width` through the points, or with no width the area inside them."""

    points: Sequence[tuple[float, float]]
    colour: str = INK
    opacity: float = 1
    width: float = 0


Shape = Lettering | Outline


@dataclass(frozen=True)
class Drawing:
    """`lay_out` takes the width. A saved copy adds the `legend`, whose keys are a name, a colour and an opacity.

    `meta` is its caption and origin, as in a Plotly figure's layout.
    """

    name: str
    title: str
    lay_out: Callable[[float], Sequence[Shape]]
    legend: Sequence[tuple[str, str, float]] = ()
    meta: Mapping[str, str] = field(default_factory=dict)

    def with_legend(self, width: float) -> list[Shape]:
        shapes = list(self.lay_out(width))
        top = extent(shapes)[1] + 4
        places = flow([text_width(name) + 32 for name, *_ in self.legend], width)
        for (name, colour, opacity), (row, left) in zip(self.legend, places, strict=True):
            y = top + 16 * row
            shapes += [box(left + 4, y + 2, 16, 8, colour, opacity), Lettering(left + 24, y + 10, name, align="left")]
        return shapes

    def html(self) -> str:
        wide = self.lay_out(_WIDE)
        layouts = {"": wide} if extent(wide)[0] <= _NARROW else {"wide": wide, "narrow": self.lay_out(_NARROW)}
        drawn = (_svg(shapes, kind, self.title) for kind, shapes in layouts.items())
        return f'<div class="kattn-drawing">{"".join(drawn)}</div>'

    def _repr_html_(self) -> str:
        return f"<style>{DRAWING_STYLE}</style>{self.html()}"


def box(left: float, top: float, width: float, height: float, colour: str, opacity: float) -> Outline:
    """In `INK` it is only a frame."""
    right, bottom = left + width, top + height
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    return Outline(corners, width=1.2) if colour == INK else Outline(corners, colour, opacity)


def flow(widths: Sequence[float], room: float) -> Iterator[tuple[int, float]]:
    """The row and the left edge of each item, when they wrap as words do."""
    row, left = 0, 0.0
    for width in widths:
        if left and left + width > room:
            row, left = row + 1, 0
        yield row, left
        left += width


def text_width(text: str, size: float = SMALL) -> float:
    """An estimate that suits any font."""

    def ems(letter: str) -> float:
        if unicodedata.east_asian_width(letter) in "WF" or letter in "mwMW%…@":
            return 0.97
        if letter in " .,:;'!|()[]-fijlrtI":
            return 0.36
        return 0.64 if letter.islower() or letter.isdigit() else 0.76

    return size * sum(map(ems, text))


def extent(shapes: Sequence[Shape]) -> tuple[float, float]:
    """The width and the height that hold the shapes."""
    corners = [(0.0, 0.0)]
    for shape in shapes:
        if isinstance(shape, Outline):
            corners += shape.points
        else:
            beyond = {"left": 1, "center": 0.5, "right": 0}[shape.align] * text_width(shape.text, shape.size)
            corners.append((shape.x + beyond, shape.y + 0.25 * shape.size))
    return max(x for x, _ in corners) + 1, max(y for _, y in corners) + 2


def _svg(shapes: Sequence[Shape], kind: str, title: str) -> str:
    width, height = map(round, extent(shapes))
    return (
        f'<svg class="{kind}" role="img" aria-label="{_escaped(title)}" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" fill="{INK}" stroke-linejoin="round">{"".join(map(_element, shapes))}</svg>'
    )


def _element(shape: Shape) -> str:
    if isinstance(shape, Lettering):
        anchor = {"left": "start", "center": "middle", "right": "end"}[shape.align]
        halo = ' stroke="Canvas" stroke-width="3" paint-order="stroke"' if shape.halo else ""
        place = f'x="{shape.x:.1f}" y="{shape.y:.1f}" text-anchor="{anchor}"'
        return f'<text {place} font-size="{shape.size}"{halo}>{_escaped(shape.text)}</text>'
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in shape.points)
    look = f'fill="{shape.colour}"'
    if shape.width:
        look = f'fill="none" stroke="{shape.colour}" stroke-width="{shape.width}"'
    return f'<polyline points="{points}" {look} opacity="{shape.opacity:.2f}"/>'


def _escaped(text: str) -> str:
    return escape(text).translate(_MARKDOWN_SIGNS)
