"""How long work reports to whoever waits for it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from kattn_core.base.messages import Message


@dataclass(frozen=True)
class Step:
    """`done` of `total` units of the work called `stage`, with any figures measured on the way.

    `notes` say what the work has decided so far. `scan` is the id of the saved scan that it is filling.
    """

    stage: str
    done: int
    total: int
    figures: dict[str, float] = field(default_factory=dict)
    notes: tuple[Message, ...] = ()
    scan: str | None = None


Progress = Callable[[Step], None]


def silent(step: Step) -> None:
    """The default `Progress`."""


def staged(progress: Progress, stage: Message) -> Progress:
    """The same progress under another name."""
    return lambda step: progress(replace(step, stage=stage, scan=None))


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


def duration(seconds: float) -> Message:
    minutes = round(seconds / 60)
    if seconds < 90:
        return Message("{seconds:.0f} s", seconds=seconds)
    if minutes < 90:
        return Message("{minutes} min", minutes=minutes)
    return Message("{hours} h {minutes} min", hours=minutes // 60, minutes=minutes % 60)
