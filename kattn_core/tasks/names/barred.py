"""Emoji and web or mail addresses, which hold no name whatever a model says. No torch."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import regex

from kattn_core.base.arrays import Floats
from kattn_core.text.bio import parse_label
from kattn_core.text.chain import normalised
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import EMOJI, as_read

_MAIL = r"(?:(?<![\w.%+-])\p{Hangul}++|(?<![A-Za-z0-9._%+-])[A-Za-z0-9._%+-]++)@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)+"
_HOST = r"(?i:(?:https?|ftp)://|(?<![a-z])www\.)(?:[A-Za-z0-9_@:.-]*[A-Za-z0-9]|[\w.-]*\w)"
# Only in small letters, since Amazon.com is a name.
_BARE_HOST = r"(?<![A-Za-z0-9.-])(?:[a-z0-9-]++\.)+(?:(?:com|net|org|edu|gov|io|kr)(?![A-Za-z])|[a-z]{2,}(?=/))"
_PATH = r"[/?#](?:[\w/?#&=%+~@!$*.:;-]|,(?=[!-~])|\([^\s()]*\))*+"
_BARRED = regex.compile(rf"(?P<emoji>{EMOJI.pattern})|{_MAIL}|(?:{_HOST}|{_BARE_HOST})(?:{_PATH})?")
_MAY_HOLD_ONE = regex.compile(rf"[@/]|\.[A-Za-z]|(?i:www)|{EMOJI.pattern}")
_ADDRESS_TYPE = regex.compile(r"URL|URI\b|MAIL|SITE|LINK|DOMAIN", regex.IGNORECASE)


@dataclass(frozen=True)
class Barred:
    """One such stretch of a text."""

    start: int
    end: int
    is_address: bool

    def allows(self, kind: str) -> bool:
        """A model may have a type for addresses themselves."""
        return self.is_address and bool(_ADDRESS_TYPE.search(kind))


def barred_in(text: str) -> list[Barred]:
    read = as_read(text)
    matches = _BARRED.finditer(read.text) if _MAY_HOLD_ONE.search(read.text) else ()
    return [Barred(read.starts[match.start()], read.ends[match.end() - 1], not match["emoji"]) for match in matches]


def ruled_out(barred: Sequence[Barred], starts: Sequence[int], scores: Floats, labels: Sequence[str]) -> Floats:
    """Log-probabilities [unit, label] in which the units that start in a barred stretch can't be names."""
    if not barred:
        return scores
    scores, kinds = scores.copy(), [parse_label(label)[1] for label in labels]
    for stretch in barred:
        units = slice(bisect_left(starts, stretch.start), bisect_left(starts, stretch.end))
        allowed = [not kind or stretch.allows(kind) for kind in kinds]
        if any(allowed):
            scores[units] = normalised(np.where(allowed, scores[units], -np.inf))
    return scores


def cut_short(barred: Sequence[Barred], text: str, span: Span) -> Span:
    """A token may start in a name and run on into a barred stretch."""
    for stretch in barred:
        if span.start < stretch.start < span.end and not stretch.allows(span.type):
            before = as_read(text[span.start : stretch.start])
            return replace(span, end=span.start + before.ends[len(before.text.rstrip()) - 1])
    return span
