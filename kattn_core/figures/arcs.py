"""An instance's edges as arcs over its sentence."""

import unicodedata
from html import escape
from itertools import accumulate

from kattn_core.figures.style import FONT, RED, type_colour
from kattn_core.studies.results import Example
from kattn_core.text.unicode import compose, is_blank

_SIZE = 16
_CONTEXT = 50  # characters kept on each side of the edges, so that a long sentence stays legible


def arcs_svg(example: Example) -> str:
    """An arrow runs from each query token to its key token."""
    touched = [place for query, key, _ in example.edges for place in (*query, *key)]
    composed, reach = compose(example.sentence.text), range(min(touched) - _CONTEXT, max(touched) + _CONTEXT)
    letters = [(start, letter) for start, letter in zip(composed.starts, composed.text, strict=True) if start in reach]
    letters = [(-1, "…")] * (letters[0][0] > 0) + letters
    letters += [(len(example.sentence.text), "…")] * (letters[-1][0] < composed.starts[-1])
    lefts = list(accumulate((_width(letter) for _, letter in letters), initial=8.0))

    def x_at(offset: int) -> float:
        return lefts[sum(start < offset for start, _ in letters)]

    def middle(stretch: tuple[int, int]) -> float:
        return (x_at(stretch[0]) + x_at(stretch[1])) / 2

    pairs = list(dict.fromkeys((middle(query), middle(key)) for query, key, _ in example.edges))
    rises = [min(52, 24 + abs(end - start) / 6) * (1 if end <= start else 0.75) for start, end in pairs]
    line = round(max(rises) * 0.75) + 24
    shapes = [
        f'<rect x="{x_at(span.start):.1f}" y="{line - 17}" width="{x_at(span.end) - x_at(span.start):.1f}" height="23" '
        f'rx="4" fill="{type_colour(span.type)}" fill-opacity=".25"/><text x="{middle((span.start, span.end)):.1f}" '
        f'y="{line + 18}" font-size="10" font-weight="bold">{escape(span.type)}</text>'
        for span in example.sentence.spans or ()
        if x_at(span.start) < x_at(span.end)
    ]
    shapes += [
        f'<text x="{left + _width(letter) / 2:.1f}" y="{line}">{escape(letter)}</text>'
        for left, (_, letter) in zip(lefts, letters, strict=False)
        if not is_blank(letter)
    ]
    for stretch in sorted({stretch for query, key, _ in example.edges for stretch in (query, key)}):
        shapes.append(f'<path d="M{x_at(stretch[0]) + 1:.1f} {line - 18}H{x_at(stretch[1]) - 1:.1f}" stroke="{RED}"/>')
    for (start, end), rise in zip(pairs, rises, strict=True):
        start, end, top = (start + 6, end, line - 20) if start == end else (start, end, line - 20)
        shapes.append(
            f'<path class="arc" d="M{start:.1f} {top}C{start:.1f} {top - rise:.1f} {end:.1f} {top - rise:.1f} '
            f'{end:.1f} {top - 4}" fill="none" stroke="{RED}" stroke-width="1.5"/>'
            f'<path d="M{end - 3.5:.1f} {top - 6}h7l-3.5 7z" fill="{RED}"/>'
        )
    width, height = round(lefts[-1] + 8), line + 24
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{escape(example.sentence.text)}" '
        f'width="{width}" height="{height}" viewBox="0 0 {width} {height}" style="max-width:100%;height:auto" '
        f'font-family="{FONT}" font-size="{_SIZE}" text-anchor="middle" fill="#111">{"".join(shapes)}</svg>'
    )


def _width(letter: str) -> float:
    if is_blank(letter):
        return 0.35 * _SIZE
    return _SIZE * (
        0.97 if unicodedata.east_asian_width(letter) in "WFA" else 0.7 if letter.isupper() or letter in "mw%" else 0.56
    )
