"""Reading a checkpoint's network with the head that it was trained with, any adapter merged in, and any CRF."""

import copy
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, Message, flag
from kattn_core.loading.network import Weights, read_weights, stored_weights
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.model.info import Family
from kattn_core.tasks.table import TASKS
from kattn_core.text.bio import OUTSIDE, Chain, parse_label
from kattn_core.text.types import UNNAMED

_LAYOUTS = (("start_transitions", "transitions", "end_transitions"), ("start_trans", "trans_matrix", "end_trans"))
_ALLOWED_MOVES = "_constraint_mask"  # AllenNLP's, with a row for the start and a column for the end
PEFT_PREFIX = "base_model.model."
_AUTO_CLASSES = {
    "name": transformers.AutoModelForTokenClassification,
    "mask": transformers.AutoModelForMaskedLM,
    "next": transformers.AutoModelForCausalLM,
    "class": transformers.AutoModelForSequenceClassification,
    "answer": transformers.AutoModelForQuestionAnswering,
}
_FOR_THE_NEXT_SENTENCE = ("seq_relationship", "pooler")


def set_labels(config: Any, labels: Sequence[str]) -> None:
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: index for index, label in enumerate(labels)}


def tag_names(model: str, configured: Sequence[str]) -> tuple[tuple[str, ...], Message | None]:
    """The tag of each output, or none and the reason."""
    if not configured:
        return (), Message(
            "{model} has no trained tagging head. Choose a tagger, or give it labelled spans to score.", model=model
        )
    if all(re.fullmatch(r"(LABEL_)?\d+", label) for label in configured):
        advice = flag(
            "Give their order with --labels: klue-hub or klue-baseline, or the tags with commas between. "
            "`kattn labels --data FILE` shows which fits.",
            Message("Give their order on the Models page, under Add a model."),
        )
        return (), Message(
            "{model} has {count} labels with numbers for names. {advice}",
            model=model,
            count=len(configured),
            advice=advice,
        )
    if any(parse_label(label)[1] for label in configured):
        return tuple(configured), None
    if OUTSIDE in configured and len(configured) > 1:
        has_only_roles = set(configured) <= set("OBIESLU")
        template = f"{{}}-{UNNAMED}" if has_only_roles else "I-{}"  # else the IO scheme, with bare types
        return tuple(label if label == OUTSIDE else template.format(label) for label in configured), None
    return (), Message(
        "The labels of {model} ({labels}) are not entity tags. Choose a tagger with BIO labels.",
        model=model,
        labels=", ".join(configured[:5]),
    )


def is_crf(weight: str) -> bool:
    return "crf" in weight.lower()


def read_crf(checkpoint: Checkpoint, weights: Sequence[str], label_count: int) -> Chain | None:
    """None unless `weights` are the whole of a CRF in a known layout. Others differ in which way their matrix runs."""
    names = {weight.rpartition(".")[2]: weight for weight in weights}
    layout = next((layout for layout in _LAYOUTS if set(layout) == names.keys() - {_ALLOWED_MOVES}), None)
    if layout is None:
        return None
    stored = stored_weights(checkpoint)
    saved = {part: stored[name].double().numpy() for part, name in names.items() if name in stored}
    shapes = [saved[part].shape for part in layout if part in saved]
    if shapes != [(label_count,), (label_count, label_count), (label_count,)]:
        return None
    start, moves, end = (saved[part] for part in layout)
    penalty = np.where(saved.get(_ALLOWED_MOVES, np.ones((label_count + 2, label_count + 2))), 0, -1e4)
    return Chain(start + penalty[-2, :-2], moves + penalty[:-2, :-2], end + penalty[:-2, -1])


def adapter_weights(checkpoint: Checkpoint) -> dict[str, Tensor]:
    """Empty for a full model."""
    return stored_weights(checkpoint) if checkpoint.adapter else {}


def head_labels(adapter: Checkpoint, base: Checkpoint, weights: dict[str, Tensor]) -> list[str]:
    """The labels of the head that the adapter brings; none if it brings no head."""
    head = [value for key, value in weights.items() if re.search(r"\.(classifier(\.out_proj)?|score)\.weight$", key)]
    if not head:
        return []
    known = [adapter.record.get("labels"), _in_order(adapter.config), _in_order(base.config)]
    numbered = [f"LABEL_{index}" for index in range(len(head[0]))]
    return next((names for names in known if names and len(names) == len(numbered)), numbered)


def merge(network: Any, adapter: Checkpoint, weights: dict[str, Tensor], task_type: str | None) -> None:
    """In place. `task_type` is PEFT's name for the network's head, if the adapter brings one."""
    from peft import PeftConfig, PeftModel

    settings = PeftConfig.from_pretrained(str(adapter.folder))
    if settings.is_prompt_learning:
        raise InputError("{name} adds virtual tokens, which can't be scored. Use a LoRA adapter.", name=adapter.name)
    settings.task_type = task_type
    with warnings.catch_warnings(action="ignore"):  # about tied weights, which we see to
        tuned = PeftModel.from_pretrained(network, str(adapter.folder), config=settings, torch_device="cpu")
    places = {_stem(key.replace(".default", "").replace(".modules_to_save", "")) for key in tuned.state_dict()}
    if unused := sorted(key for key in weights if ("lora_" in key or ".crf." in key) and _stem(key) not in places):
        raise InputError(
            "{name} doesn't fit {base} as a tagger: {weight} has no place in it. Merge the adapter into its base with "
            "PEFT, and load the result.",
            name=adapter.name,
            base=str(adapter.base),
            weight=unused[0],
        )
    _untie(network)
    with warnings.catch_warnings(action="ignore"):
        tuned.merge_and_unload().requires_grad_(True)  # PEFT froze the base, which training may go on from


def _untie(network: Any) -> None:
    """Gives each module a weight of its own. A change merged into a shared one would reach both its users."""
    seen = set()
    for module in network.modules():
        if isinstance(weight := module._parameters.get("weight"), Tensor):
            if weight.data_ptr() in seen:
                module.weight = torch.nn.Parameter(weight.detach().clone())
            seen.add(weight.data_ptr())


def _stem(key: str) -> str:
    return key.removesuffix(".weight")


def _in_order(config: Json) -> list[str]:
    return [label for _, label in sorted(config.get("id2label", {}).items(), key=lambda item: int(item[0]))]


def read_network(
    checkpoint: Checkpoint, body: Checkpoint, config: Any, family: Family, precision: str
) -> tuple[Weights, str | None]:
    """With its task, or None if it has no trained head. transformers would make one up without a word."""
    if "Pooling" in dict(checkpoint.modules):  # whatever head its architecture names is not in use
        return read_tagger(checkpoint, body, config, precision=precision)[0], "similar"
    claimed = _claimed_task(checkpoint, config)
    if claimed and claimed != "name" and (weights := _read_for(claimed, checkpoint, body, config, family, precision)):
        return weights, claimed
    tagger, has_head = read_tagger(checkpoint, body, config, precision=precision)
    if has_head:
        return tagger, "name"
    if claimed is None and (weights := _read_for("mask", checkpoint, body, config, family, precision)):
        return weights, "mask"
    return tagger, "similar" if checkpoint.modules[1:] else None


def read_tagger(
    checkpoint: Checkpoint, body: Checkpoint, config: Any, probeable: bool = True, precision: str = "float32"
) -> tuple[Weights, bool]:
    """The network with any adapter merged in, and whether its tagging head is a trained one."""
    tuned = adapter_weights(checkpoint)
    if labels := head_labels(checkpoint, body, tuned):
        set_labels(config, labels)
    # A sentence classifier's weights have the same names as a tagger's, so the architecture has to agree too.
    is_tagger = all(name.endswith("ForTokenClassification") for name in config.architectures or ())
    weights = read_weights(_AUTO_CLASSES["name"], body, config, probeable, precision)
    if tuned:
        merge(weights.network, checkpoint, tuned, "TOKEN_CLS" if labels else None)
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
    config, tuned = copy.deepcopy(config), adapter_weights(checkpoint)
    if labels := head_labels(checkpoint, body, tuned):
        set_labels(config, labels)
    if task == "answer":
        config.num_labels = 2  # a start and an end, whatever an adapter's base had
    if task == "class" and config.pad_token_id is None:
        config.pad_token_id = -1  # without one, a decoder's classifier takes only one row at a time
    is_bert = task == "mask" and family.name == "BERT"
    auto_class = transformers.AutoModelForPreTraining if is_bert else _AUTO_CLASSES[task]
    weights = read_weights(auto_class, body, config, precision=precision)
    lacking = [name for name in weights.made_up if f"{PEFT_PREFIX}{name}" not in tuned]
    if is_bert:
        lacking = [name for name in lacking if not any(part in name for part in _FOR_THE_NEXT_SENTENCE)]
    if weights.unused or lacking:
        return None
    if tuned:
        merge(weights.network, checkpoint, tuned, checkpoint.adapter.get("task_type"))
    return weights
