"""The `next` task: what a decoder puts after a text, be it one token or several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from torch import Tensor

from kattn_core.attention.shares import Passes
from kattn_core.attention.target import Reading, Target
from kattn_core.base.messages import InputError, Message
from kattn_core.model.model import Model
from kattn_core.tasks.prompt import ids_after, refuse_marks
from kattn_core.tasks.table import UNFINISHED, Question
from kattn_core.tasks.texts import cropped, readable

_MOST_PIECES = 8  # in which the model may finish a character
_ENDS_IN_A_SPACE = Message("The text ends in a space, so the model's own answer is no word that opens with one.")


@dataclass(frozen=True, eq=False, kw_only=True)
class Continuation(Target):
    """A decoder's `wanted` tokens, each given all that precedes it. So the input ends with all of them but the last."""

    @property
    def deciding(self) -> list[int]:
        length = self.batch.ids.size(1)
        return list(range(length - max(1, len(self.wanted)), length))

    def chosen(self, logits: Tensor) -> tuple[int, ...]:
        """Up to the first that isn't wanted, since the later ones go on from a token that the model didn't choose."""
        best = super().chosen(logits)
        differing = (place for place, option in enumerate(self.wanted) if option != best[place])
        return best[: next(differing, len(best)) + 1]

    def written(self, options: Sequence[int]) -> str:
        """With the space that it opens with."""
        text = self.model.tokenizer.written(options) or " "
        return UNFINISHED if text.strip() == UNFINISHED else text


@dataclass(frozen=True, eq=False, kw_only=True)
class NextToken(Continuation):
    """`typed` is the whole text, with any spaces at its end, which the answer may have taken over."""

    task = "next"
    typed: str

    @classmethod
    def of(cls, model: Model, text: str, wanted: tuple[int, ...] = ()) -> Self:
        if len(wanted) >= model.width:
            raise InputError("The answer is longer than the model reads at once. Shorten it.")
        tokens, before_last = readable(model, text), wanted[:-1]
        tokens, offset = cropped(tokens, max(0, len(tokens) + len(before_last) - model.width), len(tokens))
        whole, first = (*model.tokenizer.framed(tokens.ids), *before_last), len(model.tokenizer.prefix)
        framed = replace(tokens, whole=whole, positions=tuple(range(first, first + len(tokens))))
        return cls(model=model, texts=(framed,), offsets=(offset,), wanted=wanted, summed=len(wanted) > 1, typed=text)

    def edited(self, texts: Sequence[str]) -> "NextToken":
        refuse_marks(self.model, texts[0])
        text = texts[0] if self.texts[0].text.endswith(" ") else texts[0].rstrip(" ")
        return replace(NextToken.of(self.model, text, self.wanted), rival=self.rival, typed=texts[0])

    def with_own_answer(self, intact: Reading) -> Reading:
        if len(self.wanted) == 1 and not self.typed.endswith(" ") and _is_whole(intact.answer):
            return intact
        own = self.written(_own_answer(self.model, self.typed, Passes()))
        return replace(intact, answer=own, goes_on=intact.answer == self.answer)


def ask(model: Model, question: Question, passes: Passes) -> NextToken:
    text, answers = str(question.text), [answer for answer in (question.answer, question.against) if answer]
    refuse_marks(model, text, *answers)
    # Most tokens open with their space, so a typed answer takes over the one that the text ends in.
    ids = model.tokenizer(text).ids
    is_taken_over = any(model.tokenizer(text + answer).ids[: len(ids)] != ids for answer in answers)
    lead = text.rstrip(" ") if is_taken_over else text
    if question.answer:
        target = _spelt(model, lead, text[len(lead) :], question.answer)
    else:
        target = NextToken.of(model, lead, ids[len(model.tokenizer(lead)) :] + _own_answer(model, text, passes))
    target = replace(target, typed=text, notes=(_ENDS_IN_A_SPACE,) if text.endswith(" ") else ())
    if not question.against:
        return target
    rival = _spelt(model, lead, text[len(lead) :], question.against)
    is_alike = rival.wanted == target.wanted or len(rival.wanted) == len(target.wanted) == 1
    return replace(target, rival=rival.wanted) if is_alike else target.versus(rival)


def _is_whole(answer: str) -> bool:
    return answer != " " and not answer.endswith(UNFINISHED)


def _own_answer(model: Model, text: str, passes: Passes) -> tuple[int, ...]:
    """The likeliest token. If that is a bare space or a part of a character, also those that finish a character."""
    target = NextToken.of(model, text)
    own = target.chosen(passes.logits(target))
    while not _is_whole(target.written(own)):
        if len(own) == min(_MOST_PIECES, model.width - 1):
            return own[:1]
        own += (int(NextToken.of(model, text, (*own, 0)).run().logits[0, -1].argmax()),)
    return own


def _spelt(model: Model, lead: str, gap: str, answer: str) -> NextToken:
    """People leave out a word's opening space, so of the two spellings take the likelier."""
    if (lead + gap).endswith(" "):
        spellings = [gap + answer.removeprefix(" ")]
    else:
        spellings = [answer] if answer[0].isspace() else [answer, f" {answer}"]
    targets = [NextToken.of(model, lead, ids_after(model.tokenizer, lead, text)) for text in spellings]
    return max(targets, key=lambda target: target.readings(target.run())[0].probability or 0)
