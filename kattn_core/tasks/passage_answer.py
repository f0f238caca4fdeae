"""The `answer` task: which stretch of a passage answers a question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.attention.target import Reading, Target
from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message, flag
from kattn_core.model.batches import Batch, Outputs
from kattn_core.model.model import Model
from kattn_core.tasks.table import Question
from kattn_core.tasks.texts import cropped, readable
from kattn_core.text.sentence import Span
from kattn_core.text.windows import windows

_PASSAGE_TOKENS = 384  # at once; such models are trained on no more
_ANSWER_TOKENS = 30


@dataclass(frozen=True, eq=False, kw_only=True)
class PassageAnswer(Target):
    """Its two places are the answer's start and end, and the options at each are the passage's tokens."""

    task = "answer"

    @property
    def stretch(self) -> Span:
        return self._span(self.wanted)

    @property
    def deciding(self) -> list[int]:
        return sorted({self.positions[1][token] for token in self.wanted})

    @property
    def patched(self) -> list[int]:
        return self.positions[1]

    def written(self, options: Sequence[int]) -> str:
        span = self._span(options)
        return self.texts[1].text[span.start : span.end]

    def outputs(self, batch: Batch, probe: Probe | None, body: Any) -> Outputs:
        starts, ends = self.model.head_outputs(batch, probe, body, at=self.positions[1])[:2]
        return Outputs(torch.stack([starts, ends], dim=1).float())

    def chosen(self, logits: Tensor) -> tuple[int, ...]:
        scores = logits[0, :, None] + logits[1]
        is_allowed = torch.ones_like(scores, dtype=torch.bool).triu().tril(_ANSWER_TOKENS - 1)
        return divmod(int(scores.masked_fill(~is_allowed, -torch.inf).argmax()), len(scores))

    def readings(self, outputs: Outputs) -> list[Reading]:
        pairs = zip(super().readings(outputs), outputs.logits, strict=True)
        return [replace(reading, spans=(self._span(self.chosen(logits)),)) for reading, logits in pairs]

    def edited(self, texts: Sequence[str]) -> "PassageAnswer":
        return ask(self.model, Question(text=texts[0], second=texts[1], answer=self.answer, against=self.against))

    def _span(self, options: Sequence[int]) -> Span:
        return Span(self.texts[1].starts[options[0]], self.texts[1].ends[options[1]], "")


def ask(model: Model, question: Question) -> PassageAnswer:
    """Of a long passage, the window in which the answer scores highest."""
    if question.second is None:
        raise InputError(
            "This model answers a question from a passage. {remedy}",
            remedy=flag("Give the passage with --second.", Message("Type the passage too.")),
        )
    asked, passage = readable(model, str(question.text)), readable(model, question.second)
    if (room := min(_PASSAGE_TOKENS, model.room_for(2) - len(asked))) < min(len(passage), model.width // 4):
        raise InputError(
            "The question has {count} tokens, which leaves the passage too little room. Shorten it.", count=len(asked)
        )
    candidates: list[tuple[float, PassageAnswer]] = []
    for window in windows(len(passage), room):
        part, offset = cropped(passage, window.start, window.end)
        target = PassageAnswer(model=model, texts=(asked, part), offsets=(0, offset))
        logits = target.run().logits[0]
        wanted = _likeliest(target, question.answer, logits) if question.answer else target.chosen(logits)
        rival = _likeliest(target, question.against, logits) if question.against else ()
        if wanted and (rival or not question.against):
            candidates.append((_score(logits, wanted), replace(target, wanted=wanted, rival=rival)))
    for answer in filter(None, (question.answer, question.against)):
        if answer.strip().lower() not in question.second.lower() or not answer.strip():
            raise InputError("“{answer}” is not in the passage. Copy it as it stands there.", answer=answer[:60])
    if not candidates:
        raise InputError(
            "The model reads {count} tokens of the passage at once, and no such window holds what you asked about. "
            "Shorten the passage.",
            count=room,
        )
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _likeliest(target: PassageAnswer, answer: str, logits: Tensor) -> tuple[int, ...]:
    """The first and last token of the answer, where the passage has it; of several places, the likeliest."""
    passage, places = target.texts[1], list[tuple[int, ...]]()
    for match in re.finditer(re.escape(answer.strip()), passage.text, re.IGNORECASE):
        inside = [t for t in passage.anchored if passage.starts[t] < match.end() and match.start() < passage.ends[t]]
        places += [(inside[0], inside[-1])] if inside else []
    return max(places, key=lambda place: _score(logits, place), default=())


def _score(logits: Tensor, place: Sequence[int]) -> float:
    return float(logits[0, place[0]] + logits[1, place[1]])
