"""A model and a tokenizer that a notebook already holds."""

import copy
import shutil
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from kattn_core.base.errors import InputError
from kattn_core.model.model import Model


def from_memory(network: Any, tokenizer: Any, load: Callable[[str], Model]) -> Model:
    """Through a temporary folder, so every check of a checkpoint applies, and later training can't reach the copy."""
    if not all(hasattr(given, "save_pretrained") for given in (network, tokenizer)):
        raise InputError(
            "load_model was given {first} and {second}. Give a name alone, or a transformers model and its tokenizer.",
            first=type(network).__name__,
            second=type(tokenizer).__name__,
        )
    place = Path(tempfile.mkdtemp(prefix="kattn-"))
    folder = str(place / f"{type(network).__name__} (in memory)")  # which every result then calls it
    try:
        stand_in = copy.copy(network)
        stand_in.config = copy.deepcopy(network.config)  # saving writes the architecture and the type into it
        stand_in.save_pretrained(folder)
        copy.deepcopy(tokenizer).save_pretrained(folder)
        model = load(folder)
    except BaseException:
        shutil.rmtree(place, ignore_errors=True)
        raise
    weakref.finalize(model.network, shutil.rmtree, place, ignore_errors=True)
    return replace(model, info=replace(model.info, name=Path(folder).name))
