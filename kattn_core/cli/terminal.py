"""Blocks as text for the terminal, and progress on standard error."""

import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

from tabulate import tabulate
from tqdm import tqdm

from kattn_core.base.messages import Clock, Progress, Step, duration, silent
from kattn_core.figures.blocks import Block, Chart, Columns, Folded, Html, NamedHeads, Notes, Rows, Table, Text
from kattn_core.figures.heatmaps import largest
from kattn_core.figures.markup import flattened
from kattn_core.figures.tables import number

_LOG_SECONDS = 10
_ROWS_AT_FIRST = 10


def for_people(blocks: Iterable[Block]) -> str:
    return "\n".join(line for block in flattened(blocks) for line in _lines(block))


def in_brief(blocks: Iterable[Block]) -> str:
    """The answer alone. It says so if there is more."""
    blocks = list(blocks)
    brief = for_people(_without_details(blocks)).rstrip()
    return brief if brief == for_people(blocks).rstrip() else f"{brief}\nAdd --details for the rest."


def _without_details(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        match block:
            case Folded() | Chart() | Text(_, "note"):
                pass
            case Columns(columns):
                yield from _without_details(chain(*columns))
            case Table(_, rows) if len(rows) > _ROWS_AT_FIRST:
                yield replace(block, rows=[*rows[:_ROWS_AT_FIRST], {"": f"… {len(rows) - _ROWS_AT_FIRST:,} more"}])
            case _:
                yield block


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
        case Chart(_, _, title, grid) if grid is not None:
            digits = 2 if largest(grid) >= 0.2 else 4
            cells = ({str(head): number(value, digits=digits) for head, value in enumerate(row)} for row in grid)
            yield printable(title)
            yield _table([{"layer\\head": layer, **row} for layer, row in enumerate(cells)])


def _table(rows: Rows) -> str:
    header = [printable(name) for name in max(rows, key=len)]
    return tabulate([list(map(printable, row.values())) for row in rows], header, "plain", disable_numparse=True) + "\n"


@contextmanager
def terminal_progress(quiet: bool = False) -> Iterator[Progress]:
    clock, waiting, figures, logged = Clock(), list[str](), "", time.monotonic()
    # tqdm turns itself off where there is no terminal.
    bar = tqdm(
        total=1,
        disable=True if quiet else None,
        leave=False,
        delay=0.5,
        miniters=0,
        bar_format="{bar:20} {desc}",
        file=sys.stderr,
    )

    def report(step: Step) -> None:
        nonlocal figures, logged
        if step.notes:  # they wait for the work to begin, so that a refusal stays the only line
            waiting.extend(step.notes)
            return
        while waiting:
            tqdm.write(printable(waiting.pop(0)), sys.stderr)
        if (left := clock.seconds_left(step)) is None:
            return
        figures = "".join(f", {name} {value:.3f}" for name, value in step.figures.items()) or figures
        share, is_training = step.done / max(1, step.total), step.stage == "training"
        line = f"{printable(step.stage)}: {share:.0%} ({step.done:,}/{step.total:,}), about {duration(left)} left"
        line += figures if is_training else ""
        is_first_estimate = is_training and step.done <= 10 and bool(step.figures)
        if not bar.disable:
            bar.set_description_str(line, refresh=False)
            bar.n = share
            bar.update(0)
        elif is_first_estimate or time.monotonic() - logged > _LOG_SECONDS:
            logged = time.monotonic()
            print(line, file=sys.stderr, flush=True)

    with bar:
        yield silent if quiet else report
