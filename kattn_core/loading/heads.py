"""Reading a checkpoint's network with the head that it was trained with."""

import copy
from dataclasses import replace
from typing import Any

import transformers
from transformers import AutoModelForPreTraining, AutoModelForTokenClassification

from kattn_core.loading import adapters
from kattn_core.loading.crf import is_crf
from kattn_core.loading.labels import set_labels
from kattn_core.loading.network import Weights, read_weights
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.model.families import Family
from kattn_core.tasks.table import TASKS

_FOR_THE_NEXT_SENTENCE = ("seq_relationship", "pooler")


def read_network(checkpoint: Checkpoint, body: Checkpoint, config: Any, family: Family) -> tuple[Weights, str | None]:
    """With its task, or None if it has no trained head. transformers would make one up without a word."""
    claimed = _claimed_task(checkpoint, config)
    if claimed not in (None, "name") and (weights := _read_for(str(claimed), checkpoint, body, config, family)):
        return weights, claimed
    tagger, has_head = read_tagger(checkpoint, body, config)
    if has_head:
        return tagger, "name"
    if claimed is None and (weights := _read_for("mask", checkpoint, body, config, family)):
        return weights, "mask"
    return tagger, None


def read_tagger(checkpoint: Checkpoint, body: Checkpoint, config: Any, probeable: bool = True) -> tuple[Weights, bool]:
    """The network with any adapter merged in, and whether its tagging head is a trained one."""
    tuned = adapters.adapter_weights(checkpoint) if checkpoint.adapter else {}
    if labels := adapters.head_labels(checkpoint, body, tuned):
        set_labels(config, labels)
    # A sentence classifier's weights have the same names as a tagger's, so the architecture has to agree too.
    is_tagger = all(name.endswith("ForTokenClassification") for name in config.architectures or ())
    weights = read_weights(AutoModelForTokenClassification, body, config, probeable)
    if checkpoint.adapter:
        weights = replace(weights, network=adapters.merged(weights.network, checkpoint, tuned, bool(labels)))
    if labels:
        return weights, checkpoint.adapter.get("task_type") in (None, "TOKEN_CLS")
    return weights, (is_tagger or any(map(is_crf, weights.unused))) and not weights.made_up


def _claimed_task(checkpoint: Checkpoint, config: Any) -> str | None:
    if checkpoint.adapter:
        kind = checkpoint.adapter.get("task_type")
        return next((name for name, task in TASKS.items() if kind and task.adapter_type == kind), "name")
    architectures = config.architectures or ()
    return next((name for name, task in TASKS.items() if any(a.endswith(task.heads) for a in architectures)), None)


def _read_for(task: str, checkpoint: Checkpoint, body: Checkpoint, config: Any, family: Family) -> Weights | None:
    """None unless the checkpoint holds that task's head, whole, and nothing more."""
    if task in ("mask", "next") and family.causal != (task == "next"):
        return None
    config, tuned = copy.deepcopy(config), adapters.adapter_weights(checkpoint) if checkpoint.adapter else {}
    if labels := adapters.head_labels(checkpoint, body, tuned):
        set_labels(config, labels)
    if task == "class" and config.pad_token_id is None:
        config.pad_token_id = -1  # without one, a decoder's classifier takes only one row at a time
    is_bert = task == "mask" and family.name == "BERT"
    auto_class = AutoModelForPreTraining if is_bert else getattr(transformers, TASKS[task].auto_class)
    weights = read_weights(auto_class, body, config)
    lacking = {name for name in weights.made_up if not any(key.endswith(f".{name}") for key in tuned)}
    if weights.unused or any(
        not (is_bert and any(part in name for part in _FOR_THE_NEXT_SENTENCE)) for name in lacking
    ):
        return None
    return (
        replace(weights, network=adapters.merged(weights.network, checkpoint, tuned, bool(labels)))
        if tuned
        else weights
    )
