"""Checkpoint files to torch modules. Remote code is never run, and of a pickle only plain tensors are read."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pickle import UnpicklingError
from threading import RLock
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers import AutoConfig
from transformers.modeling_utils import load_state_dict

from kattn_core.attention.probe import IMPLEMENTATION
from kattn_core.base.messages import InputError, first_line, is_out_of_memory
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.model.info import Family, family_of
from kattn_core.model.tokenizer import Tokenizer

ATTENTION_POSITIONS = 512  # attention grows with the square of a window
_LOADING = RLock()  # transformers patches torch globally while it loads
# Pretraining heads, other towers and saved buffers: none of them takes part in tagging.
_NEVER_NEEDED = re.compile(
    r"(^|\.)(pooler|cls|lm_head|embed_out|vocab_\w+|\w*_predictions|generator\w*|vision_tower|multi_modal_projector)\."
    r"|^(decoder|head|classifier|score|pre_classifier|qa_outputs)\.|(position_ids|inv_freq|masked_bias)$"
    r"|\.(attn|attention)\.bias$|embeddings\.(position_embeddings\.|word_embeddings\.)?_weight$"
    r"|^deberta\.embeddings\.position_embeddings\."
)

# We check what was loaded ourselves, and draw our own progress.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@dataclass(frozen=True)
class Weights:
    """`made_up` are the head's weights that the checkpoint lacks, and `unused` those above the body that it has too."""

    network: Any
    made_up: frozenset[str]
    unused: tuple[str, ...]


@contextmanager
def loading(name: str) -> Iterator[None]:
    """One thread at a time. Turns whatever a damaged checkpoint raises into one message."""
    try:
        with _LOADING:
            yield
    except InputError:
        raise
    except UnpicklingError as error:
        raise InputError(
            "The weights of {name} are damaged or hold pickled objects, which kattn never loads. Save the model as "
            "safetensors.",
            name=name,
        ) from error
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise InputError(
            "Can't load {name}: {cause}. Check that its files are whole.", name=name, cause=first_line(error)
        ) from error


def read_config(checkpoint: Checkpoint) -> tuple[Any, Family]:
    stored = checkpoint.config
    family = family_of(stored.get("model_type"), checkpoint.name)
    if str(stored.get("position_embedding_type")).startswith("relative"):
        raise InputError(
            "{name} uses relative positions (position_embedding_type is {kind}), which this version of transformers "
            "ignores, so its numbers would be wrong. Choose another checkpoint.",
            name=checkpoint.name,
            kind=stored["position_embedding_type"],
        )
    config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False).get_text_config()
    config.use_cache = False
    if config.model_type == "gemma3_text":
        import kattn_core.loading.gemma3  # noqa: F401
    looks_both_ways = getattr(config, "use_bidirectional_attention", False)
    return config, replace(family, causal=(family.causal and not looks_both_ways) or bool(stored.get("is_decoder")))


def read_weights(
    auto_class: Any, checkpoint: Checkpoint, config: Any, probeable: bool = True, precision: str = "float32"
) -> Weights:
    """Training leaves `probeable` off, and keeps transformers' own attention with its dropout."""
    is_deberta = config.model_type == "deberta-v2"
    options: dict[str, Any] = {"attn_implementation": IMPLEMENTATION} if probeable and not is_deberta else {}
    if checkpoint.config["model_type"] == "gemma3":  # its text model lies beside a vision tower
        options["key_mapping"] = {r"^(language_model\.model|model\.language_model)\.": "model."}
    network, report = auto_class.from_pretrained(
        checkpoint.folder,
        config=config,
        dtype=getattr(torch, precision),
        trust_remote_code=False,
        weights_only=True,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
        **options,
    )
    if sys.platform == "win32" and checkpoint.weights[0].suffix == ".bin":
        for tensor in (*network.parameters(), *network.buffers()):
            tensor.data = tensor.data.clone()  # transformers maps such a file, and then nobody could delete it
    if probeable and is_deberta:
        from kattn_core.attention.deberta import make_probeable

        make_probeable(network)
    made_up = frozenset({*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])})
    unused = sorted(name for name in report["unexpected_keys"] if not _NEVER_NEEDED.search(name))
    in_body = tuple(f"{part}." for part in (network.base_model_prefix, *dict(network.base_model.named_children())))
    if lacking := sorted(name for name in made_up if name.startswith(in_body[0]) and "pooler" not in name):
        raise InputError(
            "{name} lacks {count} weight{count:/s} that its config.json calls for, such as {first}. Save the whole "
            "model again.",
            name=checkpoint.name,
            count=len(lacking),
            first=lacking[0],
        )
    if surplus := [name for name in unused if name.startswith(in_body)]:
        raise InputError(
            "{name} has {count} weight{count:/s} that its config.json has no place for, such as {first}, so its "
            "numbers would be wrong. Give the config.json that it was trained with, or choose another checkpoint.",
            name=checkpoint.name,
            count=len(surplus),
            first=surplus[0],
        )
    return Weights(network, made_up, tuple(unused))


def stored_weights(checkpoint: Checkpoint) -> dict[str, Tensor]:
    """As its files have them. They are mapped, so only those that are used are read."""
    paths = [path for path in checkpoint.weights if path.name.startswith("adapter") == bool(checkpoint.adapter)]
    paths = [path for path in paths if path.suffix == ".safetensors"] or paths
    files = (load_state_dict(str(path), weights_only=True) for path in paths)
    return {name: value for file in files for name, value in file.items()}


def own_length(config: Any, family: Family, stated: int | None) -> int:
    """How many positions it reads. A long model's tokenizer may say that it was tuned on fewer."""
    positions: int = config.max_position_embeddings
    if family.positions_follow_padding:
        positions -= config.pad_token_id + 1
    return min(positions, max(stated or positions, ATTENTION_POSITIONS))


def is_klue_roberta(config: Any, tokenizer: Tokenizer) -> bool:
    """A RoBERTa of 12 x 12 heads over KLUE's WordPiece vocabulary."""
    shape = (config.model_type, config.num_hidden_layers, config.num_attention_heads, config.vocab_size)
    return shape == ("roberta", 12, 12, 32000) and tokenizer.pieces([0, 1, 2]) == ["[CLS]", "[PAD]", "[SEP]"]
