"""One batch's raw attention, summed by rule and by distance while each layer exists."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kattn_core.base.arrays import Bools, Floats
from kattn_core.model.batches import Batch, BatchRow
from kattn_core.patterns.edges import Layout
from kattn_core.patterns.rules import WHAT, WHO, TokenFacts

SHOWN_TOKENS = 64  # of an example


@dataclass(frozen=True)
class Watched:
    """One window of sentence `number`, of n tokens. Heads are one axis, layer after layer.

    `lookers[query, who]` and `targets[query, key, what]` hold only the queries that are `owned`, as do
    `scores[query, head, what]` and `by_distance[head, key - query + n - 1]`. `weights[head, query, key]` is cut short.
    """

    number: int
    layout: Layout
    start: int
    owned: Bools
    lookers: Bools
    targets: Bools
    scores: Floats
    by_distance: Floats
    weights: Floats


class Watcher:
    """Call `add` with each layer's weights in turn, then `windows`. `layouts` are those of the batch's rows."""

    def __init__(self, batch: Batch, layouts: Sequence[Layout]) -> None:
        self._batch, self._layouts = batch, layouts
        self._length = length = max(len(row.ids) for row in batch.rows)
        self._lookers = np.zeros((len(layouts), length, len(WHO)), dtype=bool)
        self._targets = np.zeros((len(layouts), length, length, len(WHAT)), dtype=bool)
        cells = np.zeros((len(layouts), 1, length, length), dtype=np.float32)
        for index, (row, layout) in enumerate(zip(batch.rows, layouts, strict=True)):
            facts, window = TokenFacts(layout), row.window
            queries, keys = np.array(window.owned), np.arange(window.start, window.end)
            owned = queries - window.start
            self._lookers[index, owned] = np.stack([facts.lookers(who)[queries] for who in WHO], axis=-1)
            targets = np.stack([facts.targets(what, queries, keys) for what in WHAT], axis=-1)
            self._targets[index, owned, : len(keys)] = targets
            cells[index, 0, owned, : len(keys)] = 1
        self._cells = torch.from_numpy(cells).to(batch.ids.device)
        self._target_cells = torch.from_numpy(self._targets).to(batch.ids.device, torch.float32)
        self._scores: list[Tensor] = []
        self._by_distance: list[Tensor] = []
        self._weights: list[Tensor] = []

    def add(self, weights: Tensor) -> None:
        content = slice(self._batch.offset, self._batch.offset + self._length)
        weights = weights[:, :, content, content].nan_to_num() * self._cells
        self._scores.append(weights.transpose(1, 2) @ self._target_cells)
        self._by_distance.append(_diagonal_sums(weights))
        self._weights.append(weights[:, :, :SHOWN_TOKENS, :SHOWN_TOKENS].half())

    def windows(self, first_number: int) -> list[Watched]:
        scores = torch.cat(self._scores, dim=2).cpu().numpy()
        by_distance = torch.cat(self._by_distance, dim=1).cpu().numpy()
        weights = torch.cat(self._weights, dim=1).cpu().numpy()

        def unpadded(index: int, row: BatchRow) -> Watched:
            count = len(row.ids)
            return Watched(
                first_number + row.sentence,
                self._layouts[index],
                row.window.start,
                np.isin(np.arange(row.window.start, row.window.end), row.window.owned),
                self._lookers[index, :count],
                self._targets[index, :count, :count],
                scores[index, :count],
                by_distance[index, :, self._length - count : self._length + count - 1],
                weights[index, :, :count, :count],
            )

        return [unpadded(index, row) for index, row in enumerate(self._batch.rows)]


def _diagonal_sums(cells: Tensor) -> Tensor:
    """[..., query, key] to [..., key - query + n - 1]. Padding shifts each row one further than the row after it."""
    length = cells.size(-1)
    padded = torch.nn.functional.pad(cells.flip(-2), (0, length)).flatten(-2)
    return padded[..., : length * (2 * length - 1)].unflatten(-1, (length, -1)).sum(dim=-2)
