"""Links as arcs over their sentence, which wraps to the width that there is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby

from kattn_core.base.messages import say
from kattn_core.figures.drawing import INK, LARGE, Drawing, Lettering, Outline, Shape, box, flow, text_width
from kattn_core.figures.style import RED, type_colour
from kattn_core.text.sentence import Sentence
from kattn_core.text.unicode import compose, is_blank

_CONTEXT = 40  # characters kept on each side of an arc's end, so that a long sentence stays legible
_LABELLED_WIDTH = 52
_LONGEST_PIECE = 20  # letters
_LEVEL = 21  # between arcs that pass over each other
_MARGIN = 12


@dataclass(frozen=True)
class Arc:
    """An arrow from the characters that look to those looked at."""

    query: tuple[int, int]
    key: tuple[int, int]
    label: str = ""
    colour: str = RED


@dataclass(frozen=True)
class _Letters:
    """Letters that stay together, and where they would stand if the sentence were one line."""

    offset: int
    text: str
    left: float
    right: float


def arcs_drawing(sentence: Sentence, arcs: Sequence[Arc], meanings: Mapping[str, str] | None = None) -> Drawing:
    """`meanings` says what each colour stands for."""
    used = {arc.colour for arc in arcs}
    meanings = meanings or dict.fromkeys(used, say("From the token that looks to the one looked at"))
    legend = [(meaning, colour, 1.0) for colour, meaning in meanings.items() if colour in used]
    return Drawing("arcs", sentence.text, partial(_lay_out, sentence, list(dict.fromkeys(arcs))), legend)


def _lay_out(sentence: Sentence, arcs: Sequence[Arc], width: float) -> list[Shape]:
    pieces = _pieces(sentence, arcs)
    shapes: list[Shape] = []
    top = 0
    for row in _rows(pieces, width - 3 * _MARGIN):
        placed = _levelled([(*_feet(arc, pieces), arc) for arc in arcs], row)
        line = top + 38 + _LEVEL * max((level for *_, level in placed), default=-1)
        shift = _MARGIN - row[0].left
        shapes += _text(sentence, arcs, row, shift, line)
        arrows = [shape for arc in placed for shape in _arrow(*arc, row, shift, foot=line - 20)]
        shapes += sorted(arrows, key=lambda shape: isinstance(shape, Lettering))  # labels lie over all lines
        top = line + 22
    return shapes


def _pieces(sentence: Sentence, arcs: Sequence[Arc]) -> list[_Letters]:
    """The text, cut at spaces and at the edges of arcs' ends and of names."""
    composed = compose(sentence.text)
    touched = {place for arc in arcs for place in (*arc.query, *arc.key)} or {0}
    edges = touched | {place for span in sentence.spans or () for place in (span.start, span.end)}
    runs: list[tuple[int, str]] = []
    for offset, letter in zip(composed.starts, composed.text, strict=True):
        last = runs[-1][1] if runs else " "
        if is_blank(letter):
            runs.append((offset, " "))
        elif offset in edges or last == " " or len(last) >= _LONGEST_PIECE:
            runs.append((offset, letter))
        else:
            runs[-1] = runs[-1][0], last + letter
    kept: list[tuple[int, str]] = []
    for is_near, group in groupby(runs, key=lambda run: any(abs(run[0] - place) <= _CONTEXT for place in touched)):
        stretch = list(group)
        kept += stretch if is_near else [(stretch[0][0], " … ")]
    widths = [max(text_width(text, LARGE), _room(offset, len(text), arcs)) for offset, text in kept]
    rights = accumulate(widths)
    return [_Letters(*run, right - width, right) for run, width, right in zip(kept, widths, rights, strict=True)]


def _room(offset: int, letters: int, arcs: Sequence[Arc]) -> float:
    """A piece's part of the width that a token needs at the end of a labelled arc, so that the label fits on it."""
    rooms = [0.0]
    for arc in (arc for arc in arcs if arc.label):
        width = max(_LABELLED_WIDTH, text_width(arc.label) + 8)
        rooms += [width * letters / (end - start) for start, end in (arc.query, arc.key) if start <= offset < end]
    return max(rooms)


def _rows(pieces: Sequence[_Letters], width: float) -> Iterator[list[_Letters]]:
    """A word stays whole, unless it is wider than a row."""
    words: list[list[_Letters]] = []
    for piece in pieces:
        if words and not words[-1][-1].text.endswith(" ") and piece.right - words[-1][0].left <= width:
            words[-1].append(piece)
        else:
            words.append([piece])
    places = flow([word[-1].right - word[0].left for word in words], width)
    for _, row in groupby(zip(places, words, strict=True), key=lambda placed: placed[0][0]):
        yield [piece for _, word in row for piece in word]


def _between(pieces: Sequence[_Letters], start: int, end: int) -> tuple[float, float]:
    """The left and the right of these characters, as far as they lie among the pieces."""
    left, right = (
        next((piece.left for piece in pieces if piece.offset >= place), pieces[-1].right) for place in (start, end)
    )
    return left, right


def _feet(arc: Arc, pieces: Sequence[_Letters]) -> tuple[float, float]:
    start, end = (sum(_between(pieces, *stretch)) / 2 for stretch in (arc.query, arc.key))
    if start != end:
        return start + (3 if start < end else -3), end  # apart from an arrow that arrives there
    # A loop stands aside, so that the token's other arrows miss its label.
    return (start + 24, end + 12) if arc.label else (start + 6, end)


def _within(x: float, row: Sequence[_Letters]) -> float:
    return min(max(x, row[0].left - _MARGIN + 2), row[-1].right + _MARGIN)


def _stands_in(foot: float, row: Sequence[_Letters]) -> bool:
    return row[0].left <= foot <= row[-1].right


def _levelled(arcs: Sequence[tuple[float, float, Arc]], row: Sequence[_Letters]) -> list[tuple[float, float, Arc, int]]:
    """The arcs that pass over a row. Each goes one level above the shorter ones that it, or its label, would touch."""
    placed: list[tuple[float, float, Arc, int]] = []
    reaches: list[tuple[float, float, int]] = []
    for start, end, arc in sorted(arcs, key=lambda ends: abs(ends[1] - ends[0])):
        if max(start, end) < row[0].left or min(start, end) > row[-1].right:
            continue
        left, right = sorted((_within(start, row), _within(end, row)))
        centre, half = (left + right) / 2, max((right - left) / 2 - 1, text_width(arc.label) / 2)
        level = 1 + max(
            (level for low, high, level in reaches if low < centre + half and centre - half < high), default=0
        )
        reaches.append((centre - half, centre + half, level))
        placed.append((start, end, arc, level))
    return placed


def _text(sentence: Sentence, arcs: Sequence[Arc], row: Sequence[_Letters], shift: float, line: int) -> Iterator[Shape]:
    for span in sentence.spans or ():
        left, right = _between(row, span.start, span.end)
        if left < right:
            yield box(shift + left, line - 16, right - left, 22, type_colour(span.type), 0.25)
            yield Lettering(max(shift + (left + right) / 2, text_width(span.type) / 2), line + 18, span.type)
    for stretch in sorted({stretch for arc in arcs for stretch in (arc.query, arc.key)}):
        left, right = _between(row, *stretch)
        if left < right:
            yield Outline([(shift + left + 1, line - 18), (shift + right - 1, line - 18)], INK, 0.6, 1)
    for piece in (piece for piece in row if piece.text.strip()):
        yield Lettering(shift + (piece.left + piece.right) / 2, line, piece.text.strip(), LARGE)


def _arrow(
    start: float, end: float, arc: Arc, level: int, row: Sequence[_Letters], shift: float, foot: int
) -> Iterator[Shape]:
    """The part of an arc that lies over this row. It runs off the edge towards a foot in another."""
    leaves, arrives = _stands_in(start, row), _stands_in(end, row)
    start, end, top = shift + _within(start, row), shift + _within(end, row), foot - _LEVEL * level
    bend = min(6, abs(end - start) / 2) * (1 if start < end else -1)
    rise = [(start, foot), (start, top + 6), (start + bend, top)] if leaves else [(start, top)]
    fall = [(end - bend, top), (end, top + 6), (end, foot - 4)] if arrives else [(end, top)]
    yield Outline(rise + fall, arc.colour, width=1.5)
    if arrives:
        yield Outline([(end - 3.5, foot - 6), (end + 3.5, foot - 6), (end, foot + 1)], arc.colour)
    if arc.label:
        yield Lettering(max(start + end, text_width(arc.label) + 4) / 2, top - 3, arc.label, halo=True)
