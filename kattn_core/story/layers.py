"""A figure for each layer, and the third of the model in which it is largest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kattn_core.base.arrays import Floats
from kattn_core.base.result import Origin
from kattn_core.base.values import layer_range


@dataclass(frozen=True)
class ByLayer:
    """`where` says what it was measured on. Its `peak` counts only with a mean above the `floor`."""

    values: Floats
    where: str
    origin: Origin
    floor: float = 0.0

    @property
    def peak(self) -> range | None:
        depth = len(self.values)
        thirds = [range(part[0], part[-1] + 1) for part in np.array_split(np.arange(depth), min(3, depth))]
        highest = max(thirds, key=self.mean_in)
        return highest if self.mean_in(highest) > self.floor else None

    def mean_in(self, layers: Sequence[int]) -> float:
        return self.sum_in(layers) / len(layers)

    def sum_in(self, layers: Sequence[int]) -> float:
        return float(self.values[list(layers)].sum())


def written(layers: Sequence[int]) -> dict[str, object]:
    """The values of a template's `layer{depth:/s} {layers}`, for layers in a row."""
    return {"layers": layer_range(layers[0], layers[-1]), "depth": len(layers)}
