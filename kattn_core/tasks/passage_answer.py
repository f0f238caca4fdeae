"""The `answer` task: which stretch of a passage answers a question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.attention.shares import Passes
from kattn_core.attention.target import Reading, Target
from kattn_core.attention.view import Details
from kattn_core.base.messages import InputError, Message, flag
from kattn_core.model.batches import Outputs
from kattn_core.model.model import Model
from kattn_core.tasks.table import NO_ANSWER, Question
from kattn_core.tasks.texts import cropped, readable
from kattn_core.text.edits import located
from kattn_core.text.sentence import Span
from kattn_core.text.tokens import windows

_ANSWER_TOKENS = 30
_NONE = (0, 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class PassageAnswer(Target):
    """Its two places are the answer's start and end. The options at each are [CLS], which stands for no answer, and
    then the passage's tokens. `source` is the whole passage, and `runner_up` its best stretch if the model gives none.
    """

    task = "answer"
    source: str
    runner_up: str | None = None

    @property
    def stretch(self) -> Span | None:
        return self._span(self.wanted)

    @property
    def deciding(self) -> list[int]:
        return sorted({self.patched[option] for option in self.wanted})

    @property
    def patched(self) -> list[int]:
        return [0, *self.positions[1]]

    def written(self, options: Sequence[int]) -> str:
        span = self._span(options)
        return self.texts[1].text[span.start : span.end] if span else NO_ANSWER

    def run(self, probe: Probe | None = None, copies: int = 1, body: Any = None) -> Outputs:
        starts, ends = self.model.head_outputs(self.batch.repeated(copies), probe, body, at=self.patched)[:2]
        return Outputs(torch.stack([starts, ends], dim=1).float())

    def chosen(self, logits: Tensor) -> tuple[int, ...]:
        best = _best_stretch(logits)
        return _NONE if _score(logits, _NONE) > _score(logits, best) else best

    def readings(self, outputs: Outputs) -> list[Reading]:
        pairs = zip(super().readings(outputs), map(self._span, map(self.chosen, outputs.logits)), strict=True)
        return [replace(reading, spans=(span,) if span else ()) for reading, span in pairs]

    def details(self, intact: Reading) -> Details:
        return Details(runner_up=self.runner_up)

    def edited(self, texts: Sequence[str]) -> "PassageAnswer":
        """An answer that is gone from the passage gives way to what took its place, or else to no answer."""
        answer, span = self.answer, self.stretch
        if span and answer.lower() not in texts[1].lower():
            try:
                span = located(
                    self.source, Span(span.start + self.offsets[1], span.end + self.offsets[1], ""), texts[1]
                )
                answer = texts[1][span.start : span.end]
            except InputError:
                answer = NO_ANSWER
        question = Question(text=texts[0], second=texts[1], answer=answer, against=self.against)
        return ask(self.model, question, Passes())

    def _span(self, options: Sequence[int]) -> Span | None:
        start, end = options
        return Span(self.texts[1].starts[start - 1], self.texts[1].ends[end - 1], "") if start else None


def ask(model: Model, question: Question, passes: Passes) -> PassageAnswer:
    """Of a long passage, the window in which the answer scores highest. There is none only if no window has one."""
    if question.second is None:
        raise InputError(
            "This model answers a question from a passage. {remedy}",
            remedy=flag("Give the passage with --second.", Message("Type the passage too.")),
        )
    asked, passage = readable(model, str(question.text)), readable(model, question.second)
    if (room := model.room_for(2) - len(asked)) < min(len(passage), model.width // 4):
        raise InputError(
            "The question has {count} tokens, which leaves the passage too little room. Shorten it.", count=len(asked)
        )
    for answer in filter(None, (question.answer, question.against)):
        if not answer.strip() or not (_is_none(answer) or answer.strip().lower() in question.second.lower()):
            raise InputError("“{answer}” is not in the passage. Copy it as it stands there.", answer=answer[:60])
    candidates: list[tuple[tuple[bool, float], PassageAnswer]] = []
    for window in windows(len(passage), room):
        part, offset = cropped(passage, window.start, window.end)
        target = PassageAnswer(model=model, texts=(asked, part), offsets=(0, offset), source=question.second)
        logits = passes.logits(target) if len(passage) <= room else target.run().logits[0]
        own, best = target.chosen(logits), _best_stretch(logits)
        wanted = _likeliest(target, question.answer, logits) if question.answer else own
        rival = _likeliest(target, question.against, logits) if question.against else ()
        if wanted and (rival or not question.against):
            rank = (own != _NONE, _score(logits, best)) if wanted == _NONE else (True, _score(logits, wanted))
            runner_up = target.written(best) if own == _NONE else None
            candidates.append((rank, replace(target, wanted=wanted, rival=rival, runner_up=runner_up)))
    if not candidates:
        raise InputError(
            "The model reads {count} tokens of the passage at once, and no such window holds what you asked about. "
            "Shorten the passage.",
            count=room,
        )
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _likeliest(target: PassageAnswer, answer: str, logits: Tensor) -> tuple[int, ...]:
    """The options for the answer's start and end, where the passage has it; of several places, the likeliest."""
    if _is_none(answer):
        return _NONE
    passage, places = target.texts[1], list[tuple[int, ...]]()
    for match in re.finditer(re.escape(answer.strip()), passage.text, re.IGNORECASE):
        inside = [t for t in passage.anchored if passage.starts[t] < match.end() and match.start() < passage.ends[t]]
        places += [(inside[0] + 1, inside[-1] + 1)] if inside else []
    return max(places, key=lambda place: _score(logits, place), default=())


def _is_none(answer: str) -> bool:
    return answer.strip().lower() == NO_ANSWER


def _best_stretch(logits: Tensor) -> tuple[int, ...]:
    scores = logits[0, 1:, None] + logits[1, 1:]
    is_allowed = torch.ones_like(scores, dtype=torch.bool).triu().tril(_ANSWER_TOKENS - 1)
    first, last = divmod(int(scores.masked_fill(~is_allowed, -torch.inf).argmax()), len(scores))
    return first + 1, last + 1


def _score(logits: Tensor, place: Sequence[int]) -> float:
    return float(logits[0, place[0]] + logits[1, place[1]])
