"""Reading a checkpoint's network with the head that it was trained with."""

import copy
from typing import Any

import transformers

from kattn_core.loading import adapters
from kattn_core.loading.crf import is_crf
from kattn_core.loading.labels import set_labels
from kattn_core.loading.network import Weights, read_weights
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.model.families import Family
from kattn_core.tasks.table import TASKS

_AUTO_CLASSES = {
    "name": transformers.AutoModelForTokenClassification,
    "mask": transformers.AutoModelForMaskedLM,
    "next": transformers.AutoModelForCausalLM,
    "class": transformers.AutoModelForSequenceClassification,
    "answer": transformers.AutoModelForQuestionAnswering,
}
_FOR_THE_NEXT_SENTENCE = ("seq_relationship", "pooler")


def read_network(
    checkpoint: Checkpoint, body: Checkpoint, config: Any, family: Family, precision: str
) -> tuple[Weights, str | None]:
    """With its task, or None if it has no trained head. transformers would make one up without a word."""
    claimed = _claimed_task(checkpoint, config)
    if claimed and claimed != "name" and (weights := _read_for(claimed, checkpoint, body, config, family, precision)):
        return weights, claimed
    tagger, has_head = read_tagger(checkpoint, body, config, precision=precision)
    if has_head:
        return tagger, "name"
    if claimed is None and (weights := _read_for("mask", checkpoint, body, config, family, precision)):
        return weights, "mask"
    return tagger, None


def read_tagger(
    checkpoint: Checkpoint, body: Checkpoint, config: Any, probeable: bool = True, precision: str = "float32"
) -> tuple[Weights, bool]:
    """The network with any adapter merged in, and whether its tagging head is a trained one."""
    tuned = adapters.adapter_weights(checkpoint)
    if labels := adapters.head_labels(checkpoint, body, tuned):
        set_labels(config, labels)
    # A sentence classifier's weights have the same names as a tagger's, so the architecture has to agree too.
    is_tagger = all(name.endswith("ForTokenClassification") for name in config.architectures or ())
    weights = read_weights(_AUTO_CLASSES["name"], body, config, probeable, precision)
    if tuned:
        adapters.merge(weights.network, checkpoint, tuned, "TOKEN_CLS" if labels else None)
    if labels:
        return weights, checkpoint.adapter.get("task_type") in (None, "TOKEN_CLS")
    return weights, (is_tagger or any(map(is_crf, weights.unused))) and not weights.made_up


def _claimed_task(checkpoint: Checkpoint, config: Any) -> str | None:
    """An adapter that names no task notes the class of the model that it was put on."""
    if kind := checkpoint.adapter.get("task_type"):
        return next((name for name, task in TASKS.items() if task.adapter_type == kind), "name")
    classes, otherwise = config.architectures or [], None
    if checkpoint.adapter:
        classes, otherwise = [(checkpoint.adapter.get("auto_mapping") or {}).get("base_model_class", "")], "name"
    return next((name for name, task in TASKS.items() if any(c.endswith(task.heads) for c in classes)), otherwise)


def _read_for(
    task: str, checkpoint: Checkpoint, body: Checkpoint, config: Any, family: Family, precision: str
) -> Weights | None:
    """None unless the checkpoint holds that task's head, whole, and nothing more."""
    if task in ("mask", "next") and family.causal != (task == "next"):
        return None
    config, tuned = copy.deepcopy(config), adapters.adapter_weights(checkpoint)
    if labels := adapters.head_labels(checkpoint, body, tuned):
        set_labels(config, labels)
    if task == "answer":
        config.num_labels = 2  # a start and an end, whatever an adapter's base had
    if task == "class" and config.pad_token_id is None:
        config.pad_token_id = -1  # without one, a decoder's classifier takes only one row at a time
    is_bert = task == "mask" and family.name == "BERT"
    auto_class = transformers.AutoModelForPreTraining if is_bert else _AUTO_CLASSES[task]
    weights = read_weights(auto_class, body, config, precision=precision)
    lacking = [name for name in weights.made_up if f"{adapters.PEFT_PREFIX}{name}" not in tuned]
    if is_bert:
        lacking = [name for name in lacking if not any(part in name for part in _FOR_THE_NEXT_SENTENCE)]
    if weights.unused or lacking:
        return None
    if tuned:
        adapters.merge(weights.network, checkpoint, tuned, checkpoint.adapter.get("task_type"))
    return weights
