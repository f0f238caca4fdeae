"""The `reply` task: a stretch of what a chat model wrote, or of what another wrote for it."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace

import torch

from kattn_core.attention.shares import MOST_TOKENS, Passes
from kattn_core.attention.target import Reading
from kattn_core.attention.view import Details
from kattn_core.base.messages import InputError, Message, first_line
from kattn_core.base.processes import mps_turns
from kattn_core.model.model import Model
from kattn_core.model.tokenizer import BROKEN
from kattn_core.tasks.next_token import Continuation, ids_after, refuse_marks
from kattn_core.tasks.table import Question, Turn
from kattn_core.text.edits import occurrences
from kattn_core.text.tokens import Tokens
from kattn_core.text.unicode import as_read

Ids = tuple[int, ...]
_BETWEEN = "\n\n"
_MOST_IN_A_LENS = 6  # tokens; for more, reading every layer costs a whole pass, and gives no answer to read


class Prompt:
    """The `turns` in the checkpoint's own template. Without one, the model goes on from the message."""

    def __init__(self, model: Model, turns: Sequence[Turn]) -> None:
        self.model, self.turns = model, turns
        refuse_marks(model, *(content for _, content in turns))
        self.text = self._rendered(turns)
        self._tokens = model.tokenizer.reading_marks(self.text)
        self._frame = () if model.tokenizer.chat_template else model.tokenizer.prefix  # a template has its own
        self.ids = (*self._frame, *self._tokens.ids)

    def room(self, needed: int) -> int:
        """How many tokens may follow. No window is taken, since any document may be the source."""
        if (room := min(self.model.length, MOST_TOKENS) - len(self.ids)) < needed:
            raise InputError(
                "The prompt and its reply have at least {count:,} tokens, and with this model at most {most:,} can be "
                "explained. Leave out some documents.",
                count=len(self.ids) + needed,
                most=len(self.ids) + room,
            )
        return room

    def write(self, most: int, watch: Callable[[str], object] = str) -> Ids:
        """The model's greedy reply, without its closing mark. `watch` is given the text so far, after each token."""
        ids, tokenizer, seen = torch.tensor([self.ids], device=self.model.device), self.model.tokenizer, list[int]()

        def put(new: torch.Tensor) -> None:
            seen.extend(new.flatten().tolist())
            watch(self.decoded(seen[len(self.ids) :]))

        with mps_turns():
            self.model.network.generate(
                ids,
                attention_mask=torch.ones_like(ids),
                max_new_tokens=min(most, self.room(1)),
                do_sample=False,
                num_beams=1,
                use_cache=True,
                pad_token_id=tokenizer.pad_id,
                streamer=SimpleNamespace(put=put, end=lambda: None),
            )
        reply = seen[len(self.ids) :]
        return tuple(reply[:-1] if tokenizer.pieces(reply[-1:])[0] in tokenizer.special_pieces else reply)

    def decoded(self, ids: Sequence[int]) -> str:
        """Without a last character that is only begun."""
        return self.model.tokenizer.decoded(ids).rstrip(BROKEN)

    def spelt(self, text: str, before: str = "") -> Ids:
        """The tokens of a typed reply, or of its part after `before`."""
        refuse_marks(self.model, text)
        return ids_after(self.model.tokenizer.reading_marks, self.text + before, text)

    def texts(self, following: Ids) -> tuple[Tokens, ...]:
        """The last message, and all the earlier ones as a second text."""
        self.room(len(following))
        last, whole = len(self.turns) - 1, (*self.ids, *following[:-1])
        return tuple(self._content(numbers, whole) for numbers in ([last], range(last)) if numbers)

    def _content(self, numbers: Sequence[int], whole: Ids) -> Tokens:
        tokens, rows, offset = self._tokens, [], 0
        for number in numbers:
            content, (start, end) = self.turns[number][1], self._place(number)
            shift = offset + len(content) - len(content.lstrip()) - start
            rows += [
                (token, max(tokens.starts[token], start) + shift, min(tokens.ends[token], end) + shift)
                for token in range(len(tokens))
                if start < tokens.ends[token] and tokens.starts[token] < end
            ]
            offset += len(content + _BETWEEN)
        own, starts, ends = zip(*rows, strict=True)
        return Tokens(
            text=_BETWEEN.join(self.turns[number][1] for number in numbers),
            ids=tuple(tokens.ids[token] for token in own),
            starts=starts,
            ends=ends,
            unknown=frozenset(place for place, token in enumerate(own) if token in tokens.unknown),
            whole=whole,
            positions=tuple(len(self._frame) + token for token in own),
        )

    def _place(self, number: int) -> tuple[int, int]:
        """A message's characters in the prompt. It starts where the prompt changes with its first letter."""
        role, content = self.turns[number]
        changed = (role, re.sub(r"(?=\S)", "\ue000", content, count=1))
        other = self._rendered([*self.turns[:number], changed, *self.turns[number + 1 :]])
        start = len(os.path.commonprefix([self.text, other]))
        if not self.text.startswith(content.strip(), start):
            raise InputError("The model's template drops or rewrites “{text}…”. Leave it out.", text=content[:40])
        return start, start + len(content.strip())

    def _rendered(self, turns: Sequence[Turn]) -> str:
        if not (template := self.model.tokenizer.chat_template):
            if turns[:-1]:
                raise InputError("This model has no chat template, so it takes one text. Put everything in that.")
            return turns[0][1]
        messages = [{"role": role, "content": content} for role, content in turns]
        try:
            settings = {"chat_template": template, "add_generation_prompt": True, "tokenize": False}
            return str(self.model.tokenizer.source.apply_chat_template(messages, **settings))
        except Exception as error:  # a template is a program of the checkpoint's, and may raise anything
            raise InputError("The model's template refuses these messages: {cause}", cause=first_line(error)) from None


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
        """With those characters of a text deleted, and any message that has no others."""
        turns = list(self.prompt.turns)
        for number in range(len(turns) - 1) if in_second else [-1]:
            role, content = turns[number]
            if 0 <= start < len(content):
                turns[number] = role, (content[:start] + content[end:].lstrip(" ")).strip()
            start, end = start - len(content + _BETWEEN), end - len(content + _BETWEEN)
        return self._after([turn for turn in turns if turn[1]])

    def _after(self, turns: Sequence[Turn]) -> "Reply":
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
    # A rival may open with its space though the stretch doesn't, so both are read from before that.
    opening = start - 1 if question.against and reply[:start].endswith(" ") else start
    inside = [
        token for token, (left, right) in enumerate(spans) if left < end and (opening < right or not question.about)
    ]
    left, right = spans[inside[0]][0], spans[inside[-1]][1]

    def target(text: str, wanted: Ids) -> Reply:
        texts, spaces = prompt.texts(ids[: inside[0]] + wanted), len(text) - len(text.lstrip())
        return Reply(
            model=model,
            texts=texts,
            offsets=(0,) * len(texts),
            wanted=wanted,
            summed=True,
            notes=tuple(notes),
            question=question,
            prompt=prompt,
            reply=reply[:left] + text + reply[right:],
            before=ids[: inside[0]],
            about=(left + spaces, left + len(text.rstrip())),
            is_own=not question.answer and text == reply[left:right],
        )

    answer = target(reply[left:right], ids[inside[0] : inside[-1] + 1])
    if not question.against:
        return answer
    other = reply[left:start] + question.against.strip() + reply[end:right]
    return answer.versus(target(other, prompt.spelt(other, reply[:left])))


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
