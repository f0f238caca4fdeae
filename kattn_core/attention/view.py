"""One sentence's attention, with its tokens, for looking at."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from kattn_core.base.arrays import Floats, nan_mean

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Attention:
    """`weights[layer, head, query, key]` between the `labels`. A row with nothing left is NaN."""

    labels: tuple[str, ...]
    weights: Floats

    def to_frame(self, layer: int, head: int) -> "pd.DataFrame":
        """One head, with queries as rows and keys as columns."""
        import pandas as pd

        return pd.DataFrame(self.weights[layer, head], index=list(self.labels), columns=list(self.labels))

    def groups(self, owners: Sequence[Hashable]) -> list[list[int]]:
        """Runs of neighbouring tokens that have the same owner."""
        return [list(run) for _, run in groupby(range(len(self.labels)), key=owners.__getitem__)]

    def merged(self, groups: Sequence[Sequence[int]], labels: Sequence[str]) -> "Attention":
        """Sum over keys and average over queries, so that rows keep their total."""
        by_key = np.stack([self.weights[..., group].sum(axis=-1) for group in groups], axis=-1)
        return Attention(tuple(labels), np.stack([nan_mean(by_key[:, :, group], axis=2) for group in groups], axis=2))
