"""The network that training starts from, which keeps all that a tagger has learnt."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, set_seed

from kattn_core.base.arrays import Floats
from kattn_core.base.messages import InputError, Message, Progress, warning
from kattn_core.loading.finding import base_of, recorded_name
from kattn_core.loading.heads import adapter_weights, read_tagger, set_labels
from kattn_core.loading.network import loading, read_config, read_weights
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.tasks.names.token_layer import outside_label
from kattn_core.text.bio import OUTSIDE, bio_labels, parse_label
from kattn_core.training.plan import RunPlan
from kattn_core.training.recipe import Recipe

_NEW_TAG_HANDICAP = 4.0  # in logits


@dataclass(frozen=True)
class Start:
    """`anchors` are the plan's, as [token, label], with NaN for a new label."""

    network: Any
    labels: list[str]
    anchors: list[Floats]
    notes: tuple[Message, ...]


def start_from(plan: RunPlan, begun_with: list[str] | None, progress: Progress) -> Start:
    """`begun_with` are the labels of a run that is being resumed."""
    base, recipe, old_labels = plan.base.checkpoint, plan.recipe, plan.base.info.labels
    body, name = base_of(base, progress), plan.base_name
    labels = bio_labels(plan.types.all)
    labels = next(list(order) for order in (begun_with or (), old_labels, labels) if sorted(order) == sorted(labels))
    with loading(base.name):
        config, family = read_config(body)
        _set_dropout(config, recipe.dropout)
        tagger, _ = read_tagger(base, body, config, probeable=False)
        old_head = tagger.network.get_submodule(family.head[-1])
        goes_on_with_adapter = bool(base.adapter and recipe.lora_rank)
        network = tagger.network
        if goes_on_with_adapter:
            network = read_weights(AutoModelForTokenClassification, body, config, probeable=False).network
        set_seed(recipe.seed)
        rows = _old_rows(old_labels, plan.types.heirs)
        spread = getattr(config, "initializer_range", 0.02)
        head = _new_head(old_head, rows, labels, spread)
        if recipe.lora_rank and not rows and head.bias is not None:
            head.bias.data = _log_shares(plan, labels)
        network.set_submodule(family.head[-1], head)
        set_labels(network.config, labels)
        network.num_labels = len(labels)
        encoder = network.base_model  # LoRA changes it in place
        if recipe.lora_rank:
            network = _with_lora(network, recipe, recorded_name(body), base if goes_on_with_adapter else None)
        _freeze(encoder, encoder.get_submodule(family.blocks), recipe.frozen_share or 0)
    notes = []
    if goes_on_with_adapter and base.adapter_rank != recipe.lora_rank:
        rank = base.adapter_rank
        notes.append(warning("{name} is an adapter of rank {rank}, and goes on at that rank.", name=name, rank=rank))
    if tagger.unused:
        unused = ", ".join(tagger.unused[:4])
        notes.append(warning("These weights of {name} are left behind: {weights}.", name=name, weights=unused))
    columns = [rows.get(label, -1) for label in labels]
    anchors = [np.pad(scores, ((0, 0), (0, 1)), constant_values=np.nan)[:, columns] for scores in plan.anchors]
    return Start(network, labels, anchors, tuple(notes))


def _old_rows(old_labels: Sequence[str], heirs: Mapping[str, str]) -> dict[str, int]:
    """The base's output for each tag, by the tag's name in the new model."""
    rows = {OUTSIDE: row} if (row := outside_label(old_labels)) is not None else {}
    for row, (role, kind) in enumerate(map(parse_label, old_labels)):
        if kind in heirs:
            rows[f"{role}-{heirs[kind]}"] = row
    return rows


def _new_head(old: torch.nn.Linear, rows: Mapping[str, int], labels: Sequence[str], spread: float) -> torch.nn.Linear:
    """A new tag starts a little behind O, which its names have had so far. So at first the model tags as it did."""
    head = torch.nn.Linear(old.in_features, len(labels)).requires_grad_(False)
    head.weight.normal_(std=spread)
    head.bias.zero_()
    for index, label in enumerate(labels):
        if (row := rows.get(label, rows.get(OUTSIDE))) is not None:
            head.weight[index] = old.weight[row].detach()
            head.bias[index] = 0 if old.bias is None else old.bias[row].detach()
            head.bias[index] -= 0 if label in rows else _NEW_TAG_HANDICAP
    if old.bias is None:
        head.bias = None
    return head.requires_grad_(True)


def _log_shares(plan: RunPlan, labels: Sequence[str]) -> torch.Tensor:
    """A bias that already knows how common each tag is. Else an adapter learns that by making all tokens alike."""
    some = plan.taught.select(sample=1000)
    counts = Counter(tag for sentence in some for tag in plan.base.tokenizer(sentence.text).tags(sentence.spans or ()))
    return torch.tensor([counts[label] + 1.0 for label in labels]).log().log_softmax(dim=0)


def _set_dropout(config: Any, dropout: float | None) -> None:
    for name, value in config.to_dict().items():
        if dropout is not None and ("dropout" in name or name.endswith("pdrop")) and isinstance(value, float):
            setattr(config, name, dropout)


def _freeze(encoder: torch.nn.Module, layers: Sequence[torch.nn.Module], share: float) -> None:
    """The first layers, and the embeddings before them."""
    if count := int(share * len(layers)):
        first_to_train = next(layers[count].parameters())
        for weight in takewhile(lambda weight: weight is not first_to_train, encoder.parameters()):
            weight.requires_grad_(False)


def _with_lora(network: Any, recipe: Recipe, base_name: str, earlier: Checkpoint | None) -> Any:
    from peft import LoraConfig, PeftConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict

    heads = ["classifier", "score"]  # the tagging head is trained whole
    alpha = recipe.lora_alpha or 2 * (recipe.lora_rank or 0)
    settings = LoraConfig(
        task_type="TOKEN_CLS", r=recipe.lora_rank, lora_alpha=alpha, target_modules="all-linear", exclude_modules=heads
    )
    if earlier:
        settings = PeftConfig.from_pretrained(str(earlier.folder))
        settings.task_type, settings.inference_mode = "TOKEN_CLS", False
    network.name_or_path = network.config.name_or_path = base_name  # PEFT would record the cache's path
    tuned = get_peft_model(network, settings)
    if earlier is None:
        return tuned
    initial = get_peft_model_state_dict(tuned)  # with its tagging head, which is in place already
    given = {key: value for key, value in adapter_weights(earlier).items() if key.split(".")[-2] not in heads}
    if strange := sorted(given.keys() - initial.keys()):
        raise InputError(
            "Can't go on training the adapter {name}: {weight} has no place in it. Set the LoRA rank to 0.",
            name=earlier.name,
            weight=strange[0],
        )
    set_peft_model_state_dict(tuned, initial | given)
    return tuned
