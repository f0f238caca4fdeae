"""DeBERTa, whose layers neither call a registered attention function nor pass keywords on."""

from typing import Any

import torch
from torch import Tensor
from transformers.models.deberta_v2.modeling_deberta_v2 import DebertaV2Model, DisentangledSelfAttention

from kattn_core.attention.probe import Probe, attend, probing


def make_probeable(network: Any) -> None:
    network.base_model.__class__ = _ProbedModel
    for module in network.modules():
        if isinstance(module, DisentangledSelfAttention):
            module.__class__ = _ProbedAttention


class _ProbedModel(DebertaV2Model):
    def forward(self, *arguments: Any, probe: Probe | None = None, **keywords: Any) -> Any:
        with probing(probe):
            return super().forward(*arguments, **keywords)


class _ProbedAttention(DisentangledSelfAttention):
    def forward(
        self,
        hidden_states: Tensor,
        attention_mask: Tensor,
        output_attentions: bool = False,
        query_states: Tensor | None = None,
        relative_pos: Tensor | None = None,
        rel_embeddings: Tensor | None = None,
    ) -> tuple[Tensor, None]:
        """The relative positions' terms reach kattn's attention function as part of the mask."""
        rows, length, _ = hidden_states.shape
        asking = hidden_states if query_states is None else query_states
        query, key, value = (
            projected.unflatten(-1, (self.num_attention_heads, -1)).transpose(1, 2)
            for projected in (self.query_proj(asking), self.key_proj(hidden_states), self.value_proj(hidden_states))
        )
        terms = 1 + sum(term in self.pos_att_type for term in ("c2p", "p2c"))
        bias = query.new_zeros(rows, self.num_attention_heads, length, length)
        if self.relative_attention and terms > 1:
            by_head = (query.flatten(0, 1), key.flatten(0, 1))
            bias = self.disentangled_attention_bias(*by_head, relative_pos, rel_embeddings, terms).view_as(bias)
        bias = bias.masked_fill(~attention_mask.bool(), torch.finfo(bias.dtype).min)
        output, _ = attend(self, query, key, value, bias, (query.size(-1) * terms) ** -0.5)
        return output.flatten(2), None
