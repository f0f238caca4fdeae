"""The `next` task: which token a decoder puts after a text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from kattn_core.attention.shares import Passes
from kattn_core.attention.target import Target
from kattn_core.base.messages import Message
from kattn_core.model.model import Model
from kattn_core.tasks.table import Question
from kattn_core.tasks.texts import continuation, cropped, readable, require_known


@dataclass(frozen=True, eq=False, kw_only=True)
class NextToken(Target):
    task = "next"

    @property
    def deciding(self) -> list[int]:
        return [self.batch.ids.size(1) - 1]

    def written(self, options: Sequence[int]) -> str:
        """With the space that it opens with. A token that is only part of a character goes by its piece."""
        text = self.model.tokenizer.decoded(options).removeprefix("##")
        return "".join(self.model.tokenizer.pieces(options)) if "\ufffd" in text or not text else text

    def edited(self, texts: Sequence[str]) -> "NextToken":
        return replace(_after(self.model, texts[0]), wanted=self.wanted, rival=self.rival)


def ask(model: Model, question: Question, passes: Passes) -> NextToken:
    target = _after(model, str(question.text))
    logits = passes.logits(target)
    spelt = {answer: _spelt(target, answer, logits[0]) for answer in (question.answer, question.against) if answer}
    notes = tuple(
        Message(
            "“{answer}” is {count} tokens. The first, “{first}”, stands for it.",
            answer=answer,
            count=len(ids),
            first=target.written(ids[:1]),
        )
        for answer, ids in spelt.items()
        if len(ids) > 1
    )
    wanted = spelt[question.answer][:1] if question.answer else target.chosen(logits)
    return replace(target, wanted=wanted, rival=spelt[question.against][:1] if question.against else (), notes=notes)


def _after(model: Model, text: str) -> NextToken:
    tokens = readable(model, text)
    tokens, offset = cropped(tokens, max(0, len(tokens) - model.width), len(tokens))
    return NextToken(model=model, texts=(tokens,), offsets=(offset,))


def _spelt(target: NextToken, answer: str, logits: Tensor) -> tuple[int, ...]:
    """People leave out a word's opening space, so of the two spellings take a whole token, and then the likelier."""
    spellings = [answer] if answer[0].isspace() else [answer, f" {answer}"]
    candidates = [require_known(continuation(target.model, target.texts[0].text, text)).ids for text in spellings]
    return max(candidates, key=lambda ids: (len(ids) == 1, float(logits[ids[0]])))
