"""The `reply` task: a stretch of what a chat model wrote, or of what another wrote for it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kattn_core.attention.shares import Passes
from kattn_core.attention.target import Reading
from kattn_core.attention.view import Details
from kattn_core.base.messages import InputError, Message
from kattn_core.model.model import Model
from kattn_core.tasks.next_token import Continuation
from kattn_core.tasks.prompt import Ids, Prompt
from kattn_core.tasks.table import Question, Turn
from kattn_core.text.edits import occurrences
from kattn_core.text.tokens import Tokens
from kattn_core.text.unicode import as_read

_MOST_IN_A_LENS = 6  # tokens; for more, reading every layer costs a whole pass, and gives no answer to read


@dataclass(frozen=True, eq=False, kw_only=True)
class Reply(Continuation):
    """The `wanted` tokens follow those `before` them in the `reply`, in which they are the characters `about`.

    It `is_own` if the model wrote that reply to this very prompt.
    """

    task = "reply"
    question: Question
    prompt: Prompt
    reply: str
    before: Ids
    about: tuple[int, int]
    is_own: bool

    @property
    def answer(self) -> str:
        return self.reply[slice(*self.about)]

    @property
    def given(self) -> tuple[Tokens, ...]:
        return tuple(self.model.tokenizer(text) for text in (self.question.text, self.question.second) if text)

    @property
    def has_lens(self) -> bool:
        return len(self.wanted) <= _MOST_IN_A_LENS

    @cached_property
    def own_reply(self) -> str:
        return self.reply if self.is_own else self.prompt.decoded(self.prompt.write(self.question.reply_tokens))

    def written(self, options: Sequence[int]) -> str:
        return self.answer if options == self.wanted else super().written(options)

    def with_own_answer(self, intact: Reading) -> Reading:
        return replace(intact, answer=self.answer) if self.is_own else intact

    def read(self) -> Reading:
        """With all that the model writes, for an edit's verdict."""
        again = re.search(rf"(?<!\d){re.escape(self.answer)}(?!\d)", self.own_reply, re.IGNORECASE)  # 17 is no 7
        return replace(super().read(), answer=self.own_reply, goes_on=self.is_own or bool(again))

    def details(self, intact: Reading) -> Details:
        return Details(reply=self.reply, about=self.about, has_history=bool(self.question.history))

    def edited(self, texts: Sequence[str]) -> "Reply":
        question = replace(self.question, text=texts[0], second=texts[1] if texts[1:] else None)
        return replace(self._after(question.turns()), question=question)

    def without(self, start: int, end: int, in_second: bool) -> "Reply":
        """With those characters of one of its texts deleted."""
        return self._after(self.prompt.without(start, end, in_second))

    def _after(self, turns: Sequence[Turn]) -> "Reply":
        """The same stretch, and the same rival, in reply to other messages."""
        prompt, rival = Prompt(self.model, turns), self.rival_apart
        texts = prompt.texts(self.before + self.wanted)
        rival = rival._after(turns) if isinstance(rival, Reply) else None
        return replace(self, prompt=prompt, texts=texts, offsets=(0,) * len(texts), rival_apart=rival, is_own=False)


def ask(model: Model, question: Question, passes: Passes) -> Reply:
    prompt = Prompt(model, question.turns())
    ids = prompt.spelt(question.answer) if question.answer else prompt.write(question.reply_tokens)
    reply, spans = prompt.decoded(ids), model.tokenizer.characters(ids)
    if not reply.strip():
        raise InputError("The reply is empty, so there is nothing to explain. Change the message, or give a reply.")
    (start, end), notes = _stretch(reply, question)
    if len(ids) == min(question.reply_tokens, prompt.room(1)):
        notes.append(Message("The reply stops at the limit of {count:,} token{count:/s}.", count=len(ids)))

    # The stretch grows to whole tokens. A rival may open with its space, so then both are read from before that.
    opening = start - 1 if question.against and reply[:start].endswith(" ") else start
    first = sum(token_end <= opening for _, token_end in spans) if question.about else 0
    last = sum(token_start < end for token_start, _ in spans) - 1
    left, right = spans[first][0], spans[last][1]
    stretch = reply[left:right]
    texts = prompt.texts(ids[: last + 1])
    answer = Reply(
        model=model,
        texts=texts,
        offsets=(0,) * len(texts),
        wanted=ids[first : last + 1],
        summed=True,
        notes=tuple(notes),
        question=question,
        prompt=prompt,
        reply=reply,
        before=ids[:first],
        about=(left + len(stretch) - len(stretch.lstrip()), left + len(stretch.rstrip())),
        is_own=not question.answer,
    )
    if not question.against:
        return answer
    other = reply[left:start] + question.against.strip() + reply[end:right]
    wanted = prompt.spelt(other, reply[:left])
    texts, other = prompt.texts(answer.before + wanted), other.strip()
    return answer.versus(replace(answer, texts=texts, wanted=wanted, reply=other, about=(0, len(other)), is_own=False))


def _stretch(reply: str, question: Question) -> tuple[tuple[int, int], list[Message]]:
    """The characters that are asked about, with a note if there was a choice."""
    if not (words := as_read(question.about or "").text.strip()):
        return (len(reply) - len(reply.lstrip()), len(reply)), []
    if len(starts := occurrences(words, reply)) < question.occurrence:
        raise InputError(
            "“{words}” stands {count} time{count:/s} in the reply, which is “{reply}”. Copy a stretch of that exactly.",
            words=words[:60],
            count=len(starts),
            reply=" ".join(reply.split())[:300],
        )
    note = Message(
        "“{words}” stands {count} times in the reply, and this is occurrence {number}.",
        words=words[:60],
        count=len(starts),
        number=question.occurrence,
    )
    start = starts[question.occurrence - 1]
    return (start, start + len(words)), [note] if starts[1:] else []
