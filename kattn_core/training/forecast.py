"""What a run will do and cost, told from its base's files and its data's size, with no weights loaded."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from transformers import RobertaConfig
from transformers.models.roberta.modeling_roberta import RobertaLayer

from kattn_core.base.messages import Message, duration
from kattn_core.base.processes import mps_turns
from kattn_core.corpora.options import label_order
from kattn_core.loading import registry
from kattn_core.loading.finding import at_hand, awaits_download, base_of
from kattn_core.loading.network import loading, read_config
from kattn_core.model.devices import choose_device, device_name
from kattn_core.text.bio import parse_label
from kattn_core.training.plan import settled
from kattn_core.training.recipe import PAPER_BASE, Recipe
from kattn_core.training.type_plan import HANDFUL, TypePlan, plan_types

_BYTES_A_WEIGHT = 4
_COPIES_WHEN_TRAINED = 4  # the weight, its gradient, and AdamW's two moments
_OTHER_BYTES = 1.5e9  # the libraries, and a batch's activations
_LORA_OVERHEAD = 1.2
_LOADING_SECONDS = 20
_TOKENS_A_CHARACTER = 0.65  # of Korean, with a batch's padding
_PAPER_CONFIG = RobertaConfig(vocab_size=32_000)


@dataclass(frozen=True)
class DataSize:
    """`characters` is a sentence's mean length. `for_figures` is the size of a test corpus that comes with it."""

    types: Sequence[str]
    sentences: int
    characters: float
    for_figures: int | None = None


KLUE_SIZE = DataSize(("DT", "LC", "OG", "PS", "QT", "TI"), 21_008, 52, 5_000)


@dataclass(frozen=True)
class Forecast:
    recipe: Recipe
    types: TypePlan
    sentences: int
    seconds: float
    memory_gb: float


def forecast(asked: Recipe, data: DataSize, device: str) -> Forecast | None:
    """None if the base has yet to be downloaded, unless it is the paper's."""
    base = None if awaits_download(asked.base) else at_hand(asked.base)
    if base is None:
        return forecast_for(asked, data, device) if asked.base == PAPER_BASE else None
    order = registry.options_of(base.name).get("labels")
    named = base.config.get("id2label") or base_of(base).config.get("id2label", {})
    tagged = sorted({parse_label(label)[1] for label in (label_order(order) if order else named.values())} - {""})
    with loading(base.name):
        config, _ = read_config(base_of(base))
    return forecast_for(asked, data, device, config, tagged, base.adapter_rank)


def forecast_for(
    asked: Recipe, data: DataSize, device: str, config: Any = _PAPER_CONFIG, tagged: Sequence[str] = (), rank: int = 0
) -> Forecast:
    """For a base with this config, `tagged` types and adapter's rank. By default it is the paper's."""
    # The run itself counts the names, and asks about any slip.
    types = plan_types(tagged, dict.fromkeys(data.types, HANDFUL), asked)
    sentences = min(data.sentences, asked.limit or data.sentences)
    held_out = sentences // 10 if data.for_figures is None else data.for_figures
    trained = sentences - held_out if data.for_figures is None else sentences
    recipe = settled(asked, types, rank, trained)
    # From a tagger, the base fills in, the character head is fitted, and both models are tested.
    only_read = 2 * trained + 3 * held_out if types.heirs else held_out
    trained *= 2 if asked.edited_copies else 1

    width, layers = config.hidden_size, config.num_hidden_layers
    inner_width = getattr(config, "intermediate_size", 4 * width)
    weights = width * (config.vocab_size + layers * (4 * width + 2 * inner_width))
    tokens = 2 + round(data.characters * _TOKENS_A_CHARACTER)
    is_lora, timed_batch = bool(recipe.lora_rank), min(recipe.batch_size, 16)
    forward, backward, update = _time_a_layer(width, inner_width, timed_batch, min(tokens, 128), is_lora, device)
    backward *= 1 - (recipe.frozen_share or 0)
    layer_passes = layers / timed_batch * max(1, tokens / 128)
    training = trained * layer_passes * (forward + backward) * (_LORA_OVERHEAD if is_lora else 1)
    updating = math.ceil(trained / recipe.batch_size) * update * weights
    seconds = (recipe.epochs or 1) * (training + updating) + only_read * layer_passes * forward
    weight_bytes = weights * _BYTES_A_WEIGHT * (1 if is_lora else _COPIES_WHEN_TRAINED)
    return Forecast(recipe, types, sentences, seconds + _LOADING_SECONDS, (weight_bytes + _OTHER_BYTES) / 1e9)


def cost_of_papers_model(device: str | None) -> Message:
    expected = forecast_for(Recipe(), KLUE_SIZE, choose_device(device))
    return Message(
        "The paper's model is KLUE RoBERTa, fine-tuned on KLUE-NER. It costs a download of 450 MB, about {memory:.0f} "
        "GB of memory, and about {time} on this {device}, judging by a few measured steps. KLUE publishes an entity F1 "
        "of 0.846 for it.",
        memory=expected.memory_gb,
        time=duration(expected.seconds),
        device=device_name(choose_device(device)),
    )


@cache
@mps_turns()
def _time_a_layer(width: int, inner: int, batch_size: int, tokens: int, is_frozen: bool, device: str) -> list[float]:
    """The quickest of a few steps on one random layer: forward, backward, and the update of one weight."""
    shape = {"hidden_size": width, "intermediate_size": inner, "num_attention_heads": 1}
    layer = RobertaLayer(RobertaConfig(attn_implementation="sdpa", **shape)).to(device)
    optimizer = torch.optim.AdamW(layer.parameters(), fused=True)
    layer.requires_grad_(not is_frozen)
    states, timings = torch.randn(batch_size, tokens, width, device=device, requires_grad=True), []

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
    weights = sum(weight.numel() for weight in layer.parameters())
    return [forward, backward, 0 if is_frozen else update / weights]
