"""What training the paper's model costs on this device, from a few measured steps and before any download."""

import math
import time
from dataclasses import dataclass
from functools import cache

import torch
from transformers import RobertaConfig
from transformers.models.roberta.modeling_roberta import RobertaLayer

from kattn_core.model.mps import mps_turns
from kattn_core.training.recipe import Recipe

PUBLISHED_F1 = 0.846
DOWNLOAD_MB = 450
_SENTENCES, _TEST_SENTENCES, _TOKENS = 21_008, 5_000, 33  # KLUE-NER's, and a padded sentence's mean length
_LAYERS, _WEIGHTS = 12, 110_000_000
_BYTES_A_WEIGHT = 16  # the weight, its gradient, and AdamW's two moments
_OTHER_BYTES = 1.5e9  # the libraries, and a batch's activations


@dataclass(frozen=True)
class Price:
    seconds: float
    memory_gb: float


@cache
def price_of(recipe: Recipe, device: str) -> Price:
    layer_seconds, update_seconds = _time_a_layer(recipe.batch_size, device)
    steps = math.ceil((recipe.limit or _SENTENCES) / recipe.batch_size) * recipe.epochs
    testing = _TEST_SENTENCES / recipe.batch_size * _LAYERS * layer_seconds / 3  # with no backward pass
    seconds = steps * (_LAYERS * layer_seconds + update_seconds) + testing
    return Price(seconds, (_WEIGHTS * _BYTES_A_WEIGHT + _OTHER_BYTES) / 1e9)


@mps_turns()
def _time_a_layer(batch_size: int, device: str) -> tuple[float, float]:
    """The quickest of a few steps on one random layer: its passes, and its update scaled to all the weights."""
    layer = RobertaLayer(RobertaConfig(attn_implementation="sdpa")).to(device)
    optimizer = torch.optim.AdamW(layer.parameters(), fused=True)
    states, passes, updates = torch.randn(batch_size, _TOKENS, 768, device=device, requires_grad=True), [], []

    def now() -> float:
        torch.zeros(1, device=device).item()  # waits for a GPU
        return time.perf_counter()

    for _ in range(4):
        began = now()
        with torch.enable_grad():
            layer(states).sum().backward()
        passes.append((middle := now()) - began)
        torch.nn.utils.clip_grad_norm_(layer.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        updates.append(now() - middle)
    return min(passes), min(updates) * _WEIGHTS / sum(weight.numel() for weight in layer.parameters())
