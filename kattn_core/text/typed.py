"""Checking the text and spans that a user gives directly."""

from collections.abc import Iterable
from itertools import pairwise

from kattn_core.base.messages import InputError
from kattn_core.text.sentence import MAX_SENTENCE_CHARACTERS, Span
from kattn_core.text.unicode import is_blank


def check_text(text: str) -> str:
    if all(map(is_blank, text)):
        raise InputError("The sentence is empty. Type a sentence, such as 부산에 갔다.")
    if len(text) > MAX_SENTENCE_CHARACTERS:
        raise InputError(
            "The text has {count:,} characters, over the limit of {limit:,}. Save it as a file and scan that.",
            count=len(text),
            limit=MAX_SENTENCE_CHARACTERS,
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            "Character {place} of the text is not valid Unicode. Give the text as UTF-8.", place=error.start
        ) from None
    return text


def check_spans(text: str, spans: Iterable[Span]) -> tuple[Span, ...]:
    ordered = tuple(sorted(spans))
    for span in ordered:
        if not 0 <= span.start < span.end <= len(text):
            raise InputError(
                "The span {span} is not within the text's {count} characters. Give a start from 0 and a later, "
                "exclusive end.",
                span=f"{span.start}-{span.end}",
                count=len(text),
            )
    for span, after in pairwise(ordered):
        if after.start < span.end:
            raise InputError(
                "The spans {first} and {second} overlap. Remove one.",
                first=f"{span.start}-{span.end}",
                second=f"{after.start}-{after.end}",
            )
    return ordered


def parse_spans(written: str) -> tuple[Span, ...]:
    """Spans written as `0-2-LC,5-7-PS`, or `none`."""
    try:
        parts = [item.strip().split("-", 2) for item in written.split(",") if item.strip() not in ("", "none")]
        return tuple(Span(int(start), int(end), kind) for start, end, kind in parts)
    except ValueError:
        raise InputError(
            "{value!r} is not a list of spans. Write each as start-end-type, such as 0-2-LC.", value=written
        ) from None


def write_spans(spans: Iterable[Span]) -> str:
    return ",".join(f"{span.start}-{span.end}-{span.type}" for span in sorted(spans)) or "none"
