"""PEFT adapters: finding their base and their labels, and merging them into it."""

import re
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from kattn_core.base.arrays import Json
from kattn_core.base.errors import InputError
from kattn_core.model.checkpoint import Checkpoint

PEFT_PREFIX = "base_model.model."
# The input and the output may share one weight.
_EMBEDDINGS = re.compile(r"(embeddings|embed_\w+|wte|lm_head|decoder|vocab_projector)\.")
# Any other setting that is switched on leaves the merging to peft.
_PLAIN_LORA_SETTINGS = frozenset(
    {
        *("auto_mapping", "base_model_name_or_path", "bias", "exclude_modules", "inference_mode", "init_lora_weights"),
        *("lora_alpha", "lora_dropout", "megatron_core", "modules_to_save", "peft_type", "peft_version"),
        *("qalora_group_size", "r", "target_modules", "task_type"),
    }
)


def adapter_weights(checkpoint: Checkpoint) -> dict[str, Tensor]:
    """Empty for a full model."""
    if not checkpoint.adapter:
        return {}
    path = checkpoint.folder / "adapter_model.safetensors"
    weights: dict[str, Tensor] = (
        load_file(path) if path.exists() else torch.load(path.with_suffix(".bin"), "cpu", weights_only=True)
    )
    return weights


def head_labels(adapter: Checkpoint, base: Checkpoint, weights: dict[str, Tensor]) -> list[str]:
    """The labels of the head that the adapter brings; none if it brings no head."""
    head = [value for key, value in weights.items() if re.search(r"\.(classifier(\.out_proj)?|score)\.weight$", key)]
    if not head:
        return []
    known = [adapter.record.get("labels"), _in_order(adapter.config), _in_order(base.config)]
    numbered = [f"LABEL_{index}" for index in range(len(head[0]))]
    return next((names for names in known if names and len(names) == len(numbered)), numbered)


def merge(network: Any, adapter: Checkpoint, weights: dict[str, Tensor], task_type: str | None) -> None:
    """In place. Importing peft takes longer than all the rest of loading, so plain LoRA is added in directly."""
    touches_embeddings = any(_EMBEDDINGS.search(key) for key in weights)
    if touches_embeddings or not _add_plain_lora(network, adapter.adapter, weights):
        _merge_by_peft(network, adapter, weights, task_type)


def _add_plain_lora(network: Any, settings: Json, weights: dict[str, Tensor]) -> bool:
    """False, with nothing changed, for any other kind of adapter."""
    switched_on = {name for name, value in settings.items() if value}
    if settings.get("peft_type") != "LORA" or switched_on - _PLAIN_LORA_SETTINGS:
        return False
    given = {key.removeprefix(PEFT_PREFIX): value.float() for key, value in weights.items()}
    state, modules = network.state_dict(), dict(network.named_modules())
    tuned = [key.removesuffix(".lora_A.weight") for key in given if key.endswith(".lora_A.weight")]
    whole = given.keys() - {f"{name}.lora_{side}.weight" for name in tuned for side in "AB"}
    fits = all(isinstance(modules.get(name), torch.nn.Linear) for name in tuned) and whole <= state.keys()
    if not fits or not isinstance(settings.get("init_lora_weights", True), bool):
        return False
    for name in tuned:
        change = given[f"{name}.lora_B.weight"] @ given[f"{name}.lora_A.weight"]
        state[f"{name}.weight"] += change * (settings["lora_alpha"] / settings["r"])
    network.load_state_dict({key: given[key] for key in whole}, strict=False)
    return True


def _merge_by_peft(network: Any, adapter: Checkpoint, weights: dict[str, Tensor], task_type: str | None) -> None:
    from peft import PeftConfig, PeftModel

    settings = PeftConfig.from_pretrained(str(adapter.folder))
    if settings.is_prompt_learning:
        raise InputError("{name} adds virtual tokens, which can't be scored. Use a LoRA adapter.", name=adapter.name)
    settings.task_type = task_type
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
    tuned.merge_and_unload()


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
