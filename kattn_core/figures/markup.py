"""Sentences, tokens and tables as HTML that takes its text colour from the page."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from html import escape

from kattn_core.arrays import Json
from kattn_core.figures.style import type_colour
from kattn_core.text.bio import parse_label
from kattn_core.text.sentence import Span
from kattn_core.wording import name_of

STYLE = """<style>
.kattn-text{font-size:1.15rem;line-height:2.2;white-space:pre-wrap;overflow-wrap:anywhere}
.kattn-text.small{font-size:.95rem;line-height:1.9}
.kattn-text mark{color:inherit;padding:.1em .2em;border-radius:.25em;border-bottom:3px solid}
.kattn-text mark::after{content:attr(data-type);font-size:.62em;font-weight:700;margin-left:.3em;opacity:.8}
.kattn-text mark.chosen{outline:2px solid currentColor}
.kattn-tokens{display:flex;flex-wrap:wrap;gap:4px;max-height:15rem;overflow:auto}
.kattn-tokens div{text-align:center;padding:2px 6px;border-radius:5px;background:#8881;line-height:1.35;white-space:pre}
.kattn-tokens sup{line-height:0}
.kattn-tokens small{display:block;font-size:.7rem;opacity:.85}
.kattn-tokens .changed{outline:2px solid currentColor;outline-offset:-2px}
.kattn-table{max-height:34rem;overflow:auto}
.kattn-table table{border-collapse:collapse;width:100%;font-size:.9rem;font-variant-numeric:tabular-nums}
.kattn-table th,.kattn-table td{text-align:left;padding:.3em .6em;border-bottom:1px solid #8884;white-space:pre-wrap}
.kattn-table tr.chosen{background:#0072B226}
.kattn-note{font-size:.875rem;opacity:.8;margin:0 0 .3em}
.kattn-line{margin:0 0 .5em}
.kattn-note,.kattn-line{word-break:keep-all;white-space:pre-wrap;overflow-wrap:anywhere}
</style>"""


def marked_text(text: str, spans: Sequence[Span], chosen: Collection[int] = (), small: bool = False) -> str:
    """The text exactly as given; type names are drawn by CSS, so copying it gives the sentence back."""
    parts, place = [], 0
    for index, span in enumerate(spans):
        colour = type_colour(span.type)
        parts.append(
            f'{escape(text[place : span.start])}<mark class="{"chosen" * (index in chosen)}" '
            f'data-type="{escape(span.type)}" title="{escape(name_of("type", span.type))}" '
            f'style="background:{colour}33;border-color:{colour}">{escape(text[span.start : span.end])}</mark>'
        )
        place = span.end
    return f'<div class="kattn-text{" small" * small}">{"".join(parts)}{escape(text[place:])}</div>'


def spans_of(entities: Iterable[Json]) -> list[Span]:
    return [Span(entity["start"], entity["end"], entity["type"]) for entity in entities]


def token_strip(tokens: Iterable[Json]) -> str:
    """Each token's `label` over its `tag` and `confidence`. A dagger marks a `fused` one."""
    chips = []
    for token in tokens:
        kind = parse_label(token["tag"])[1]
        style = f"background:{type_colour(kind)}33" if kind else ""
        sureness = "&nbsp;" if token["confidence"] is None else f"{token['confidence']:.0%}"
        chips.append(
            f'<div class="{"changed" * token.get("changed", False)}" style="{style}">{escape(token["label"])}'
            f"{'<sup>†</sup>' * token.get('fused', False)}<small>{escape(token['tag'] or '–')}</small>"
            f"<small>{sureness}</small></div>"
        )
    return f'<div class="kattn-tokens">{"".join(chips)}</div>'


def table(rows: Sequence[Mapping[str, object]], chosen: Collection[int] = ()) -> str:
    """A row with fewer values than the widest lets its last one fill the rest."""
    columns = max((list(row) for row in rows), key=len, default=[])
    lines = ["<tr>" + "".join(f"<th>{escape(name)}</th>" for name in columns) + "</tr>"]
    for index, row in enumerate(rows):
        spans = [1] * (len(row) - 1) + [len(columns) - len(row) + 1]
        cells = (f'<td colspan="{n}">{escape(str(value))}</td>' for n, value in zip(spans, row.values(), strict=True))
        lines.append(f'<tr class="{"chosen" * (index in chosen)}">{"".join(cells)}</tr>')
    return f'<div class="kattn-table"><table>{"".join(lines)}</table></div>'


def paragraphs(lines: Iterable[str], kind: str = "note") -> str:
    return "".join(f'<p class="kattn-{kind}">{escape(line)}</p>' for line in lines)
