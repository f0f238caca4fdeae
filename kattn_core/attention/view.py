"""What is shown of one input: its attention, and its task's own details. No torch."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from kattn_core.base.arrays import Floats, nan_mean
from kattn_core.text.sentence import Entity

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

    def by_syllable(self) -> "Attention":
        """As it is shown. A token with no label is a later byte: it joins its syllable, if that starts in view."""
        if all(self.labels):
            return self
        runs = self.groups(np.cumsum(list(map(bool, self.labels))).tolist())
        groups = [run for run in runs if self.labels[run[0]]]
        return self.merged(groups, [self.labels[group[0]] for group in groups])

    def merged(self, groups: Sequence[Sequence[int]], labels: Sequence[str]) -> "Attention":
        """Sum over keys and average over queries, so that rows keep their total."""
        by_key = np.stack([self.weights[..., group].sum(axis=-1) for group in groups], axis=-1)
        return Attention(tuple(labels), np.stack([nan_mean(by_key[:, :, group], axis=2) for group in groups], axis=2))


@dataclass(frozen=True, kw_only=True)
class Details:
    """What only some tasks say of an answer.

    Of a name: `edges_differ` if the model finds names with other edges there, `differs_at` are the tokens whose tags
    aren't the span's, `particle` follows it, and `alone` is the answer under the `no_context` edit. A particle in the
    name's last token has no share of its own, so its effect is the margin that deleting it costs.

    Of a passage in which the model finds no answer: `runner_up` is its best stretch.

    Of a `reply`: the answer is its characters `about`. The second text is the system prompt, and the earlier messages
    if it `has_history`.
    """

    entity: Entity | None = None
    edges_differ: bool = False
    differs_at: tuple[str, ...] = ()
    edge_moved: bool = False
    particle: str = ""
    fused_particle_effect: float | None = None
    alone: str | None = None
    alone_edges_differ: bool = False
    runner_up: str | None = None
    reply: str | None = None
    about: tuple[int, int] | None = None
    has_history: bool = False
