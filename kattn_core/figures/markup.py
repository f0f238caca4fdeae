"""Sentences, tokens and blocks as HTML that takes its text colour from the page, for a page, a notebook or a report."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from html import escape
from itertools import chain, dropwhile, islice, takewhile
from typing import Any

from kattn_core.base.messages import language, say, worded
from kattn_core.base.result import Origin
from kattn_core.figures.blocks import Block, Chart, Columns, Folded, Html, NamedHeads, Notes, Rows, Table, Text
from kattn_core.figures.drawing import DRAWING_STYLE, INK, LARGE, Drawing, Lettering, Shape, box, flow, text_width
from kattn_core.figures.style import BLUE, FONT, GREY, RED, captioned, line_up, type_colour, type_label, wrapped
from kattn_core.text.bio import parse_label
from kattn_core.text.sentence import Span

STYLE = (
    f"<style>{DRAWING_STYLE}"
    + """
.kattn-text{font-size:1.15rem;line-height:2;white-space:pre-wrap;word-break:keep-all;overflow-wrap:anywhere;
max-height:15rem;overflow:auto}
.kattn-text.small{font-size:.95rem;line-height:1.9}
.kattn-text mark{color:inherit;padding:.1em .2em;border-radius:.25em;border-bottom:3px solid}
.kattn-text mark::after{content:attr(data-type);font-size:.62em;font-weight:700;margin-left:.3em;opacity:.8}
.kattn-text mark.chosen{outline:2px solid currentColor}
.kattn-text[data-line]::before{content:attr(data-line);font-size:.8rem;opacity:.7;display:inline-block;min-width:4.5em;
margin-right:.6em}
.kattn-tokens{display:flex;flex-wrap:wrap;gap:3px;max-height:15rem;overflow:auto}
.kattn-tokens div{text-align:center;padding:2px 5px;border-radius:5px;background:#8881;line-height:1.3;white-space:pre}
.kattn-tokens small{display:block;font-size:.7rem;opacity:.85}
.kattn-tokens .outlined{outline:2px solid currentColor;outline-offset:-2px}
.kattn-tokens.words{font-size:1.1rem}
.kattn-paragraphs .words{font-size:1rem;margin-bottom:8px;max-height:none}
.kattn-paragraphs .words div{white-space:pre-wrap;word-break:keep-all;overflow-wrap:anywhere;text-align:left}
.kattn-paragraphs .outlined{outline:0;font-weight:600;min-width:11.5em}
.kattn-table{max-height:34rem;overflow:auto}
.kattn-table table{border-collapse:collapse;width:100%;font-size:.9rem;font-variant-numeric:tabular-nums}
.kattn-table th,.kattn-table td{text-align:left;padding:.3em .6em;border-bottom:1px solid #8884;white-space:pre-wrap;
word-break:keep-all;overflow-wrap:normal}
.kattn-table td.short{white-space:pre}
.kattn-table tr.chosen{background:#0072B226}
.kattn-metrics{display:flex;flex-wrap:wrap;gap:.6rem 2.4rem}
.kattn-metrics b{display:block;font-size:1.9rem;font-weight:500;line-height:1.3}
.kattn-metrics small{display:block;opacity:.75}
.kattn-note{font-size:.875rem;opacity:.8;margin:0 0 .3em}
.kattn-heading{font-size:.875rem;font-weight:600;margin:.3em 0 0}
.kattn-line{margin:0 0 .5em}
.kattn-lead{font-size:1.1rem;margin:0 0 .3em;padding:.5em .8em;border-left:4px solid #0072B2;background:#0072B214}
.kattn-note,.kattn-line,.kattn-lead{word-break:keep-all;white-space:pre-wrap;overflow-wrap:anywhere}
</style>"""
)
_MOST_CHIPS = 600
_SURE = 0.95
_LONGEST_ANSWER = 22
_DEEPEST_SHADE = 2 / 3
_FAINT_SHARE = 50  # in units of the last digit; shares that are all smaller are drawn faint


@dataclass(frozen=True)
class Chip:
    """A token over its tag. A dagger marks a `fused` one."""

    label: str
    tag: str | None
    confidence: float | None
    fused: bool = False
    outlined: bool = False

    @property
    def doubt(self) -> str:
        """The confidence in its tag, unless the model is sure."""
        return "" if self.confidence is None or self.confidence >= _SURE else f"{self.confidence:.0%}"


@dataclass(frozen=True)
class _Tile:
    """A box in a strip, with lines of small print `below` its text."""

    text: str
    below: Sequence[str] = ()
    colour: str = GREY
    opacity: float = 0
    outlined: bool = False
    hint: str = ""
    fills_row: bool = False  # in a saved figure


def marked(text: str, spans: Sequence[Span], chosen: Collection[int] = (), small: bool = False, line: str = "") -> Html:
    """The text exactly as given. Type names and the `line`'s name are drawn by CSS, so a copy is the sentence."""
    parts, plain, place = [], [], 0
    for index, span in enumerate(spans):
        colour, name = type_colour(span.type), text[span.start : span.end]
        parts.append(
            f'{escape(text[place : span.start])}<mark class="{"chosen" if index in chosen else ""}" '
            f'data-type="{escape(span.type)}" title="{escape(type_label(span.type))}" '
            f'style="background:{colour}33;border-color:{colour}">{escape(name)}</mark>'
        )
        plain.append(f"{text[place : span.start]}<{name}:{span.type}>")
        place = span.end
    attributes = f'class="kattn-text{" small" if small else ""}"' + (f' data-line="{escape(line)}"' if line else "")
    written = "".join(plain) + text[place:]
    html = f"<div {attributes}>{''.join(parts)}{escape(text[place:])}</div>"
    return Html(html, f"{line}: {written}" if line else written)


def with_heading(heading: str, block: Html) -> Html:
    """As one block, so that it is clear which of several the heading belongs to."""
    drawing = block.drawing and replace(block.drawing, title=f"{heading}: {block.drawing.title}")
    return Html(f'<p class="kattn-heading">{escape(heading)}</p>{block.html}', f"{heading}\n{block.plain}", drawing)


def token_strip(chips: Sequence[Chip]) -> Html:
    tiles = []
    for chip in chips[:_MOST_CHIPS]:
        kind, label = parse_label(chip.tag)[1], f"{chip.label}†" if chip.fused else chip.label
        tiles.append(
            _Tile(label, [chip.tag or "–", chip.doubt], type_colour(kind or ""), 0.2 if kind else 0, chip.outlined)
        )
    if len(chips) > _MOST_CHIPS:
        tiles.append(_Tile(f"… +{len(chips) - _MOST_CHIPS:,}"))
    plain = "  ".join(f"{chip.label}/{chip.tag} {chip.doubt}".rstrip() for chip in chips if chip.tag)
    return Html(_strip(tiles), plain)


def shaded_words(words: Sequence[tuple[str, float | None, bool]], largest: float, digits: int = 2) -> Html:
    """Each word with its signed share, orange for and blue against, and outlined if it is what was asked about."""
    tiles = [_shaded(*word, largest, digits) for word in words]
    legend = _shades() + ([(say("Asked about"), INK, 0)] if any(tile.outlined for tile in tiles) else [])
    drawing = Drawing("words", say("Share of the margin, by word"), partial(_tile_shapes, tiles), legend)
    return Html(_strip(tiles, "words"), _with_shares(tiles), drawing)


def shaded_paragraphs(paragraphs: Sequence[Sequence[tuple[str, float]]], largest: float) -> Html:
    """Each paragraph is its name with its share, and then its sentences with theirs."""
    strips = [[_shaded(*part, place == 0, largest) for place, part in enumerate(parts)] for parts in paragraphs]
    tiles = [replace(tile, fills_row=tile.outlined) for tile in chain(*strips)]
    drawing = Drawing("sentences", say("Share of the margin, by sentence"), partial(_tile_shapes, tiles), _shades())
    html = "".join(_strip(strip, "words") for strip in strips)
    return Html(f'<div class="kattn-paragraphs">{html}</div>', "\n".join(map(_with_shares, strips)), drawing)


def _shaded(text: str, share: float | None, outlined: bool, largest: float, digits: int = 2) -> _Tile:
    figure = say("not measured") if share is None else f"{share:+z.{digits}f}"
    shade = _DEEPEST_SHADE * (share or 0) / max(largest, _FAINT_SHARE / 10**digits)
    return _Tile(text, [figure], RED if shade > 0 else BLUE, abs(shade), outlined)


def _shades() -> list[tuple[str, str, float]]:
    return [(say("For the answer"), RED, _DEEPEST_SHADE), (say("Against it"), BLUE, _DEEPEST_SHADE)]


def _with_shares(tiles: Sequence[_Tile]) -> str:
    return "  ".join(f"{tile.text} ({tile.below[0]})" for tile in tiles)


def layer_strip(layers: Sequence[tuple[str, float]], settles: int) -> Html:
    """Each layer's answer and margin. From the layer where it `settles`, the answer is the final one."""
    tiles = []
    for layer, (answer, margin) in enumerate(layers):
        shade, hint = 0.3 if layer >= settles else 0, f"{answer} ({margin:+.1f})"
        tiles.append(_Tile(_shortened(answer), [str(layer)], GREY, shade, layer == settles, hint))
    legend = [(say("Layers with the final answer"), GREY, 0.3), (say("Where it settles"), INK, 0)]
    drawing = Drawing("layers", say("When does it know?"), partial(_tile_shapes, tiles), legend)
    return Html(_strip(tiles), "  ".join(f"{layer}: {tile.text}" for layer, tile in enumerate(tiles)), drawing)


def _strip(tiles: Sequence[_Tile], kind: str = "") -> str:
    drawn = []
    for tile in tiles:
        shade = f"background:{tile.colour}{round(255 * tile.opacity):02x}" if tile.opacity else ""
        attributes = f'class="{"outlined" if tile.outlined else ""}" style="{shade}" title="{escape(tile.hint)}"'
        below = "".join(f"<small>{escape(line)}</small>" for line in tile.below)
        drawn.append(f"<div {attributes}>{escape(tile.text)}{below}</div>")
    return f'<div class="kattn-tokens {kind}">{"".join(drawn)}</div>'


def _tile_shapes(tiles: Sequence[_Tile], room: float) -> list[Shape]:
    """A text that is wider than the `room` goes on in another box."""
    boxes = []
    for tile in tiles:
        *first, last = wrapped(tile.text, int(room / (0.7 * LARGE))) or [""]
        boxes += [*(replace(tile, text=line, below=["…"]) for line in first), replace(tile, text=last)]
    widths = [
        room - 4 if tile.fills_row else max(text_width(tile.text, LARGE), text_width(tile.below[0])) + 10
        for tile in boxes
    ]
    shapes: list[Shape] = []
    for tile, width, (row, left) in zip(boxes, widths, flow(widths, room - 4), strict=True):
        place, middle = (left + 3, 3 + 38 * row, width - 3, 35), left + 1.5 + width / 2
        shapes.append(box(*place, tile.colour, tile.opacity))
        shapes += [Lettering(middle, 20 + 38 * row, tile.text, LARGE), Lettering(middle, 33 + 38 * row, tile.below[0])]
        if tile.outlined:
            shapes.append(box(*place, INK, 0))
    return shapes


def _shortened(answer: str) -> str:
    written = " ".join(answer.split()) or repr(answer)
    return written if len(written) <= _LONGEST_ANSWER else f"{written[: _LONGEST_ANSWER - 1]}…"


def table(rows: Rows, chosen: Collection[int] = ()) -> str:
    """A row with fewer values than the widest lets its last one fill the rest."""
    columns = max((list(row) for row in rows), key=len, default=[])
    lines = ["<tr>" + "".join(f"<th>{escape(name)}</th>" for name in columns) + "</tr>"]
    for index, row in enumerate(rows):
        widths = [1] * (len(row) - 1) + [len(columns) - len(row) + 1]
        cells = (
            f'<td colspan="{width}" class="{"short" if len(text) < 30 else ""}">{escape(text)}</td>'
            for width, text in zip(widths, map(str, row.values()), strict=True)
        )
        lines.append(f'<tr class="{"chosen" if index in chosen else ""}">{"".join(cells)}</tr>')
    return f'<div class="kattn-table"><table>{"".join(lines)}</table></div>'


def metrics(items: Sequence[tuple[str, str, str]]) -> Html:
    """A few large figures, each as a label, a value and a line below it."""
    drawn = (
        f"<div>{escape(label)}<b>{escape(value)}</b><small>{escape(below)}</small></div>"
        for label, value, below in items
    )
    plain = "\n".join(f"{label}: {value} {below}" for label, value, below in items)
    return Html(f'<div class="kattn-metrics">{"".join(drawn)}</div>', plain)


def paragraphs(lines: Iterable[str], kind: str = "note") -> str:
    return "".join(f'<p class="kattn-{kind}">{escape(line)}</p>' for line in lines)


def flattened(blocks: Iterable[Block]) -> Iterator[Block]:
    """For where there are no columns and nothing can be folded."""
    for block in blocks:
        if isinstance(block, Columns):
            yield from flattened(inner for column in block.columns for inner in column)
        elif isinstance(block, Folded):
            yield from (Text(block.title, "heading"), *flattened(block.blocks))
        else:
            yield block


def in_line(columns: Sequence[Sequence[Block]]) -> list[list[Block]]:
    """The columns, with the charts that head them drawn level."""
    lined = [list(column) for column in columns]
    figures = []
    for column in lined:
        if column and isinstance(column[0], Chart):
            column[0] = replace(column[0], draw=(draw := cache(column[0].draw)))
            figures.append(draw())
    line_up(figures)
    return lined


def html_of(block: Block) -> str:
    """Any block but a chart, a download or a group."""
    match block:
        case Text(text, "heading"):
            return f"<h2>{escape(worded(text))}</h2>"
        case Text(text, kind):
            return paragraphs([worded(text)], kind)
        case Notes(notes):
            return paragraphs(map(worded, dict.fromkeys(notes)))
        case NamedHeads():
            return paragraphs(block.lines())
        case Html(html):
            return html
        case Drawing():
            return block.html()
        case Table(_, rows, chosen, about) if rows:
            return paragraphs([worded(about)] if about else []) + table(rows, chosen)
    return ""


def _picture_in(block: Block) -> Chart | Drawing | None:
    if isinstance(block, Html):
        return block.drawing
    return block if isinstance(block, Chart | Drawing) else None


def with_notes(blocks: Iterable[Block], outer: Sequence[str] = ()) -> Iterator[tuple[Block, list[str]]]:
    """Each block with the notes under it, or under the pictures that it opens, and the `outer` ones of its group."""
    blocks = list(blocks)
    for index, block in enumerate(blocks, 1):
        following = dropwhile(_picture_in, islice(blocks, index, None)) if _picture_in(block) else blocks[index:]
        yield block, [*chain(*takewhile(bool, map(_small_print, following))), *outer]


def _small_print(block: Block) -> Sequence[str]:
    match block:
        case Text(text, "note"):
            return [text]
        case Notes(notes):
            return notes
    return ()


def figures_of(blocks: Iterable[Block], origin: Origin) -> dict[str, Any]:
    """Every picture with its caption, by name. The second of one name is name-2."""
    seen, figures = Counter[str](), {}
    for picture, notes in _pictures(blocks):
        seen[picture.name] += 1
        name = picture.name if seen[picture.name] == 1 else f"{picture.name}-{seen[picture.name]}"
        figures[name] = captioned(picture.draw() if isinstance(picture, Chart) else picture, origin, notes)
    return figures


def _pictures(blocks: Iterable[Block], outer: Sequence[str] = ()) -> Iterator[tuple[Chart | Drawing, list[str]]]:
    for block, notes in with_notes(blocks, outer):
        if picture := _picture_in(block):
            yield picture, notes
        elif isinstance(block, Columns):
            for column in block.columns:
                yield from _pictures(column, notes)
        elif isinstance(block, Folded):
            yield from _pictures(block.blocks)


def report_page(title: str, blocks: Iterable[Block], origin: Origin) -> str:
    """One HTML file that needs nothing else."""
    from plotly.offline import get_plotlyjs

    blocks = list(blocks)
    has_charts = any(isinstance(block, Chart) for block in flattened(blocks))

    def drawn(block: Block) -> str:
        if isinstance(block, Chart):
            saving = {"toImageButtonOptions": {"format": "svg"}}
            return str(captioned(block.draw(), origin).to_html(full_html=False, include_plotlyjs=False, config=saving))
        if isinstance(block, Columns):
            columns = (f"<div>{''.join(map(drawn, column))}</div>" for column in in_line(block.columns))
            return f'<div class="columns">{"".join(columns)}</div>'
        return "".join(map(drawn, flattened([block]))) if isinstance(block, Folded) else html_of(block)

    return (
        f'<!doctype html><html lang="{language.get()}"><head><meta charset="utf-8"><title>kattn</title>{STYLE}'
        f"<style>body{{font-family:{FONT};max-width:1100px;margin:2em auto;padding:0 1em}}"
        ".columns{display:grid;grid-auto-flow:column;grid-auto-columns:minmax(0,1fr);gap:1em}"
        ".columns:has(.kattn-drawing){grid-template-columns:350px}</style>"
        f"{f'<script>{get_plotlyjs()}</script>' if has_charts else ''}</head><body><h1>{escape(title)}</h1>"
        f"{''.join(map(drawn, blocks))}</body></html>"
    )
