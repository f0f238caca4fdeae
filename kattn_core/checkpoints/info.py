"""What a result records about the model that it came from."""

import re
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from kattn_core.arrays import Head
from kattn_core.errors import InputError

SUBWORD_RULES = ("all", "first", "first-split")
PRECISIONS = ("float32", "float16", "bfloat16")


@dataclass(frozen=True)
class ModelInfo:
    """`labels` is empty for a model that can't tag. `signature` is a fixed sample of its weights."""

    name: str
    revision: str
    family: str
    layers: int
    heads: int
    causal: bool
    klue_roberta: bool
    labels: tuple[str, ...]
    subwords: str
    signature: tuple[float, ...]
    precision: str = "float32"

    def shares_start(self, other: "ModelInfo") -> bool:
        """Whether both grew from one checkpoint. Tuning leaves weights highly correlated; strangers' are not."""
        if (self.family, self.layers, self.heads) != (other.family, other.layers, other.heads):
            return False
        return bool(np.corrcoef(self.signature, other.signature)[0, 1] > 0.5)

    def check_heads(self, heads: list[Head]) -> list[Head]:
        for layer, head in heads:
            if not (0 <= layer < self.layers and 0 <= head < self.heads):
                raise InputError(
                    f"{self.name} has no head {layer}.{head}. Choose layers from 0 to {self.layers - 1} "
                    f"and heads from 0 to {self.heads - 1}."
                )
        return heads


def parse_heads(text: str) -> list[Head]:
    """Heads written as `8.3,9.0`."""
    try:
        pairs = [item.split(".") for item in text.split(",") if item.strip()]
        return list(dict.fromkeys((int(layer), int(head)) for layer, head in pairs))
    except ValueError:
        raise InputError(f"{text!r} is not a list of heads. Write each as layer.head, such as 8.3,9.0.") from None


def parse_range(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise InputError(f"{text!r} is not a range. Write one number, or the first and the last, such as 4-7.")
    return int(match[1]), int(match[2] or match[1])


def parse_layers(text: str) -> list[range]:
    return [range(first, last + 1) for first, last in map(parse_range, text.split(","))]


def short_name(name: str) -> str:
    """A folder is shown by its last parts, not by its whole path."""
    path = PurePath(name)
    return (
        "/".join(path.parts[-3:] if path.parent.name == "checkpoints" else path.parts[-1:])
        if path.is_absolute()
        else name
    )
