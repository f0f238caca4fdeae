"""The architectures that kattn can look inside. A new one is one more row."""

from dataclasses import dataclass

from kattn_core.errors import InputError


@dataclass(frozen=True)
class Family:
    """`blocks` is the path from the base model to its layers, `output` from a layer to its output projection."""

    name: str
    model_types: tuple[str, ...]
    blocks: str
    output: str
    causal: bool = False
    positions_follow_padding: bool = False  # RoBERTa numbers positions from the padding id + 1


FAMILIES = (
    Family("BERT", ("bert",), "encoder.layer", "attention.output.dense"),
    Family("RoBERTa", ("roberta",), "encoder.layer", "attention.output.dense", positions_follow_padding=True),
    Family("XLM-R", ("xlm-roberta",), "encoder.layer", "attention.output.dense", positions_follow_padding=True),
    Family("ELECTRA", ("electra",), "encoder.layer", "attention.output.dense"),
    Family("DistilBERT", ("distilbert",), "transformer.layer", "attention.out_lin"),
    Family("GPT-2", ("gpt2",), "h", "attn.c_proj", causal=True),
    Family("Llama", ("llama", "mistral", "qwen2"), "layers", "self_attn.o_proj", causal=True),
)


def family_of(model_type: object, model: str) -> Family:
    for family in FAMILIES:
        if model_type in family.model_types:
            return family
    names = ", ".join(family.name for family in FAMILIES)
    raise InputError(f"{model} is of type {model_type!r}, which kattn can't look inside. Use one of: {names}.")
