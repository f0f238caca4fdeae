"""The attention function that kattn's models run. All its state arrives with the call, so threads can't cross."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from kattn_core.base.errors import InputError

IMPLEMENTATION = "kattn"
# The mask already holds a sliding window and causality, and the others change no weight.
_HARMLESS_KEYWORDS = frozenset(
    ("sliding_window", "is_causal", "deterministic", "position_ids", "use_cache", "cache_position", "return_dict")
)


@dataclass(frozen=True)
class Layer:
    """One layer at work. `weights` is [row, head, query, key]; the others are [row, head, token, width]."""

    index: int
    weights: Tensor
    queries: Tensor
    keys: Tensor
    values: Tensor
    scaling: float


@dataclass
class Probe:
    """What one forward pass should show and change. Pass it to the model as `probe=`.

    `reweigh(layer, logits, weights)` changes where heads look, as gates and knockouts do. `replace(layer, outputs)`
    changes what they pass on, as silencing and patching do; outputs are [row, head, token, width].
    """

    observe: Callable[[Layer], None] | None = None
    reweigh: Callable[[int, Tensor, Tensor], Tensor] | None = None
    replace: Callable[[int, Tensor], Tensor] | None = None
    next_layer: int = 0  # counted here, since DistilBERT's modules don't know their own index


def attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    softcap: float | None = None,
    probe: Probe | None = None,
    **keywords: Any,
) -> tuple[Tensor, None]:
    """`attention_mask` is added to the logits."""
    _refuse_unknown(keywords)
    probe = probe or Probe()
    index = probe.next_layer
    probe.next_layer += 1
    scaling = query.size(-1) ** -0.5 if scaling is None else scaling
    if (group := query.size(1) // key.size(1)) > 1:
        key, value = key.repeat_interleave(group, dim=1), value.repeat_interleave(group, dim=1)

    if probe.observe or probe.reweigh or softcap:
        logits = (query @ key.transpose(2, 3)).float() * scaling
        if softcap:
            logits = (logits / softcap).tanh() * softcap
        if attention_mask is not None:
            logits += attention_mask  # in float32, so that half precision loses nothing more here
        weights = logits.softmax(dim=-1)
        if probe.reweigh:
            weights = probe.reweigh(index, logits, weights)
        if probe.observe:
            probe.observe(Layer(index, weights, query, key, value, scaling))
        output = weights.to(value.dtype) @ value
    else:
        output = torch.nn.functional.scaled_dot_product_attention(query, key, value, attention_mask, scale=scaling)

    if probe.replace:
        output = probe.replace(index, output)
    return output.transpose(1, 2).contiguous(), None


def _refuse_unknown(keywords: dict[str, Any]) -> None:
    for name, value in keywords.items():
        is_off = value is None or (isinstance(value, int | float) and not value)
        if name not in _HARMLESS_KEYWORDS and not is_off:
            raise InputError(
                "This model's attention uses {keyword!r}, which kattn doesn't implement, so its weights would be "
                "wrong. Choose another model.",
                keyword=name,
            )


AttentionInterface.register(IMPLEMENTATION, attend)
AttentionMaskInterface.register(IMPLEMENTATION, eager_mask)  # without it, padding and causal masks vanish
