"""Reading the cells of a batch's plans out of each layer, with one weighted gather, on the model's device."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from kattn_core.arrays import Floats
from kattn_core.attention.weighting import weigh
from kattn_core.checkpoints.model import Batch
from kattn_core.patterns.plan import SLOTS, Plan


class Gather:
    """Call `add` with each layer in turn, then `write`."""

    def __init__(self, batch: Batch, plans: Mapping[int, Plan], weighting: str) -> None:
        self._batch, self._weighting = batch, weighting
        self._layers: list[Tensor] = []
        self._owners: list[tuple[int, np.ndarray]] = []  # per row: its sentence, and the instances scored in it
        length = batch.ids.size(1)
        queries, keys, weights, counts, scales = [], [], [], [], []
        for row_number, row in enumerate(batch.rows):
            plan = plans[row.sentence]
            if cells := plan.cells.get(row.window):
                by_slot = np.bincount(cells.slot, minlength=SLOTS * len(plan.instances)).reshape(-1, SLOTS)
                instances = np.flatnonzero(by_slot[:, 0])
                queries.append(row_number * length + batch.offset + cells.query)
                keys.append(batch.offset + cells.key)
                weights.append(cells.weight.astype(np.float32))
                counts.append(by_slot[instances].ravel())
                scales.append(plan.total_weights[instances].astype(np.float32))
                self._owners.append((row.sentence, instances))
        if self._owners:
            self._queries, key, self._weights, count, self._scales = (
                torch.from_numpy(np.concatenate(part)).to(batch.ids.device)
                for part in (queries, keys, weights, counts, scales)
            )
            self._cells, self._starts = self._queries * length + key, count.cumsum(0) - count

    def add(self, weights: Tensor, norms: Tensor | None) -> None:
        if not self._owners:
            return
        weighted = weigh(weights, self._batch.content, self._weighting, norms)
        missing, scales = weighted.row_total.isnan() | weighted.kept.isnan(), self._scales[:, None]
        total = self._sums(weighted.matrix().nan_to_num_(), self._cells, self._weights)
        by_query = torch.cat([(~missing).float(), weighted.kept], dim=1)
        present, kept = self._sums(by_query, self._queries, self._weights.abs()).chunk(2, dim=-1)
        # A missing row drops out, and the rest of the instance stands for the whole.
        scores = total / present * scales[:, None]
        self._layers.append(torch.stack([scores[:, 0], kept[:, 0] / scales, scores[:, 1], scores[:, 2]], dim=1))

    def write(self, readings: Mapping[int, Floats]) -> None:
        """Fill each sentence's [instance, reading, layer, head] with the instances scored in this batch."""
        if self._owners:
            values = torch.stack(self._layers, dim=2).cpu().numpy()
            ends = np.cumsum([len(instances) for _, instances in self._owners])
            for (sentence, instances), part in zip(self._owners, np.split(values, ends[:-1]), strict=True):
                readings[sentence][instances] = part

    def _sums(self, values: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
        """[instance, slot, head]: weighted sums of `values[row, head, ...]`, whose other axes `indices` run over."""
        table = values.movedim(1, -1).flatten(0, -2).contiguous()
        sums = torch.nn.functional.embedding_bag(indices, table, self._starts, mode="sum", per_sample_weights=weights)
        return sums.unflatten(0, (-1, SLOTS))
