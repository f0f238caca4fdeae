"""Blocks as text for the terminal."""

import unicodedata
from collections.abc import Iterable, Iterator

from tabulate import tabulate

from kattn_core.figures.blocks import Block, Chart, Html, Metrics, NamedHeads, Notes, Rows, Table, Text
from kattn_core.figures.cells import number
from kattn_core.figures.documents import flattened
from kattn_core.figures.heatmaps import largest


def for_people(blocks: Iterable[Block]) -> str:
    return "\n".join(line for block in flattened(blocks) for line in _lines(block))


def printable(text: object) -> str:
    """A corpus must not be able to send escape sequences to the terminal."""
    return "".join(repr(letter)[1:-1] if unicodedata.category(letter) == "Cc" else letter for letter in str(text))


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Text(text, "lead"):
            yield from map(printable, text.split("\n"))
        case Text(text) if text:
            yield printable(text)
        case Html(_, text) if text:
            yield from map(printable, text.split("\n"))
        case NamedHeads():
            yield from map(printable, block.lines())
        case Notes(notes):
            yield from (f"Note: {printable(note)}" for note in dict.fromkeys(notes))
        case Table(_, rows, _, about) if rows:
            yield from _lines(Text(about))
            yield _table(rows)
        case Metrics(items):
            yield _table([{label: f"{value} {below}" for label, value, below in items}])
        case Chart(_, _, title, grid) if grid is not None:
            digits = 2 if largest(grid) >= 0.2 else 4
            cells = ({str(head): number(value, digits=digits) for head, value in enumerate(row)} for row in grid)
            yield printable(title)
            yield _table([{"layer\\head": layer, **row} for layer, row in enumerate(cells)])


def _table(rows: Rows) -> str:
    header = [printable(name) for name in max(rows, key=len)]
    return tabulate([list(map(printable, row.values())) for row in rows], header, "plain", disable_numparse=True) + "\n"
