"""The architectures that kattn can look inside, one to a row, and what a result records about its model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from kattn_core.base.arrays import Head, Json
from kattn_core.base.messages import InputError

_FOLDERS_OF_A_RUN = ("checkpoint", "final", "best", "last", "model", "output", "saved", "adapter", "merged")


@dataclass(frozen=True)
class Family:
    """Paths to modules: `blocks` from the base model to its layers, `output` from a layer to its output projection,
    and `head` from the tagger to what turns its last states into logits, in order.
    """

    name: str
    model_types: tuple[str, ...]
    blocks: str
    output: str
    head: tuple[str, ...] = ("classifier",)
    causal: bool = False
    positions_follow_padding: bool = False  # RoBERTa numbers positions from the padding id + 1


FAMILIES = (
    Family("BERT", ("bert",), "encoder.layer", "attention.output.dense"),
    Family("RoBERTa", ("roberta",), "encoder.layer", "attention.output.dense", positions_follow_padding=True),
    Family("XLM-R", ("xlm-roberta",), "encoder.layer", "attention.output.dense", positions_follow_padding=True),
    Family("ELECTRA", ("electra",), "encoder.layer", "attention.output.dense"),
    Family("DistilBERT", ("distilbert",), "transformer.layer", "attention.out_lin"),
    Family("ModernBERT", ("modernbert",), "layers", "attn.Wo", ("head", "classifier")),
    Family("DeBERTa v2", ("deberta-v2",), "encoder.layer", "attention.output.dense"),
    Family("GPT-2", ("gpt2",), "h", "attn.c_proj", causal=True),
    Family("GPT-NeoX", ("gpt_neox",), "layers", "attention.dense", causal=True),
    Family("Llama", ("llama", "mistral", "qwen2"), "layers", "self_attn.o_proj", ("score",), causal=True),
    Family("Qwen3", ("qwen3",), "layers", "self_attn.o_proj", ("score",), causal=True),
    Family(
        "Gemma", ("gemma", "gemma2", "gemma3_text", "gemma3"), "layers", "self_attn.o_proj", ("score",), causal=True
    ),
)
FAMILY_NAMES = ", ".join(family.name for family in FAMILIES)


def family_of(model_type: object, model: str) -> Family:
    for family in FAMILIES:
        if model_type in family.model_types:
            return family
    raise InputError(
        "{model} is of type {kind!r}, which kattn can't look inside. Use one of: {families}.",
        model=model,
        kind=str(model_type),
        families=FAMILY_NAMES,
    )


@dataclass(frozen=True)
class ModelInfo:
    """`labels` is empty for a model that can't tag. `signature` is a fixed sample of its weights.

    `character_head` is the revision of the head that its tags come from, and is empty if they come from its tokens.
    `own_frame` is set for a decoder whose attention is read in its tokenizer's frame, where that isn't one first token.
    """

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
    character_head: str = ""
    own_frame: bool = False

    @property
    def identity(self) -> Json:
        """What its outputs depend on. Its name is no part of that."""
        names = ("revision", "labels", "subwords", "precision", "character_head")
        identity = {name: getattr(self, name) for name in names}
        return identity | {"own_frame": True} if self.own_frame else identity

    @property
    def revisions(self) -> dict[str, str]:
        """For a result's provenance."""
        head = {f"{self.name} (character head)": self.character_head} if self.character_head else {}
        return {self.name: self.revision, **head}

    def shares_start(self, other: "ModelInfo") -> bool:
        """Whether both grew from one checkpoint. Tuning leaves weights highly correlated; strangers' are not."""
        if (self.family, self.layers, self.heads) != (other.family, other.layers, other.heads):
            return False
        return bool(np.corrcoef(self.signature, other.signature)[0, 1] > 0.5)

    def check_heads(self, heads: Iterable[Head]) -> None:
        for layer, head in heads:
            if not (0 <= layer < self.layers and 0 <= head < self.heads):
                raise InputError(
                    "{model} has no head {layer}.{head}. Choose layers from 0 to {last_layer} and heads from 0 to "
                    "{last_head}.",
                    model=short_name(self.name),
                    layer=layer,
                    head=head,
                    last_layer=self.layers - 1,
                    last_head=self.heads - 1,
                )

    def heads_in(self, layers: range) -> list[Head]:
        self.check_heads([(layers[0], 0), (layers[-1], 0)])
        return [(layer, head) for layer in layers for head in range(self.heads)]


def short_name(name: str) -> str:
    """A folder is shown by its last part, and by those before it while they could belong to any run."""
    path = PurePath(name)
    if not path.is_absolute():
        return name
    count = 1
    while count < min(3, len(path.parts) - 1) and path.parts[-count].lower().startswith(_FOLDERS_OF_A_RUN):
        count += 1
    return "/".join(path.parts[-count:])


def distinct_names(names: Sequence[str]) -> list[str]:
    """Short names, made longer where two would be the same."""
    labels = {name: short_name(name) for name in names}
    for count in range(2, max((len(PurePath(name).parts) for name in names), default=0) + 1):
        shown = list(labels.values())
        for name in labels:
            if shown.count(labels[name]) > 1 and labels[name].count("/") < count:
                labels[name] = PurePath(*PurePath(name).parts[-count:]).as_posix()
    return [labels[name] for name in names]
