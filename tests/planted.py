"""A model whose attention is whatever a test says."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from kattn_core.attention.probe import Layer
from kattn_core.checkpoints.model import Model
from kattn_core.patterns.edges import Layout


@dataclass(frozen=True, eq=False, repr=False)
class Planted(Model):
    layouts: dict = None
    attend: object = None

    @property
    def grams(self):
        return [torch.ones(1, 1, 1)] * self.info.layers

    def run(self, batch, probe=None, network=None):
        size = batch.ids.size(1)
        weights = torch.zeros(self.info.layers, len(batch.rows), self.info.heads, size, size)
        for index, row in enumerate(batch.rows):
            content = slice(batch.offset, batch.offset + len(row.ids))
            given = torch.as_tensor(self.attend(self.layouts[tuple(row.ids)]), dtype=torch.float32)
            weights[:, index, :, content, content] = given
            weights[:, index, :, content, 0] = (1 - given.sum(dim=-1)).clamp_min(0)  # the rest rests on [CLS]
        for index, layer in enumerate(weights):
            values = torch.ones(*layer.shape[:3], 1)
            probe.observe(Layer(index, layer, values, values, values, 1.0))
        return torch.zeros(len(batch.rows), size, self.network.config.num_labels)


def plant(model, sentences, attend, layers, heads, **info):
    """`attend(layout)` gives [layer, head, query, key] over the content tokens."""
    layouts = (Layout(sentence, model.tokenizer(sentence.text)) for sentence in sentences)
    own = {name: getattr(model, name) for name in Model.__dataclass_fields__}
    own["info"] = replace(model.info, layers=layers, heads=heads, labels=(), **info)
    return Planted(**own, layouts={layout.tokens.ids: layout for layout in layouts}, attend=attend)


def within(groups):
    """Each token spreads evenly over the tokens of its group."""
    same = np.equal.outer(groups, groups)
    return same / same.sum(axis=1, keepdims=True)
