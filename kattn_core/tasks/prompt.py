"""What a decoder is given: messages in its own template, and the text that follows them."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import SimpleNamespace

import torch

from kattn_core.attention.shares import MOST_TOKENS
from kattn_core.base.messages import InputError, Message, first_line, flag
from kattn_core.base.processes import mps_turns
from kattn_core.model.model import Model
from kattn_core.model.tokenizer import BROKEN, Tokenizer
from kattn_core.tasks.table import Turn
from kattn_core.tasks.texts import require_known
from kattn_core.text.tokens import Tokens

Ids = tuple[int, ...]
_BETWEEN = "\n\n"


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

    def without(self, start: int, end: int, in_earlier: bool) -> list[Turn]:
        """The messages, with those characters of one of the `texts` deleted. One that has no others is left out."""
        turns = list(self.turns)
        for number in range(len(turns) - 1) if in_earlier else [-1]:
            role, content = turns[number]
            if 0 <= start < len(content):
                turns[number] = role, (content[:start] + content[end:].lstrip(" ")).strip()
            start, end = start - len(content + _BETWEEN), end - len(content + _BETWEEN)
        return [(role, content) for role, content in turns if content]

    def _content(self, numbers: Sequence[int], whole: Ids) -> Tokens:
        """The tokens of those messages, as one text."""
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


def refuse_marks(model: Model, *texts: str) -> None:
    """Spelt out as letters they would be another prompt, and read as marks they would be measured as words."""
    for mark in model.tokenizer.special_pieces:
        if any(mark in text for text in texts):
            raise InputError(
                "The text holds {mark}, one of the model's own marks. Leave those out, and {remedy}: kattn then puts "
                "the model's own template around the message.",
                mark=mark,
                remedy=flag("give a chat with --reply and --system", Message("ask about “A reply”")),
            )


def ids_after(tokenizer: Tokenizer, before: str, text: str) -> tuple[int, ...]:
    """The tokens of `text` as it reads after `before`, or after a stand-in if a token would run across the joint."""
    for lead in (before, "\n", "0"):
        ids, joined = tokenizer(lead).ids, tokenizer(lead + text)
        if joined.ids[: len(ids)] == ids:
            unknown = frozenset(token for token in joined.unknown if token >= len(ids))
            return require_known(replace(joined, text=text, ids=joined.ids[len(ids) :], unknown=unknown)).ids
    return require_known(tokenizer(text)).ids
