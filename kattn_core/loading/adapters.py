"""PEFT adapters: finding their base and their labels, and merging them into it."""

import re
import warnings
from typing import Any

import torch
from torch import Tensor

from kattn_core.base.arrays import Json
from kattn_core.base.errors import InputError
from kattn_core.loading.network import stored_weights
from kattn_core.model.checkpoint import Checkpoint

PEFT_PREFIX = "base_model.model."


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
