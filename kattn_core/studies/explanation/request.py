"""Which tag to explain: one name's in a text, or every name's in a corpus."""

from dataclasses import dataclass

from kattn_core.base.errors import InputError
from kattn_core.base.request import option
from kattn_core.base.wording import Message
from kattn_core.scoring.options import WithPatterns, WithSpans, WithTypeMap
from kattn_core.text.sentence import Span
from kattn_core.text.typed import check_text, parse_spans, write_spans


def parse_span(text: str) -> Span:
    if len(spans := parse_spans(text)) != 1:
        raise InputError("{value!r} is not one span. Write it as start-end-type, such as 0-3-PS.", value=text[:60])
    return spans[0]


@dataclass(frozen=True, kw_only=True)
class WithName(WithSpans, WithTypeMap):
    """One name of a `text`, or with no text all the names of the corpus."""

    text: str | None = option(None, "a sentence; leave it out to study --data", positional=True, convert=check_text)
    span: Span | None = option(
        None,
        "the name and the type in question, such as 0-3-PS; the model need not have given it",
        parse=parse_span,
        write=lambda span: write_spans([span]),
    )
    entity: int = option(0, "without --span, which of the model's entities, from 0", within=(0, 10**6))
    keep_paragraphs: bool = option(False, "don't split unlabelled paragraphs into sentences")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.text is None and self.span:
            raise InputError("--span picks a name in one sentence. Give that sentence, or leave --span out.")


@dataclass(frozen=True, kw_only=True)
class ExplanationRequest(WithName, WithPatterns):
    cut: int = option(
        50,
        Message("The check cuts this many of the top links, and as many by each rival. 0 leaves the check out."),
        Message("Links to cut"),
        within=(0, 100_000),
    )
