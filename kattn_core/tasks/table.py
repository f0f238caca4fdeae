"""The table of tasks, and the question that a user puts to one. No torch."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, Message
from kattn_core.base.request import Idle, Request, option, without
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.sentence import Span, check_text, parse_spans, write_spans

BLANK = "▢"
TYPED_BLANK = re.compile(rf"{BLANK}|\[MASK\]|<mask>|_{{3,}}")
NO_ANSWER = "no answer"  # of a question answerer
SIMILARITY = "similarity"  # what is in question in a match with no rival
UNFINISHED = "…"  # an answer that one pass can't spell, such as the first byte of a syllable
Turn = tuple[str, str]  # a message's role and content
_OF_A_REPLY = ("system", "history", "about", "occurrence", "reply_tokens")
_OF_A_NAME = ("span", "entity", "patterns", "min_distance", "train_data")


@dataclass(frozen=True)
class TaskRow:
    """A checkpoint has this task if its architecture ends in one of `heads`, or PEFT gives it that `adapter_type`.

    `takes` are those of its settings that some other task refuses.
    """

    title: Message
    heads: tuple[str, ...]
    adapter_type: str | None
    takes: tuple[str, ...] = ()


TASKS = {
    "name": TaskRow(Message("A name"), ("ForTokenClassification",), "TOKEN_CLS", _OF_A_NAME),
    "mask": TaskRow(Message("A masked word"), ("ForMaskedLM", "BertForPreTraining"), None, ("mask",)),
    "next": TaskRow(Message("The next token"), ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration"), "CAUSAL_LM"),
    "class": TaskRow(Message("A class"), ("ForSequenceClassification",), "SEQ_CLS", ("second",)),
    "answer": TaskRow(Message("An answer in a passage"), ("ForQuestionAnswering",), "QUESTION_ANS", ("second",)),
    "similar": TaskRow(Message("A match"), (), None, ("second",)),  # by its modules.json
    "reply": TaskRow(Message("A reply"), (), None, ("reply", "second", *_OF_A_REPLY)),  # of any decoder, if asked for
}


def parse_span(text: str) -> Span:
    if len(spans := parse_spans(text)) != 1:
        raise InputError("{value!r} is not one span. Write it as start-end-type, such as 0-3-PS.", value=text[:60])
    return spans[0]


def parse_mask(text: str) -> tuple[int, int]:
    start, _, end = text.strip().partition("-")
    if not (start.isdecimal() and end.isdecimal()):
        raise InputError(
            "{value!r} is not a stretch of characters. Write it as start-end, such as 5-7.", value=text[:60]
        )
    return int(start), int(end)


def as_turns(messages: Iterable[Any]) -> tuple[Turn, ...]:
    """From messages as transformers takes them, from their JSON, or from pairs."""
    with suppress(LookupError, TypeError, ValueError):
        listed = json.loads(messages) if isinstance(messages, str) else messages
        named = [each if isinstance(each, dict) else {"role": each[0], "content": each[1]} for each in listed]
        if all(len(each) == 2 and isinstance(each["content"], str) for each in named):
            return tuple((str(each["role"]), check_text(each["content"])) for each in named)
    raise InputError("Give a list of messages, each with only a role and a content that is text, and is not empty.")


@dataclass(frozen=True, kw_only=True)
class Question(Request):
    """One answer about a `text`. With no text, a study takes the model's own answers over a corpus."""

    text: str | None = option(None, "a sentence; leave it out to study --data", positional=True, convert=check_text)
    second: str | None = option(
        None, "a pair's other text, a question's or query's passage, or documents before a message", convert=check_text
    )
    mask: tuple[int, int] | None = option(
        None,
        f"the characters to hide from a language model, such as 5-7; or type {BLANK} in the text",
        parse=parse_mask,
        write="{0[0]}-{0[1]}".format,
        convert=tuple,
    )
    span: Span | None = option(
        None,
        "the name and the type in question, such as 0-3-PS; the model need not have given it",
        parse=parse_span,
        write=lambda span: write_spans([span]),
    )
    entity: int = option(0, "without --span, which of the model's entities, from 0", within=(0, 10**6))
    answer: str | None = option(None, "the answer in question (default: the model's own)", convert=str)
    against: str | None = option(None, "a rival: why the answer, and not this one?", convert=str)
    keep_paragraphs: bool = option(False, "don't split unlabelled paragraphs into sentences")
    reply: bool = option(False, "explain a chat model's reply to the text; --answer gives one that is already written")
    system: str | None = option(None, "the system prompt of that chat", convert=check_text)
    history: tuple[Turn, ...] = option(
        (),
        "its earlier messages, as JSON, each with a role and a content",
        parse=as_turns,
        write=json.dumps,
        convert=as_turns,
    )
    about: str | None = option(None, "the words of the reply to explain (default: all)", convert=str)
    occurrence: int = option(1, "which of several such stretches, from 1", within=(1, 10**6))
    reply_tokens: int = option(128, "the most tokens that the model writes", within=(1, 4096))

    def idle(self) -> Idle:
        if not self.reply:
            yield _OF_A_REPLY, without("--reply")
        if not self.about:
            yield ["occurrence"], without("--about")
        if self.text is None:
            of_a_text = ["second", "mask", "span", "entity", "answer", "against", "about"]
            yield of_a_text, Message("without a text to ask about")
        elif self.span:
            yield ["entity", "answer"], Message("with --span, which gives both the name and its type")

    def turns(self) -> list[Turn]:
        """The chat that a reply answers."""
        system = [("system", self.system)] if self.system else []
        return [*system, *self.history, ("user", "\n\n".join(filter(None, [self.second, self.text])))]


def chat_settings(messages: Iterable[Any]) -> Json:
    """The settings of a question about these messages. A last one from the assistant is the reply."""
    turns = list(as_turns(messages))
    settings: Json = {"reply": True}
    if turns[-1][0] == "assistant":
        settings["answer"] = turns.pop()[1]
    if not turns or turns[-1][0] != "user":
        raise InputError("The messages must end with the user's, or with that and the assistant's reply.")
    if turns[0][0] == "system":
        settings["system"] = turns.pop(0)[1]
    return settings | {"text": turns[-1][1], "history": tuple(turns[:-1])}


def with_models_answer(stored: Json, key: str) -> Json:
    """For an `upgrade`. A name may be stored with its sentence's entities alone, from which the answer follows."""
    if not (name := stored["entity"]):
        return {"edges_differ": False} | stored
    there = [each for each in stored["entities"] if each["start"] < name["end"] and name["start"] < each["end"]]
    is_same = [each["text"] for each in there] == [name["text"]]
    found = ", ".join(each["type"] if is_same else f"{each['text']} ({each['type']})" for each in there) or OUTSIDE
    is_type = stored.get(key, found) in (OUTSIDE, *(each["type"] for each in there))
    return {key: found, "edges_differ": not is_type} | stored
