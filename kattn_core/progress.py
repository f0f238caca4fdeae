"""How long work reports to whoever waits for it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Step:
    """`done` of `total` units of the work called `stage`, with any figures measured on the way."""

    stage: str
    done: int
    total: int
    figures: dict[str, float] = field(default_factory=dict)


Progress = Callable[[Step], None]


def silent(step: Step) -> None:
    """The default `Progress`."""


def staged(progress: Progress, stage: str) -> Progress:
    """The same progress under another name."""
    return lambda step: progress(replace(step, stage=stage))


class Clock:
    """Time left in a stage, from its pace since it was first seen; so a resumed run is judged by its own speed."""

    def __init__(self) -> None:
        self._first: tuple[Step, float] | None = None

    def seconds_left(self, step: Step) -> float | None:
        if self._first is None or self._first[0].stage != step.stage or step.done < self._first[0].done:
            self._first = step, time.monotonic()
        first, began = self._first
        made = step.done - first.done
        return (time.monotonic() - began) / made * (step.total - step.done) if made else None


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"
