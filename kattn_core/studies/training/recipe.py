"""What a training run is asked to do. The defaults are the paper's."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from kattn_core.errors import InputError

PAPER_BASE = "klue/roberta-base"


def _option(default: Any, description: str, kind: type | None = None) -> Any:
    return field(default=default, metadata={"help": description, "type": kind or type(default)})


@dataclass(frozen=True)
class Recipe:
    """What to train, and how. Each field is also a flag of `kattn train`."""

    base: str = _option(PAPER_BASE, "the encoder to fine-tune: a hub name or a folder")
    data: str = _option("klue/klue:ner:train", "labelled sentences to train on")
    eval_data: str | None = _option(
        None, "labelled sentences for the final figures (default: KLUE's validation split, or 5%% held out)", str
    )
    limit: int | None = _option(None, "train on the first N sentences only", int)
    epochs: float = _option(3.0, "passes over the data")
    learning_rate: float = _option(2e-5, "AdamW's peak learning rate, which falls linearly to 0")
    weight_decay: float = _option(0.01, "AdamW's weight decay")
    batch_size: int = _option(8, "sentences in a step")
    warmup: float = _option(0.0, "the share of the steps over which the learning rate first rises")
    dropout: float | None = _option(None, "dropout everywhere (default: the base model's own)", float)
    lora_rank: int = _option(0, "train a LoRA adapter of this rank on every linear layer; 0 trains all weights")
    lora_alpha: int | None = _option(None, "LoRA's scale (default: twice the rank)", int)
    first_subwords: bool = _option(False, "label only the first subword of each word, as the paper says")
    seed: int = _option(42, "the random seed")
    save_every: int = _option(200, "steps between the checkpoints that an interrupted run resumes from")
    keep_checkpoints: int = _option(2, "how many of the latest checkpoints to keep")

    def __post_init__(self) -> None:
        positive = ("limit", "epochs", "learning_rate", "batch_size", "lora_alpha", "save_every", "keep_checkpoints")
        for name in positive:
            self._require(name, lambda value: 0 < value < math.inf, "above 0")
        for name in ("weight_decay", "warmup", "dropout"):
            self._require(name, lambda value: 0 <= value < 1, "from 0 up to, but not including, 1")
        for name in ("lora_rank", "seed"):
            self._require(name, lambda value: 0 <= value < 2**32, "of 0 or more")

    def _require(self, name: str, holds: Any, wanted: str) -> None:
        value = getattr(self, name)
        if value is not None and not holds(value):
            raise InputError(f"{flag(name)} is {value}, which is out of range. Give a value {wanted}.")

    def arguments(self) -> list[str]:
        """The flags that repeat this run."""
        words: list[str] = []
        for option in fields(self):
            value = getattr(self, option.name)
            if value != option.default:
                words += [flag(option.name)] if value is True else [flag(option.name), str(value)]
        return words


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
