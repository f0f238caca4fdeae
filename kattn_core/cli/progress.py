"""Progress and time left on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from kattn_core.base.progress import Clock, Progress, Step, duration, silent
from kattn_core.cli.printing import printable

_LOG_SECONDS = 10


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
