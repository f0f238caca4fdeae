"""How long work reports to whoever waits for it."""

from collections.abc import Callable
from dataclasses import dataclass, field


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
