"""The attention function that kattn's models run. All its state arrives with the call, so threads can't cross."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from kattn_core.base.messages import InputError
from kattn_core.model.info import Family
from kattn_core.model.model import with_module

IMPLEMENTATION = "kattn"
# The mask already holds a sliding window and causality, and the others change no weight.
_HARMLESS_KEYWORDS = frozenset(
    ("sliding_window", "is_causal", "deterministic", "position_ids", "use_cache", "cache_position", "return_dict")
)
_CELLS_AT_ONCE = 2**19  # few enough to stay in a processor's cache


class Replay:
    """Run `recording` once on a batch; after that `from_layer(n)` skips the first n layers for that batch.

    While recording, each layer is run by `around(layer, forward, states)`, if that is given.
    """

    def __init__(self, body: Any, family: Family, around: Callable[..., Any] | None = None) -> None:
        self._body, self._path = body, family.blocks
        self._blocks = body.get_submodule(self._path)
        self._outputs: list[Any] = []
        self.recording = self._with(partial(_recorded, block, self._outputs, around) for block in self._blocks)

    @property
    def last_states(self) -> Tensor:
        """Of the last layer, before any norm that the body adds."""
        states: Tensor = self._outputs[-1][0] if isinstance(self._outputs[-1], tuple) else self._outputs[-1]
        return states

    def from_layer(self, layer: int, copies: int = 1) -> nn.Module:
        """With `copies`, for a batch that holds all the rows that many times over."""
        return self._with(partial(_constant, output, copies) for output in self._outputs[:layer])

    def every_depth(self, row: int, layers: range) -> nn.Module:
        """For a batch with a copy of that row for each of the layers, which ends with that layer's states."""
        is_tuple = isinstance(self._outputs[0], tuple)
        outputs = self._outputs[layers.start : layers.stop]
        stacked = torch.stack([(output[0] if is_tuple else output)[row].detach() for output in outputs])
        output = (stacked, *self._outputs[0][1:]) if is_tuple else stacked
        return self._with(partial(_constant, output, 1) for _ in self._blocks)

    def _with(self, forwards: Iterable[Callable[..., Any]]) -> nn.Module:
        """The body, with these in place of its lowest layers."""
        stand_ins = list(map(_StandIn, self._blocks, forwards))
        return with_module(self._body, self._path, nn.ModuleList([*stand_ins, *self._blocks[len(stand_ins) :]]))


class _StandIn(nn.Module):
    def __init__(self, block: nn.Module, forward: Callable[..., Any]) -> None:
        super().__init__()
        self.forward = forward
        self.attention_type = getattr(block, "attention_type", None)  # ModernBERT picks each layer's mask by it


def _recorded(
    block: nn.Module, outputs: list[Any], around: Any, states: Tensor, /, *arguments: Any, **keywords: Any
) -> Any:
    def forward(states: Tensor) -> Any:
        return block(states, *arguments, **keywords)

    outputs.append(around(len(outputs), forward, states) if around else forward(states))
    return outputs[-1]


def _constant(output: Any, copies: int, /, *_: Any, **__: Any) -> Any:
    if isinstance(output, tuple):
        return _constant(output[0], copies), *output[1:]
    return output if copies == 1 else output.repeat(copies, 1, 1)


@dataclass(frozen=True)
class Layer:
    """One layer at work. `weights` is [row, head, query, key]; the others are [row, head, token, width]."""

    index: int
    weights: Tensor
    queries: Tensor
    keys: Tensor
    values: Tensor
    scaling: float


@dataclass(frozen=True)
class Heads:
    """What a layer's heads are given, as [row, head, token, width], with the `mask` that is added to their logits."""

    layer: int
    queries: Tensor
    keys: Tensor
    values: Tensor
    mask: Tensor | None
    scaling: float
    softcap: float | None

    def parts(self) -> list[slice]:
        """The queries, a few at a time, so that no layer's whole attention is ever held."""
        rows, heads, length, _ = self.keys.shape
        size = max(32, _CELLS_AT_ONCE // (rows * heads * length)) if self.keys.is_cpu else 256
        return [slice(start, min(start + size, length)) for start in range(0, length, size)]

    def scores(self, queries: slice | Tensor) -> Tensor:
        return (self.queries[:, :, queries] @ self.keys.transpose(2, 3)).float().mul_(self.scaling)

    def capped(self, scores: Tensor) -> Tensor:
        return (scores / self.softcap).tanh() * self.softcap if self.softcap else scores

    def logits(self, queries: slice | Tensor) -> Tensor:
        """[row, head, query, key], in float32, so that half precision loses nothing more here."""
        logits = self.capped(self.scores(queries))
        return logits if self.mask is None else logits.add_(self.mask[:, :, queries])

    def outputs(self) -> Tensor:
        if not self.softcap:
            attention = torch.nn.functional.scaled_dot_product_attention
            return attention(self.queries, self.keys, self.values, self.mask, scale=self.scaling)
        weights = (self.logits(part).softmax(dim=-1) for part in self.parts())
        return torch.cat([part.to(self.values.dtype) @ self.values for part in weights], dim=2)


@dataclass
class Probe:
    """What one forward pass should show and change. Pass it to the model as `probe=`.

    `reweigh(layer, logits, weights)` changes where heads look, as gates and knockouts do. `replace(layer, outputs)`
    changes what they pass on, as silencing and patching do; outputs are [row, head, token, width]. `mix(heads)`
    makes those outputs by itself, as shares do.
    """

    observe: Callable[[Layer], None] | None = None
    reweigh: Callable[[int, Tensor, Tensor], Tensor] | None = None
    replace: Callable[[int, Tensor], Tensor] | None = None
    mix: Callable[[Heads], Tensor] | None = None
    next_layer: int = 0  # counted here, since DistilBERT's modules don't know their own index


_probe: ContextVar[Probe | None] = ContextVar("probe", default=None)  # each thread has its own


@contextmanager
def probing(probe: Probe | None) -> Iterator[None]:
    """For layers that pass no keyword on to their attention."""
    outside = _probe.set(probe or _probe.get())
    try:
        yield
    finally:
        _probe.reset(outside)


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
    probe = probe or _probe.get() or Probe()
    index = probe.next_layer
    probe.next_layer += 1
    scaling = query.size(-1) ** -0.5 if scaling is None else scaling
    if (group := query.size(1) // key.size(1)) > 1:
        key, value = key.repeat_interleave(group, dim=1), value.repeat_interleave(group, dim=1)

    heads = Heads(index, query, key, value, attention_mask, scaling, softcap)
    if probe.observe or probe.reweigh:
        logits = heads.logits(slice(None))
        weights = logits.softmax(dim=-1)
        if probe.reweigh:
            weights = probe.reweigh(index, logits, weights)
        if probe.observe:
            probe.observe(Layer(index, weights, query, key, value, scaling))
        output = weights.to(value.dtype) @ value
    else:
        output = probe.mix(heads) if probe.mix else heads.outputs()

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
