"""The table of tasks, and the question that a user puts to one. No torch."""

import re
from dataclasses import dataclass

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, Message
from kattn_core.base.request import Idle, Request, option
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.sentence import Span, check_text, parse_spans, write_spans

BLANK = "▢"
TYPED_BLANK = re.compile(rf"{BLANK}|\[MASK\]|<mask>|_{{3,}}")
NO_ANSWER = "no answer"  # of a question answerer


@dataclass(frozen=True)
class TaskRow:
    """A checkpoint has this task if its architecture ends in one of `heads`, or PEFT gives it that `adapter_type`.

    `takes` are the settings of a question that apply to it, beside the text, the answer and its rival.
    """

    title: Message
    heads: tuple[str, ...]
    adapter_type: str | None
    takes: tuple[str, ...] = ()


TASKS = {
    "name": TaskRow(Message("A name"), ("ForTokenClassification",), "TOKEN_CLS", ("span", "entity", "keep_paragraphs")),
    "mask": TaskRow(Message("A masked word"), ("ForMaskedLM", "BertForPreTraining"), None, ("mask",)),
    "next": TaskRow(Message("The next token"), ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration"), "CAUSAL_LM"),
    "class": TaskRow(Message("A class"), ("ForSequenceClassification",), "SEQ_CLS", ("second",)),
    "answer": TaskRow(Message("An answer in a passage"), ("ForQuestionAnswering",), "QUESTION_ANS", ("second",)),
    "similar": TaskRow(Message("A match"), (), None, ("second",)),  # by its modules.json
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


@dataclass(frozen=True, kw_only=True)
class Question(Request):
    """One answer about a `text`. With no text, a study takes the model's own answers over a corpus."""

    text: str | None = option(None, "a sentence; leave it out to study --data", positional=True, convert=check_text)
    second: str | None = option(
        None, "a pair's other text, or the passage of a question or a query", convert=check_text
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

    def idle(self) -> Idle:
        if self.text is None:
            yield ["second", "mask", "span", "entity", "answer", "against"], Message("without a text to ask about")
        elif self.span:
            yield ["entity", "answer"], Message("with --span, which gives both the name and its type")


def with_models_answer(stored: Json, key: str) -> Json:
    """For an `upgrade`. A name may be stored with its sentence's entities alone, from which the answer follows."""
    if not (name := stored["entity"]):
        return {"edges_differ": False} | stored
    there = [each for each in stored["entities"] if each["start"] < name["end"] and name["start"] < each["end"]]
    is_same = [each["text"] for each in there] == [name["text"]]
    found = ", ".join(each["type"] if is_same else f"{each['text']} ({each['type']})" for each in there) or OUTSIDE
    is_type = stored.get(key, found) in (OUTSIDE, *(each["type"] for each in there))
    return {key: found, "edges_differ": not is_type} | stored
