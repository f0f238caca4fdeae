"""The attention function that kattn's models run. All its state arrives with the call, so threads can't cross."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from kattn_core.base.errors import InputError

IMPLEMENTATION = "kattn"
_MASKED = -3e4  # padding and causal masks put a logit below this, even in float16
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

    `head_gates[layer, head]` multiplies a head's output before the output projection. `forbidden[layer]` is a mask that
    broadcasts to [row, head, query, key]; the attention that it took from each query is added to `removed`.
    `reweigh(layer, logits, weights)` gives other weights, and `replace(layer, outputs)` other outputs, as
    [row, head, token, width].
    """

    observe: Callable[[Layer], None] | None = None
    head_gates: Tensor | None = None
    forbidden: dict[int, Tensor] = field(default_factory=dict)
    reweigh: Callable[[int, Tensor, Tensor], Tensor] | None = None
    replace: Callable[[int, Tensor], Tensor] | None = None
    removed: list[Tensor] = field(default_factory=list)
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

    if probe.observe or probe.reweigh or softcap or index in probe.forbidden:
        logits = (query @ key.transpose(2, 3)).float() * scaling
        if softcap:
            logits = (logits / softcap).tanh() * softcap
        if attention_mask is not None:
            logits += attention_mask  # in float32, so that half precision loses nothing more here
        if index in probe.forbidden:
            logits, removed = _forbid(logits, probe.forbidden[index])
            probe.removed.append(removed)
        weights = logits.softmax(dim=-1)
        if probe.reweigh:
            weights = probe.reweigh(index, logits, weights)
        if probe.observe:
            probe.observe(Layer(index, weights, query, key, value, scaling))
        output = weights.to(value.dtype) @ value
    else:
        output = torch.nn.functional.scaled_dot_product_attention(query, key, value, attention_mask, scale=scaling)

    if probe.head_gates is not None:
        output = output * probe.head_gates[index].to(output.dtype)[:, None, None]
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


def _forbid(logits: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
    """Logits without `cells`, and the attention removed per [row, head, query]. A row keeps its last key."""
    lowest = torch.finfo(logits.dtype).min
    keys_left = ((logits > _MASKED) & ~cells).any(dim=-1, keepdim=True)
    best = torch.zeros_like(logits, dtype=torch.bool).scatter(-1, logits.argmax(dim=-1, keepdim=True), True)
    cells = cells & (keys_left | ~best)
    return logits.masked_fill(cells, lowest), (logits.softmax(dim=-1) * cells).sum(dim=-1)


AttentionInterface.register(IMPLEMENTATION, attend)
AttentionMaskInterface.register(IMPLEMENTATION, eager_mask)  # without it, padding and causal masks vanish
