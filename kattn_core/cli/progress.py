"""Progress and time left on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kattn_core.progress import Clock, Progress, Step, duration, silent


@contextmanager
def terminal_progress(quiet: bool = False) -> Iterator[Progress]:
    clock, on_terminal = Clock(), sys.stderr.isatty()
    shown, pause, figures = time.monotonic(), 0.2 if on_terminal else 10.0, ""

    def report(step: Step) -> None:
        nonlocal shown, figures
        left = clock.seconds_left(step)
        figures = "".join(f", {name} {value:.3f}" for name, value in step.figures.items()) or figures
        announces = step.stage == "training" and step.done <= 10 and bool(step.figures)
        if left is None or (time.monotonic() - shown < pause and not announces):
            return
        shown, share = time.monotonic(), step.done / max(1, step.total)
        line = f"{step.stage}: {share:.0%} ({step.done:,}/{step.total:,}), about {duration(left)} left"
        line += figures * (step.stage == "training")
        bar = f"\r[{'#' * round(20 * share):<20}] {line:<78}"
        print(bar if on_terminal else line, end="" if on_terminal else "\n", file=sys.stderr, flush=True)

    try:
        yield silent if quiet else report
    finally:
        if on_terminal:
            print(f"\r{'':<101}\r", end="", file=sys.stderr, flush=True)
