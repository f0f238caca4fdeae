"""Reading the cells of a batch's plans out of each layer, with one weighted gather, on the model's device."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from kattn_core.attention.weighting import value_norms, weigh
from kattn_core.model.batches import Batch
from kattn_core.model.model import Model
from kattn_core.scoring.plan import PARTS, SLOTS
from kattn_core.scoring.scored import Scored


class Gather:
    """Call `add` with each layer in turn, then `write`, which fills the `sentences` with this batch's instances."""

    def __init__(self, model: Model, batch: Batch, sentences: Mapping[int, Scored], weighting: str) -> None:
        self._model, self._batch, self._weighting = model, batch, weighting
        self._totals: list[Tensor] = []
        self._rows: list[Tensor] = []
        self._owners: list[tuple[Scored, np.ndarray]] = []
        length = batch.ids.size(1)
        queries, keys, weights, counts, scales = [], [], [], [], []
        for number, row in enumerate(batch.rows):
            scored = sentences[row.sentence]
            if cells := scored.plan.cells(row.window):
                queries.append(number * length + batch.offset + cells.query)
                keys.append(batch.offset + cells.key)
                weights.append(cells.weight)
                counts.append(cells.counts.ravel())
                scales.append(cells.scales)
                structural_keys = batch.offset if weighting == "raw" else 0
                scored.uniform[cells.instances] = cells.uniform_excess(model.info.causal, structural_keys)
                self._owners.append((scored, cells.instances))
        if self._owners:
            self._queries, key, self._weights, count, self._scales = (
                torch.from_numpy(np.concatenate(part)).to(batch.ids.device)
                for part in (queries, keys, weights, counts, scales)
            )
            self._cells, self._starts = self._queries * length + key, count.cumsum(0) - count

    def add(self, weights: Tensor, values: Tensor) -> None:
        if not self._owners:
            return
        norms = value_norms(values, self._model.grams[len(self._totals)]) if self._weighting == "norm" else None
        weighted = weigh(weights, self._batch.content, self._weighting, norms)
        is_present = ~(weighted.row_total.isnan() | weighted.kept.isnan())
        self._totals.append(self._sums(weighted.matrix().nan_to_num_(), self._cells, self._weights))
        self._rows.append(torch.cat([is_present.float(), weighted.kept], dim=1))

    def write(self) -> None:
        if not self._owners:
            return
        layers, scales = len(self._totals), self._scales[:, None, None]
        totals = torch.cat(self._totals, dim=-1)  # [instance, slot, layer and head]
        by_row = self._sums(torch.cat(self._rows, dim=1), self._queries, self._weights.abs())
        present, kept = (part.flatten(2) for part in by_row.unflatten(-1, (layers, 2, -1)).unbind(dim=3))
        parts = torch.from_numpy(PARTS).to(totals.device)
        counted = parts @ present
        # A missing row drops out, and the rest of the instance stands for the whole.
        means = (parts @ totals) / counted * scales
        of_instance = [
            means[:, :1],
            kept[:, :2].sum(dim=1, keepdim=True) / scales,
            totals[:, 1:2] / counted[:, :1] * scales,
        ]
        values = torch.cat([*of_instance, means[:, 1:]], dim=1).unflatten(-1, (layers, -1)).cpu().numpy()
        ends = np.cumsum([len(instances) for _, instances in self._owners])
        for (scored, instances), part in zip(self._owners, np.split(values, ends[:-1]), strict=True):
            scored.quantities[instances] = part

    def _sums(self, values: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
        """[instance, slot, head]: weighted sums of `values[row, head, ...]`, whose other axes `indices` run over."""
        table = values.movedim(1, -1).flatten(0, -2).contiguous()
        sums = torch.nn.functional.embedding_bag(indices, table, self._starts, mode="sum", per_sample_weights=weights)
        return sums.unflatten(0, (-1, SLOTS))
