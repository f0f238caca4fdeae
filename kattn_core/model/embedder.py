"""What a sentence-transformers folder does around its network, as its files say. That package is never imported."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers.modeling_utils import load_state_dict

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.model.info import short_name
from kattn_core.store.storage import read_json

# Each mode of pooling, with the flag by which older folders choose it.
_MODES = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_SHARP = 1e6  # so sharp a log-sum-exp is the maximum, in float32
_SCORES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cosine": lambda first, second: (_unit(first) * _unit(second)).sum(dim=-1),
    "dot": lambda first, second: (first * second).sum(dim=-1),
    "euclidean": lambda first, second: -((first - second).square().sum(dim=-1) + 1e-12).sqrt(),
    "manhattan": lambda first, second: -((first - second).relu() + (second - first).relu()).sum(dim=-1),
}
_ACTIVATIONS = {f"{kind.__module__}.{kind.__name__}": kind for kind in (nn.Tanh, nn.Identity, nn.ReLU, nn.GELU)}
# The values that kattn can follow, of each setting that would change a vector. Any may be empty.
_KNOWN_VALUES: dict[str, list[object]] = {
    "model_type": ["SentenceTransformer"],
    "similarity_fn_name": [*_SCORES],
    "transformer_task": ["feature-extraction"],
    "modality_config": [{"text": {"method": "forward", "method_output_name": "last_hidden_state"}}],
    "processing_kwargs": [],
    "query_expansion": [],
    "module_input_name": ["sentence_embedding"],
    "module_output_name": ["sentence_embedding", "token_embeddings"],
    "activation_function": [*_ACTIVATIONS],
    "use_residual": [],
}


@dataclass(frozen=True)
class Embedder:
    """The `settings` of the whole model and of its first two modules, and the `layers` after those.

    It uses only operations that have a secant rule.
    """

    settings: Json
    modes: list[str]
    layers: list[Callable[[Tensor], Tensor]]

    def prompt(self, role: str) -> str:
        """What goes before a query, or before a document."""
        names = [role, *(("passage", "corpus") if role == "document" else ()), self.settings.get("default_prompt_name")]
        return next(filter(None, map((self.settings.get("prompts") or {}).get, names)), "")

    def vectors(self, states: Tensor, start: int) -> Tensor:
        """[row, width], from [row, position, width] from the position `start` on."""
        vectors = torch.cat([_pooled(mode, states[:, start:].float(), start) for mode in self.modes], dim=-1)
        for layer in self.layers:
            vectors = layer(vectors)
        return vectors[:, : self.settings.get("truncate_dim")]

    def score(self, first: Tensor, second: Tensor) -> Tensor:
        return _SCORES[self.settings.get("similarity_fn_name") or "cosine"](first, second)


def read_embedder(checkpoint: Checkpoint, device: str) -> Embedder:
    """Refuses whatever would make its vectors differ from those of sentence-transformers."""
    name, modules = short_name(checkpoint.name), checkpoint.modules
    for place, (kind, _) in enumerate(modules):
        if kind not in {0: ["Transformer"], 1: ["Pooling"]}.get(place, ["Dense", "Normalize", "Dropout"]):
            raise _lacking(name, kind)
    (_, network), (_, pooling), *later = modules
    optional = [*network.glob("sentence_*_config.json"), *pooling.parent.glob("config_sentence_transformers.json")]
    settings = {key: value for path in [*optional, pooling / "config.json"] for key, value in _read(name, path).items()}
    modes = settings.get("pooling_mode") or [mode for mode, flag in _MODES.items() if settings.get(flag)] or "mean"
    modes = [modes] if isinstance(modes, str) else modes
    if unknown := [mode for mode in modes if mode not in _MODES]:
        raise _lacking(name, f"pooling_mode = {unknown[0]}")
    layers = [
        _unit if kind == "Normalize" else _dense(name, folder, device) for kind, folder in later if kind != "Dropout"
    ]
    return Embedder(settings, modes, layers)


def _read(name: str, path: Path) -> Json:
    if not path.exists():
        file = f"{path.parent.name}/{path.name}"
        raise InputError("{name} lacks {file}. Download or copy the whole model again.", name=name, file=file)
    settings = read_json(path)
    for key, known in _KNOWN_VALUES.items():
        if settings.get(key) and settings[key] not in known:
            raise _lacking(name, f"{key} = {settings[key]}")
    return settings


def _lacking(name: str, part: str) -> InputError:
    return InputError(
        "{name} makes its vectors with {part}, which kattn lacks, so its similarities would be wrong here. Choose "
        "another embedding model.",
        name=name,
        part=part[:200],
    )


def _dense(name: str, folder: Path, device: str) -> nn.Module:
    settings = _read(name, folder / "config.json")
    layer = nn.Sequential()
    layer.add_module("linear", nn.Linear(settings["in_features"], settings["out_features"], settings.get("bias", True)))
    layer.append(_ACTIVATIONS.get(settings.get("activation_function", ""), nn.Tanh)())
    file = next(folder.glob("model.safetensors"), folder / "pytorch_model.bin")
    layer.load_state_dict(load_state_dict(str(file), weights_only=True))
    return layer.requires_grad_(False).to(device)


def _pooled(mode: str, states: Tensor, start: int) -> Tensor:
    if mode in ("cls", "lasttoken"):
        return states[:, 0 if mode == "cls" else -1]
    if mode == "max":
        return (_SHARP * states).logsumexp(dim=1) / _SHARP
    if mode == "weightedmean":
        weights = torch.arange(start + 1, start + 1 + states.size(1), device=states.device)[:, None]
        return (states * weights).sum(dim=1) / weights.sum()
    return states.mean(dim=1) * (1 if mode == "mean" else states.size(1) ** 0.5)


def _unit(vectors: Tensor) -> Tensor:
    return vectors * (vectors.square().sum(dim=-1, keepdim=True) + 1e-24).rsqrt()
