"""Links as arcs over their sentence."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import accumulate

from kattn_core.figures.blocks import Drawing
from kattn_core.figures.style import FONT, RED, type_colour
from kattn_core.text.sentence import Sentence
from kattn_core.text.unicode import compose, is_blank

_SIZE = 16
_CONTEXT = 40  # characters kept on each side of the arcs, so that a long sentence stays legible
_LABELLED_WIDTH = 52
_LABEL_LETTER = 5.4  # pixels
_LEAST_SCALE = 0.7  # on a narrow screen it shrinks this far, and then scrolls
_LEVEL = 21  # pixels between arcs that pass over each other


@dataclass(frozen=True)
class Arc:
    """An arrow from the characters that look to those looked at."""

    query: tuple[int, int]
    key: tuple[int, int]
    label: str = ""
    colour: str = RED


def arcs_drawing(sentence: Sentence, arcs: Sequence[Arc]) -> Drawing:
    letters = _letters(sentence.text, [place for arc in arcs for place in (*arc.query, *arc.key)])
    labelled = [arc for arc in arcs if arc.label]
    widths = [max(_width(letter), _room(offset, labelled)) for offset, letter in letters]
    lefts = list(accumulate(widths, initial=20.0 if labelled else 8.0))

    def x_at(offset: int) -> float:
        return lefts[sum(start < offset for start, _ in letters)]

    def middle(start: int, end: int) -> float:
        return (x_at(start) + x_at(end)) / 2

    def feet(arc: Arc) -> tuple[float, float]:
        start, end = middle(*arc.query), middle(*arc.key)
        if start != end:
            return start + (3 if start < end else -3), end  # apart from an arrow that arrives there
        # A loop stands aside, so that the token's other arrows miss its label.
        return (start + 24, end + 12) if arc.label else (start + 7, end)

    placed = _levelled([(*feet(arc), arc) for arc in dict.fromkeys(arcs)])
    line = 40 + _LEVEL * max((level for *_, level in placed), default=0)
    shapes = [
        f'<rect x="{x_at(span.start):.1f}" y="{line - 17}" width="{x_at(span.end) - x_at(span.start):.1f}" height="23" '
        f'rx="4" fill="{type_colour(span.type)}" fill-opacity=".25"/><text x="{middle(span.start, span.end):.1f}" '
        f'y="{line + 18}" font-size="10" font-weight="bold">{escape(span.type)}</text>'
        for span in sentence.spans or ()
        if x_at(span.start) < x_at(span.end)
    ]
    shapes += [
        f'<text x="{left + width / 2:.1f}" y="{line}">{escape(letter)}</text>'
        for left, width, (_, letter) in zip(lefts, widths, letters, strict=False)
        if not is_blank(letter)
    ]
    for start, end in sorted({stretch for arc in arcs for stretch in (arc.query, arc.key)}):
        shapes.append(f'<path d="M{x_at(start) + 1:.1f} {line - 18}H{x_at(end) - 1:.1f}" stroke="#555"/>')
    shapes += [_arrow(*placement, foot=line - 20) for placement in placed]
    shapes += [_label(*placement, foot=line - 20) for placement in placed]
    width, height = round(lefts[-1] + 24), line + 24
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{escape(sentence.text)}" width="{width}" '
        f'height="{height}" viewBox="0 0 {width} {height}" '
        f'style="max-width:100%;min-width:{_LEAST_SCALE * width:.0f}px" '
        f'font-family="{FONT}" font-size="{_SIZE}" text-anchor="middle" fill="#111">'
        f"{''.join(shapes)}</svg>"
    )
    return Drawing(svg, height + 30, sentence.text)


def _letters(text: str, touched: Sequence[int]) -> list[tuple[int, str]]:
    """The letters to draw, each with its offset."""
    composed = compose(text)
    reach = range(min(touched, default=0) - _CONTEXT, max(touched, default=0) + _CONTEXT)
    letters = [(start, letter) for start, letter in zip(composed.starts, composed.text, strict=True) if start in reach]
    if letters[0][0] > 0:
        letters.insert(0, (-1, "…"))
    if letters[-1][0] < composed.starts[-1]:
        letters.append((len(text), "…"))
    return letters


def _room(offset: int, labelled: Sequence[Arc]) -> float:
    """A letter's part of the width that a token needs at the end of a labelled arc, so that the label fits on it."""
    rooms = [0.0]
    for arc in labelled:
        width = max(_LABELLED_WIDTH, _LABEL_LETTER * len(arc.label) + 12)
        rooms += [width / (end - start) for start, end in (arc.query, arc.key) if start <= offset < end]
    return max(rooms)


def _levelled(arcs: Sequence[tuple[float, float, Arc]]) -> list[tuple[float, float, Arc, int]]:
    """Each arc goes one level above the shorter ones that it, or its label, would run into."""
    placed: list[tuple[float, float, Arc, int]] = []
    reaches: list[tuple[float, float, int]] = []
    for start, end, arc in sorted(arcs, key=lambda ends: abs(ends[1] - ends[0])):
        centre, half = (start + end) / 2, max(abs(end - start) / 2 - 1, _LABEL_LETTER * len(arc.label) / 2)
        level = 1 + max(
            (level for left, right, level in reaches if left < centre + half and centre - half < right), default=0
        )
        reaches.append((centre - half, centre + half, level))
        placed.append((start, end, arc, level))
    return placed


def _arrow(start: float, end: float, arc: Arc, level: int, foot: int) -> str:
    top = foot - _LEVEL * level
    bend = min(10, abs(end - start) / 2) * (1 if start < end else -1)
    return (
        f'<path class="arc" d="M{start:.1f} {foot}V{top + 10}Q{start:.1f} {top} {start + bend:.1f} {top}'
        f'H{end - bend:.1f}Q{end:.1f} {top} {end:.1f} {top + 10}V{foot - 4}" fill="none" stroke="{arc.colour}" '
        f'stroke-width="1.5"/><path d="M{end - 3.5:.1f} {foot - 6}h7l-3.5 7z" fill="{arc.colour}"/>'
    )


def _label(start: float, end: float, arc: Arc, level: int, foot: int) -> str:
    return (
        f'<text x="{(start + end) / 2:.1f}" y="{foot - _LEVEL * level - 3}" font-size="11" stroke="#fff" '
        f'stroke-width="3" paint-order="stroke">{escape(arc.label)}</text>'
    )


def _width(letter: str) -> float:
    if is_blank(letter):
        return 0.35 * _SIZE
    if unicodedata.east_asian_width(letter) in "WFA":
        return 0.97 * _SIZE
    return (0.7 if letter.isupper() or letter in "mw%" else 0.56) * _SIZE
