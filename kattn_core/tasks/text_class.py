"""The `class` task: which label a classifier gives one text, or a pair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.attention.shares import Passes
from kattn_core.attention.target import Reading, Target
from kattn_core.base.messages import InputError
from kattn_core.model.batches import Outputs
from kattn_core.model.model import Model
from kattn_core.tasks.table import Question
from kattn_core.tasks.texts import cropped, readable


@dataclass(frozen=True, eq=False, kw_only=True)
class TextClass(Target):
    task = "class"

    @property
    def deciding(self) -> list[int]:
        config, ids = self.model.network.config, self.batch.ids[0].tolist()
        if getattr(config, "classifier_pooling", "") == "mean":
            return list(range(len(ids)))
        if not self.model.info.causal:
            return [0]
        return [max((position for position, token in enumerate(ids) if token != config.pad_token_id), default=0)]

    def written(self, options: Sequence[int]) -> str:
        return class_names(self.model)[options[0]]

    def run(self, probe: Probe | None = None, copies: int = 1, body: Any = None) -> Outputs:
        return Outputs(self.model.head_outputs(self.batch.repeated(copies), probe, body)[0].float()[:, None])

    def edited(self, texts: Sequence[str]) -> "TextClass":
        return replace(self, **_fitted(self.model, texts))


@dataclass(frozen=True, eq=False, kw_only=True)
class IndependentClass(TextClass):
    """One output, or labels that don't exclude each other: each is given when its own logit is above 0."""

    def margins_of(self, logits: Tensor) -> Tensor:
        return super().margins_of(logits) if self.rival else logits[:, 0, self.wanted[0]]

    def readings(self, outputs: Outputs) -> list[Reading]:
        logits = outputs.logits[:, 0, self.wanted[0]]
        rows = zip(logits.tolist(), self.margins(outputs).tolist(), logits.sigmoid().tolist(), strict=True)
        return [
            Reading(self.answer if logit > 0 else f"not {self.answer}", margin, probability, score=logit)
            for logit, margin, probability in rows
        ]


def ask(model: Model, question: Question, passes: Passes) -> TextClass:
    config = model.network.config
    is_independent = config.num_labels == 1 or config.problem_type in ("multi_label_classification", "regression")
    texts = [text for text in (question.text, question.second) if text]
    target = (IndependentClass if is_independent else TextClass)(model=model, **_fitted(model, texts))
    named = (class_number(model, question.answer),) if question.answer else ()
    wanted = named or target.chosen(passes.logits(target))
    return replace(target, wanted=wanted, rival=(class_number(model, question.against),) if question.against else ())


def class_names(model: Model) -> list[str]:
    config = model.network.config
    return [str(config.id2label[number]) for number in range(config.num_labels)]


def class_number(model: Model, label: str) -> int:
    """From a label's name, in any case, or else its number."""
    names, label = class_names(model), label.strip()
    for spellings in (names, [name.lower() for name in names], [str(number) for number in range(len(names))]):
        for spelling in (label, label.lower(), label.removesuffix(".0")):
            if spelling in spellings:
                return spellings.index(spelling)
    raise InputError(
        "The model has no label {label!r}. Give one of these, or its number from 0: {names}.",
        label=label[:60],
        names=", ".join(names[:30]),
    )


def _fitted(model: Model, texts: Sequence[str]) -> dict[str, Any]:
    """Texts that don't fit lose their ends, the longer first, as when such models are trained."""
    whole = [readable(model, text) for text in texts]
    lengths = [len(tokens) for tokens in whole]
    shorter_first = sorted(range(len(whole)), key=lengths.__getitem__)  # it loses a tie, as in transformers
    while sum(lengths) > model.room_for(len(whole)):
        lengths[max(shorter_first, key=lengths.__getitem__)] -= 1
    kept = tuple(cropped(tokens, 0, length)[0] for tokens, length in zip(whole, lengths, strict=True))
    return {"texts": kept, "offsets": (0,) * len(kept)}
