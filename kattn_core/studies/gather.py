"""Reading the cells of a batch's plans out of each layer, with one gather, on the model's device."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from kattn_core.arrays import Floats
from kattn_core.attention.weighting import weigh
from kattn_core.ner.model import Batch
from kattn_core.patterns.plan import SLOTS, Plan


class Gather:
    """Call `add` with each layer in turn, then `write`."""

    def __init__(self, batch: Batch, plans: Mapping[int, Plan], weighting: str) -> None:
        self._batch, self._weighting = batch, weighting
        self._layers: list[Tensor] = []
        self._owners: list[tuple[int, np.ndarray]] = []  # per row: its sentence, and the instances scored in it
        indices, weights = [], []
        scales: list[Floats] = []
        for row_number, row in enumerate(batch.rows):
            plan = plans[row.sentence]
            if cells := plan.cells.get(row.window):
                instances, local = np.unique(cells.slot // SLOTS, return_inverse=True)
                slots = (sum(map(len, scales)) + local) * SLOTS + cells.slot % SLOTS
                rows = np.full_like(slots, row_number)
                indices.append(np.stack([slots, rows, cells.query + batch.offset, cells.key + batch.offset]))
                weights.append(cells.weight)
                scales.append(plan.total_weights[instances])
                self._owners.append((row.sentence, instances))
        if self._owners:
            device = batch.ids.device
            self._indices = torch.from_numpy(np.concatenate(indices, axis=1)).to(device)
            self._weights, self._scales = (
                torch.from_numpy(np.concatenate(part)).float().to(device)[:, None] for part in (weights, scales)
            )

    def add(self, weights: Tensor, norms: Tensor | None) -> None:
        if not self._owners:
            return
        weighted = weigh(weights, self._batch.content, self._weighting, norms)
        slot, row, query, key = self._indices
        values = weights[row, :, query, key] * weighted.key_scale[row, :, key] / weighted.row_total[row, :, query]
        size = self._weights.abs()
        # A missing row drops out, and the rest of the instance stands for the whole.
        terms = (values.nan_to_num() * self._weights, ~values.isnan() * size, weighted.kept[row, :, query] * size)
        sums = values.new_zeros(len(self._scales) * SLOTS, len(terms), values.size(1))
        total, present, kept = sums.index_add_(0, slot, torch.stack(terms, dim=1)).unflatten(0, (-1, SLOTS)).unbind(2)
        scores = total / present * self._scales[:, None]
        self._layers.append(torch.stack([scores[:, 0], kept[:, 0] / self._scales, scores[:, 1], scores[:, 2]], dim=1))

    def write(self, readings: Mapping[int, Floats]) -> None:
        """Fill each sentence's [instance, reading, layer, head] with the instances scored in this batch."""
        if self._owners:
            values = torch.stack(self._layers, dim=2).cpu().numpy()
            ends = np.cumsum([len(instances) for _, instances in self._owners])
            for (sentence, instances), part in zip(self._owners, np.split(values, ends[:-1]), strict=True):
                readings[sentence][instances] = part
