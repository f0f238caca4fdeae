"""How a user says which model to load, and how to read it."""

from dataclasses import dataclass

from kattn_core.base.request import Request, option
from kattn_core.base.wording import Message

SUBWORD_RULES = {
    "all": Message("every token"),
    "first": Message("each word's first subword"),
    "first-split": Message("first subwords, punctuation apart"),
}
PRECISIONS = {name: name for name in ("float32", "float16", "bfloat16")}
TAGGINGS = {"characters": Message("By character"), "tokens": Message("By token, as in the paper")}


@dataclass(frozen=True, kw_only=True)
class DeviceOptions(Request):
    device: str | None = option(None, "cpu, cuda, cuda:N or mps (default: the best one present)")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(DeviceOptions):
    model: str | None = option(
        None, "a folder or hub name (default: your latest KLUE RoBERTa that tested as good, else the starter)"
    )
    labels: str | None = option(
        None,
        Message("Needed only for LABEL_0, LABEL_1…: klue-hub, klue-baseline, or the tags with commas between."),
        Message("Label order"),
    )
    subwords: str | None = option(
        None,
        Message("Which tokens the model was trained to tag."),
        Message("It was trained to tag"),
        choices=SUBWORD_RULES,
    )
    tagging: str = option(
        "characters",
        Message(
            "By character, a model's character head can end a name inside a token, if it has one. By token is the "
            "paper's plain reading. Attention is the same either way."
        ),
        Message("Read tags"),
        choices=TAGGINGS,
    )
    precision: str = option("float32", "half precision is for GPUs", choices=PRECISIONS)
