"""The network that training starts from, which keeps as much of a tagger's head as its labels allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoModelForTokenClassification, set_seed

from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress
from kattn_core.base.wording import Message, warning
from kattn_core.corpora import label_order
from kattn_core.loading import adapters, registry
from kattn_core.loading.finding import base_of, local_folder
from kattn_core.loading.labels import set_labels, tag_names
from kattn_core.loading.load import load_model, read_tagger
from kattn_core.loading.network import content_width, is_klue_roberta, loading, read_config, read_weights
from kattn_core.loading.tokenizer_files import read_tokenizer
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.model.info import short_name
from kattn_core.model.tokenizer import Tokenizer
from kattn_core.text.bio import bio_labels, parse_label
from kattn_core.text.types import klue_name
from kattn_core.training.recipe import Recipe


@dataclass(frozen=True)
class Start:
    """`keeps_head` is set if every output of the base's tagging head goes on as it was."""

    network: Any
    tokenizer: Tokenizer
    labels: list[str]
    width: int
    klue_roberta: bool
    keeps_head: bool
    notes: tuple[Message, ...]


def recorded_name(checkpoint: Checkpoint) -> str:
    """A folder by its whole path, so that the record holds from anywhere."""
    return str(checkpoint.folder) if local_folder(checkpoint.name) and checkpoint.name != "starter" else checkpoint.name


def start_from(
    base: Checkpoint, recipe: Recipe, types: Sequence[str], begun_with: list[str] | None, progress: Progress
) -> Start:
    """`begun_with` are the labels of a run that is being resumed."""
    body, name = base_of(base, progress), short_name(base.name)
    with loading(base.name):
        config, family = read_config(body)
        tokenizer = read_tokenizer([base, body], config.vocab_size, family.causal)
        _set_dropout(config, recipe.dropout)
        tagger, has_head = read_tagger(base, body, config, probeable=False)
        old_head, old_labels = tagger.network.get_submodule(family.head[-1]), _labels_of(base, config, has_head)
        keeps_head = set(bio_labels(types)) <= set(old_labels) <= set(bio_labels(_types_in(old_labels)))
        labels = begun_with or (old_labels if keeps_head else bio_labels(types))
        goes_on_with_adapter = bool(base.adapter and recipe.lora_rank)
        network = tagger.network
        if goes_on_with_adapter:
            network = read_weights(AutoModelForTokenClassification, body, config, probeable=False).network
        set_seed(recipe.seed)
        new_head, kept = _new_head(old_head, old_labels, labels, getattr(config, "initializer_range", 0.02))
        network.set_submodule(family.head[-1], new_head)
        set_labels(network.config, labels)
        network.num_labels = len(labels)
        if recipe.lora_rank:
            network = _with_lora(network, recipe, recorded_name(body), base if goes_on_with_adapter else None)
    notes = [*tokenizer.notes, *_head_notes(name, has_head, labels, kept)]
    if old_labels:
        notes += _change_notes(base, recipe, old_labels, labels)
    if goes_on_with_adapter and base.adapter.get("r") != recipe.lora_rank:
        notes.append(
            warning(
                "Warning: {name} is an adapter of rank {rank}, and training goes on with that rank.",
                name=name,
                rank=base.adapter.get("r"),
            )
        )
    if tagger.unused:
        notes.append(
            warning(
                "Warning: these weights of {name} are not used, and are left behind: {weights}.",
                name=name,
                weights=", ".join(tagger.unused[:4]),
            )
        )
    width = content_width(config, family, tokenizer)
    return Start(
        network, tokenizer, labels, width, is_klue_roberta(config, tokenizer), labels == old_labels, tuple(notes)
    )


def _labels_of(base: Checkpoint, config: Any, has_head: bool) -> list[str]:
    order = registry.options_of(base.name).get("labels")
    own = label_order(order) if order else [config.id2label[index] for index in range(config.num_labels)]
    return list(tag_names(base.name, own if has_head else ())[0])


def _types_in(labels: Sequence[str]) -> list[str]:
    return sorted({parse_label(label)[1] for label in labels} - {""})


def _new_head(
    old: torch.nn.Linear, old_labels: Sequence[str], labels: Sequence[str], spread: float
) -> tuple[torch.nn.Linear, list[str]]:
    """A head for `labels`, and those of them that took their weights from the old one, by name or by a synonym."""
    head = torch.nn.Linear(old.in_features, len(labels), bias=old.bias is not None).requires_grad_(False)
    head.weight.normal_(std=spread)
    if head.bias is not None:
        head.bias.zero_()
    parsed = [parse_label(label) for label in old_labels]
    by_synonym = {(role, klue_name(kind)): index for index, (role, kind) in enumerate(parsed)}
    kept = []
    for index, label in enumerate(labels):
        role, kind = parse_label(label)
        row = old_labels.index(label) if label in old_labels else by_synonym.get((role, klue_name(kind)))
        if row is not None:
            kept.append(label)
            for new, own in zip(head.parameters(), old.parameters(), strict=True):
                new[index] = own[row].detach()
    return head.requires_grad_(True), kept


def _head_notes(name: str, has_head: bool, labels: Sequence[str], kept: Sequence[str]) -> list[Message]:
    if not has_head:
        return []
    if len(kept) == len(labels):
        return [Message("Training goes on from the tagging head of {name}.", name=name)]
    new_types = _types_in([label for label in labels if label not in kept])
    return [
        warning(
            "Warning: the tagging head of {name} has no named labels for {types}, so those start from nothing, and "
            "need more than a short run.",
            name=name,
            types=", ".join(new_types),
        )
    ]


def _change_notes(base: Checkpoint, recipe: Recipe, old_labels: Sequence[str], labels: Sequence[str]) -> list[Message]:
    """Where the new tagger will differ from the one that it goes on from, however short the run."""
    name, notes, kept = short_name(base.name), [], set(map(klue_name, _types_in(labels)))
    if dropped := [kind for kind in _types_in(old_labels) if klue_name(kind) not in kept]:
        notes.append(
            warning(
                "Warning: the data's labels differ from those of {name}, so the new model won't tag {types}. To keep "
                "them, use that model's own names for the types.",
                name=name,
                types=", ".join(dropped),
            )
        )
    if not recipe.first_subwords and load_model(base.name, device="cpu", tagging="tokens").info.subwords != "all":
        notes.append(
            warning(
                "Warning: {name} tags only a word's first subword, and this run labels every token, which a short run "
                "won't teach it. To keep its rule, turn on {setting}.",
                name=name,
                setting=Recipe.named("first_subwords"),
            )
        )
    return notes


def _set_dropout(config: Any, dropout: float | None) -> None:
    for name, value in config.to_dict().items():
        if dropout is not None and ("dropout" in name or name.endswith("pdrop")) and isinstance(value, float):
            setattr(config, name, dropout)


def _with_lora(network: Any, recipe: Recipe, base_name: str, earlier: Checkpoint | None) -> Any:
    from peft import LoraConfig, PeftConfig, get_peft_model

    heads = ["classifier", "score"]  # the tagging head is trained whole
    alpha = recipe.lora_alpha or 2 * recipe.lora_rank
    settings = LoraConfig(
        task_type="TOKEN_CLS", r=recipe.lora_rank, lora_alpha=alpha, target_modules="all-linear", exclude_modules=heads
    )
    if earlier:
        settings = PeftConfig.from_pretrained(str(earlier.folder))
        settings.task_type, settings.inference_mode = "TOKEN_CLS", False
    network.name_or_path = network.config.name_or_path = base_name  # PEFT would record the cache's path
    tuned = get_peft_model(network, settings)
    if earlier:
        _load_adapter(tuned, earlier, heads)
    return tuned


def _load_adapter(tuned: Any, earlier: Checkpoint, heads: Sequence[str]) -> None:
    """All but its tagging head, which is in place already."""
    from peft import get_peft_model_state_dict, set_peft_model_state_dict

    own = get_peft_model_state_dict(tuned)
    given = {key: value for key, value in adapters.adapter_weights(earlier).items() if key.split(".")[-2] not in heads}
    if strange := sorted(given.keys() - own.keys()):
        raise InputError(
            "Can't go on training the adapter {name}: {weight} has no place in it. Set the LoRA rank to 0.",
            name=earlier.name,
            weight=strange[0],
        )
    set_peft_model_state_dict(tuned, own | given)
