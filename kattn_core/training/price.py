"""What a run will cost on this device, from a few measured steps on one layer and before any download."""

import math
import time
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from transformers import RobertaConfig
from transformers.models.roberta.modeling_roberta import RobertaLayer

from kattn_core.model.mps import mps_turns
from kattn_core.training.recipe import Recipe

_BYTES_A_WEIGHT = 4
_COPIES_WHEN_TRAINED = 4  # the weight, its gradient, and AdamW's two moments
_OTHER_BYTES = 1.5e9  # the libraries, and a batch's activations
_LORA_OVERHEAD = 1.2
_LOADING_SECONDS = 20


@dataclass(frozen=True)
class NetworkSize:
    layers: int
    width: int
    inner_width: int
    vocabulary: int

    @staticmethod
    def of(config: Any) -> "NetworkSize":
        inner_width = getattr(config, "intermediate_size", 4 * config.hidden_size)
        return NetworkSize(config.num_hidden_layers, config.hidden_size, inner_width, config.vocab_size)

    @property
    def weights(self) -> int:
        return self.width * (self.vocabulary + self.layers * (4 * self.width + 2 * self.inner_width))


@dataclass(frozen=True)
class Workload:
    """Sentences that are trained on, those that are only run through a model, and their mean length in a batch."""

    trained: int
    tagged: int
    tokens: int


@dataclass(frozen=True)
class Price:
    seconds: float
    memory_gb: float


def price_of(recipe: Recipe, size: NetworkSize, workload: Workload, device: str) -> Price:
    """`recipe` has its epochs and rank settled."""
    is_lora, timed_batch = bool(recipe.lora_rank), min(recipe.batch_size, 16)
    forward, backward, update = _time_a_layer(size, timed_batch, min(workload.tokens, 128), is_lora, device)
    backward *= 1 - (recipe.frozen_share or 0)
    layer_passes = size.layers / timed_batch * max(1, workload.tokens / 128)
    training = workload.trained * layer_passes * (forward + backward) * (_LORA_OVERHEAD if is_lora else 1)
    updating = math.ceil(workload.trained / recipe.batch_size) * update
    seconds = (recipe.epochs or 1) * (training + updating) + workload.tagged * layer_passes * forward
    weight_bytes = size.weights * _BYTES_A_WEIGHT * (1 if is_lora else _COPIES_WHEN_TRAINED)
    return Price(seconds + _LOADING_SECONDS, (weight_bytes + _OTHER_BYTES) / 1e9)


@cache
@mps_turns()
def _time_a_layer(size: NetworkSize, batch_size: int, tokens: int, is_frozen: bool, device: str) -> list[float]:
    """The quickest of a few steps on one random layer: forward, backward, and its update scaled to all the weights."""
    shape = {"hidden_size": size.width, "intermediate_size": size.inner_width, "num_attention_heads": 1}
    layer = RobertaLayer(RobertaConfig(attn_implementation="sdpa", **shape)).to(device)
    optimizer = torch.optim.AdamW(layer.parameters(), fused=True)
    layer.requires_grad_(not is_frozen)
    states, timings = torch.randn(batch_size, tokens, size.width, device=device, requires_grad=True), []

    def now() -> float:
        torch.zeros(1, device=device).item()  # waits for a GPU
        return time.perf_counter()

    for _ in range(4):
        began = now()
        with torch.enable_grad():
            loss = layer(states).sum()
        after_forward = now()
        loss.backward()
        after_backward = now()
        torch.nn.utils.clip_grad_norm_(layer.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        timings.append((after_forward - began, after_backward - after_forward, now() - after_backward))
    forward, backward, update = map(min, zip(*timings, strict=True))
    share = sum(weight.numel() for weight in layer.parameters()) / size.weights
    return [forward, backward, 0 if is_frozen else update / share]
