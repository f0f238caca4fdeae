"""Checkpoint files to torch modules. Remote code is never run, and of a pickle only plain tensors are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pickle import UnpicklingError
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoTokenizer

from kattn_core.attention.families import Family, family_of
from kattn_core.checkpoints.checkpoint import Checkpoint
from kattn_core.checkpoints.hub import TOKENIZER_FILES
from kattn_core.checkpoints.tokenizer import Tokenizer
from kattn_core.errors import InputError, first_line, is_out_of_memory

MAX_POSITIONS = 512  # attention grows with the square of a window

# We check what was loaded ourselves, and draw our own progress.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def choose_device(name: str | None = None) -> str:
    present = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    numbered = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name not in (None, "auto", *present, *numbered):
        raise InputError(f"There is no device {name!r} here. Choose from: {', '.join(present + numbered)}.")
    return present[0] if name in (None, "auto") else name


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turns whatever a damaged checkpoint raises into one message."""
    try:
        yield
    except InputError:
        raise
    except UnpicklingError as error:
        raise InputError(
            f"The weights of {name} are damaged or hold pickled objects, which kattn never loads. "
            "Save the model as safetensors."
        ) from error
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise InputError(f"Can't load {name}: {first_line(error)}. Check that its files are whole.") from error


def read_config(checkpoint: Checkpoint) -> tuple[Any, Family]:
    family = family_of(checkpoint.config.get("model_type"), checkpoint.name)
    config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
    config.use_cache = False
    return config, family


def read_tokenizer(checkpoints: list[Checkpoint], config: Any, family: Family) -> Tokenizer:
    """From the first checkpoint that has one. transformers would make up an empty tokenizer for one that doesn't."""
    for checkpoint in checkpoints:
        if any((checkpoint.folder / name).exists() for name in TOKENIZER_FILES):
            source = AutoTokenizer.from_pretrained(checkpoint.folder, config=config, trust_remote_code=False)
            if len(source) > config.vocab_size:
                raise InputError(
                    f"The tokenizer of {checkpoint.name} has {len(source)} tokens, but its model only "
                    f"{config.vocab_size}. Save the model's own tokenizer in its folder."
                )
            return Tokenizer(source, family.causal)
    raise InputError(f"{checkpoints[0].name} has no tokenizer files. Save its tokenizer in the same folder.")


def read_weights(auto_class: Any, checkpoint: Checkpoint, config: Any, **options: Any) -> tuple[Any, set[str]]:
    """The network, and the names of the head's weights that the checkpoint lacks and transformers made up."""
    network, report = auto_class.from_pretrained(
        checkpoint.folder,
        config=config,
        dtype=torch.float32,
        trust_remote_code=False,
        weights_only=True,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
        **options,
    )
    made_up = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
    body = sorted(name for name in made_up if name.startswith(f"{network.base_model_prefix}.") and "pooler" not in name)
    if body:
        raise InputError(
            f"{checkpoint.name} lacks {len(body)} weights that its config.json calls for, such as {body[0]}. "
            "Save the whole model again."
        )
    return network, made_up


def content_width(config: Any, family: Family, tokenizer: Tokenizer) -> int:
    """How many content tokens fit in one pass."""
    positions = config.max_position_embeddings - (config.pad_token_id + 1 if family.positions_follow_padding else 0)
    return int(min(positions, MAX_POSITIONS)) - len(tokenizer.prefix) - len(tokenizer.suffix)


def is_klue_roberta(config: Any, tokenizer: Tokenizer) -> bool:
    """A RoBERTa of 12 x 12 heads over KLUE's WordPiece vocabulary."""
    shape = (config.model_type, config.num_hidden_layers, config.num_attention_heads, config.vocab_size)
    return shape == ("roberta", 12, 12, 32000) and tokenizer.pieces([0, 1, 2]) == ["[CLS]", "[PAD]", "[SEP]"]
