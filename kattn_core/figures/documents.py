"""Blocks as HTML, for a notebook or a report, and their tables as LaTeX."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from html import escape
from typing import Any

from kattn_core.base.result import Origin
from kattn_core.base.wording import language, worded
from kattn_core.figures import markup
from kattn_core.figures.blocks import (
    Block,
    Chart,
    Columns,
    Drawing,
    Folded,
    Html,
    Metrics,
    NamedHeads,
    Notes,
    Table,
    Text,
)
from kattn_core.figures.style import FONT, captioned, line_up
from kattn_core.figures.tables import to_latex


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
            return markup.paragraphs([worded(text)], kind)
        case Notes(notes):
            return markup.paragraphs(map(worded, dict.fromkeys(notes)))
        case NamedHeads():
            return markup.paragraphs(block.lines())
        case Html(html):
            return html
        case Drawing(svg):
            return f'<div style="background:#fff;overflow-x:auto">{svg}</div>'
        case Table(_, rows, chosen, about) if rows:
            return markup.paragraphs([worded(about)] if about else []) + markup.table(rows, chosen)
        case Metrics(items):
            return markup.metrics(items)
    return ""


def figures_of(blocks: Iterable[Block], origin: Origin) -> dict[str, Any]:
    return {block.name: captioned(block.draw(), origin) for block in flattened(blocks) if isinstance(block, Chart)}


def latex_of(blocks: Iterable[Block], origin: Origin) -> str:
    tables = (block for block in flattened(blocks) if isinstance(block, Table) and block.rows)
    return "\n".join(to_latex(table, origin) for table in tables)


def report_page(title: str, blocks: Iterable[Block], origin: Origin) -> str:
    """One HTML file that needs nothing else."""
    from plotly.offline import get_plotlyjs

    blocks = list(blocks)
    has_charts = any(isinstance(block, Chart) for block in flattened(blocks))

    def drawn(block: Block) -> str:
        if isinstance(block, Chart):
            saving = {"toImageButtonOptions": {"format": "svg"}}
            figure = captioned(block.draw(), origin)
            return str(figure.to_html(full_html=False, include_plotlyjs=False, config=saving))
        if isinstance(block, Columns):
            columns = (f"<div>{''.join(map(drawn, column))}</div>" for column in in_line(block.columns))
            return f'<div class="columns">{"".join(columns)}</div>'
        return "".join(map(drawn, flattened([block]))) if isinstance(block, Folded) else html_of(block)

    return (
        f'<!doctype html><html lang="{language.get()}"><head><meta charset="utf-8"><title>kattn</title>{markup.STYLE}'
        f"<style>body{{font-family:{FONT};max-width:1100px;margin:2em auto;padding:0 1em}}"
        ".columns{display:grid;grid-auto-flow:column;grid-auto-columns:minmax(0,1fr);gap:1em}</style>"
        f"{f'<script>{get_plotlyjs()}</script>' if has_charts else ''}</head><body><h1>{escape(title)}</h1>"
        f"{''.join(map(drawn, blocks))}</body></html>"
    )
