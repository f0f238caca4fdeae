"""Loading a checkpoint, full or PEFT, and finding out what it can do."""

import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForTokenClassification

from kattn_core.attention.families import Family
from kattn_core.attention.probe import IMPLEMENTATION
from kattn_core.attention.weighting import output_projections
from kattn_core.checkpoints import registry
from kattn_core.checkpoints.checkpoint import Checkpoint, find
from kattn_core.checkpoints.info import PRECISIONS, SUBWORD_RULES, ModelInfo
from kattn_core.checkpoints.model import Model
from kattn_core.checkpoints.network import (
    choose_device,
    content_width,
    is_klue_roberta,
    loading,
    read_config,
    read_tokenizer,
    read_weights,
)
from kattn_core.checkpoints.subwords import tags_first_subwords_only
from kattn_core.corpora import KLUE_ORDERS
from kattn_core.errors import InputError
from kattn_core.progress import Progress, silent
from kattn_core.text.bio import OUTSIDE, parse_label

LOADING = threading.RLock()  # transformers patches torch globally while it loads


def load_model(
    name: str | Path | None = None,
    *,
    device: str | None = None,
    labels: str | None = None,
    subwords: str | None = None,
    precision: str = "float32",
    progress: Progress = silent,
) -> Model:
    """Load a folder or hub name; by default the KLUE RoBERTa that you trained last, or else the starter.

    `labels` names the outputs of a checkpoint that has only LABEL_0, LABEL_1...: "klue-hub", "klue-baseline" or
    the tags with commas between. `subwords` says which tokens it was trained to tag: "all", "first" or "first-split".
    """
    name = registry.default() if name is None else str(name)
    saved = registry.added().get(registry.listed_name(name), {})
    labels, subwords = labels or saved.get("labels"), subwords or saved.get("subwords")
    if subwords not in (None, *SUBWORD_RULES):
        raise InputError(f"{subwords!r} is not a subword rule. Choose from: {', '.join(SUBWORD_RULES)}.")
    if precision not in PRECISIONS:
        raise InputError(f"{precision!r} is not a precision. Choose from: {', '.join(PRECISIONS)}.")
    device = choose_device(device)
    checkpoint = find(name, progress)
    body = base_of(checkpoint, progress) if checkpoint.adapter else checkpoint
    with LOADING, loading(name):
        config, family = read_config(body)
        network, has_head = _with_adapter(checkpoint, body, config) if checkpoint.adapter else _full(body, config)
        model = assemble(checkpoint, body, network, family)
        network.to(device, getattr(torch, precision))
    own_names = [config.id2label[index] for index in range(config.num_labels)]
    names, why_not = _tag_names(name, (model.check_label_order(labels) or own_names) if has_head else ())
    recipe = checkpoint.record.get("recipe")
    rule = subwords or ("first" if recipe and recipe["first_subwords"] else "all")
    info = replace(model.info, labels=names, subwords=rule, precision=precision)
    model = replace(model, info=info, has_head=has_head, why_not_tagging=why_not)
    if precision != "float32":
        model = replace(model, notes=(f"The model ran in {precision}, so the figures differ a little from float32's.",))
    if model.tags and not subwords and not recipe and tags_first_subwords_only(model):
        note = (
            f"{name} breaks entities up inside words, as a tagger trained on first subwords does, so each word takes "
            "the tag of its first subword. To read every token's own tag, set its subword rule to `all`."
        )
        model = replace(model, info=replace(model.info, subwords="first-split"), notes=(*model.notes, note))
    return model


def assemble(checkpoint: Checkpoint, body: Checkpoint, network: Any, family: Family) -> Model:
    """A model that doesn't tag yet, around a loaded network."""
    config = network.config
    tokenizer = read_tokenizer([checkpoint, body], config, family)
    info = ModelInfo(
        name=checkpoint.name,
        revision="+".join(found.revision() for found in dict.fromkeys([checkpoint, body])),
        family=family.name,
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        causal=family.causal,
        klue_roberta=is_klue_roberta(config, tokenizer),
        labels=(),
        subwords="all",
        signature=_signature(network, family),
    )
    network.eval().requires_grad_(False)
    return Model(info, checkpoint, network, tokenizer, family, content_width(config, family, tokenizer))


def base_of(adapter: Checkpoint, progress: Progress) -> Checkpoint:
    if not adapter.base:
        raise InputError(f"The adapter {adapter.name} names no base model. Set base_model_name_or_path in its config.")
    base = find(adapter.base, progress)
    if base.adapter:
        raise InputError(f"The base of {adapter.name}, {base.name}, is an adapter too. Merge that one first.")
    return base


def _full(checkpoint: Checkpoint, config: Any) -> tuple[Any, bool]:
    # A sentence classifier's weights have the same names as a tagger's, so the architecture has to agree too.
    is_tagger = all(name.endswith("ForTokenClassification") for name in config.architectures or ())
    network, made_up = read_weights(
        AutoModelForTokenClassification, checkpoint, config, attn_implementation=IMPLEMENTATION
    )
    return network, is_tagger and not made_up


def _with_adapter(checkpoint: Checkpoint, base: Checkpoint, config: Any) -> tuple[Any, bool]:
    from peft import PeftConfig, PeftModel, load_peft_weights

    settings = PeftConfig.from_pretrained(str(checkpoint.folder))
    if settings.is_prompt_learning:
        raise InputError(f"{checkpoint.name} adds virtual tokens, which can't be scored. Use a LoRA adapter.")
    weights = load_peft_weights(str(checkpoint.folder), device="cpu")
    head = [value for key, value in weights.items() if re.search(r"\.(classifier|score)\.weight$", key)]
    brings_head = bool(head) and settings.task_type in (None, "TOKEN_CLS")
    if head:
        known = [checkpoint.record.get("labels"), _in_order(checkpoint.config), _in_order(base.config)]
        numbered = [f"LABEL_{index}" for index in range(len(head[0]))]
        config.id2label = dict(enumerate(next((n for n in known if n and len(n) == len(numbered)), numbered)))
        config.label2id = {label: index for index, label in config.id2label.items()}
    network, base_has_head = _full(base, config)
    settings.task_type = "TOKEN_CLS" if head else None
    tuned = PeftModel.from_pretrained(network, str(checkpoint.folder), config=settings, torch_device="cpu")
    loaded = {key.replace(".default", "").replace(".modules_to_save", "") for key in tuned.state_dict()}
    if unused := sorted(key for key in weights if "lora_" in key and key.removesuffix(".weight") not in _stems(loaded)):
        raise InputError(
            f"{checkpoint.name} doesn't fit {base.name} as a tagger: {unused[0]} has no place in it. "
            "Merge the adapter into its base with PEFT, and load the result."
        )
    return tuned.merge_and_unload(), brings_head or (base_has_head and not head)


def _stems(keys: set[str]) -> set[str]:
    return {key.removesuffix(".weight") for key in keys}


def _in_order(config: dict[str, Any]) -> list[str]:
    return [label for _, label in sorted(config.get("id2label", {}).items(), key=lambda item: int(item[0]))]


def _tag_names(model: str, own: Sequence[str]) -> tuple[tuple[str, ...], str]:
    """The tag of each output, or none and the reason."""
    if not own:
        return (), f"{model} has no trained tagging head. Choose a tagger, or give it labelled spans to score."
    if all(re.fullmatch(r"(LABEL_)?\d+", label) for label in own):
        return (), (
            f"{model} has {len(own)} labels with numbers for names. Give their order (--labels, or the Models page): "
            f"{' or '.join(KLUE_ORDERS)}, or the tags with commas between. `kattn labels --data FILE` shows which fits."
        )
    if any(parse_label(label)[1] for label in own):
        return tuple(own), ""
    if OUTSIDE in own and len(own) > 1:  # the IO scheme: bare types
        return tuple(label if label == OUTSIDE else f"I-{label}" for label in own), ""
    return (), f"The labels of {model} ({', '.join(own[:5])}) are not entity tags. Choose a tagger with BIO labels."


def _signature(network: Any, family: Family) -> tuple[float, ...]:
    weights = output_projections(network, family)[0]
    rows, columns = (np.random.default_rng(axis).integers(size, size=256) for axis, size in enumerate(weights.shape))
    return tuple(round(value, 5) for value in weights[rows, columns].tolist())
