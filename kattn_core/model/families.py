"""The architectures that kattn can look inside. A new one is one more row."""

from dataclasses import dataclass

from kattn_core.base.errors import InputError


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
