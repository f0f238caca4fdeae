"""Overlapping windows over a sentence that is longer than a model reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Window:
    """Tokens `start` to `end`. It is the most central window for the tokens in `owned`."""

    start: int
    end: int
    owned: range


def windows(length: int, width: int) -> list[Window]:
    if length <= width:
        return [Window(0, length, range(length))] if length else []
    starts = [*range(0, length - width, max(1, width // 2)), length - width]
    borders = [0, *((early + late + width + 1) // 2 for early, late in pairwise(starts)), length]
    return [Window(start, start + width, range(*owned)) for start, owned in zip(starts, pairwise(borders), strict=True)]


def most_central(candidates: Sequence[Window], first: int, last: int) -> Window | None:
    """The window that holds tokens `first` to `last` nearest its middle, if any holds them."""
    holding = (window for window in candidates if window.start <= first and last < window.end)
    return min(holding, key=lambda window: abs(window.start + window.end - 1 - first - last), default=None)
