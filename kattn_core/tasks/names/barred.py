"""What no name holds, whatever a model says: emoji, web or mail addresses, and half a pair of brackets. No torch."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import regex

from kattn_core.base.arrays import Floats
from kattn_core.text.bio import parse_label
from kattn_core.text.chain import normalised
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import EMOJI, as_read, nfc

_MAIL = r"(?:(?<![\w.%+-])\p{Hangul}++|(?<![A-Za-z0-9._%+-])[A-Za-z0-9._%+-]++)@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)+"
_HOST = r"(?i:(?:https?|ftp)://|(?<![a-z])www\.)(?:[A-Za-z0-9_@:.-]*[A-Za-z0-9]|[\w.-]*\w)"
# Only in small letters, since Amazon.com is a name.
_BARE_HOST = r"(?<![A-Za-z0-9.-])(?:[a-z0-9-]++\.)+(?:(?:com|net|org|edu|gov|io|kr)(?![A-Za-z])|[a-z]{2,}(?=/))"
_PATH = r"[/?#](?:[\w/?#&=%+~@!$*.:;-]|,(?=[!-~])|\([^\s()]*\))*+"
_BARRED = regex.compile(rf"(?P<emoji>{EMOJI.pattern})|{_MAIL}|(?:{_HOST}|{_BARE_HOST})(?:{_PATH})?")
_MAY_HOLD_ONE = regex.compile(rf"[@/]|\.[A-Za-z]|(?i:www)|{EMOJI.pattern}")
_OPENERS = dict(zip(")]}>）］」』〉》】", "([{<（［「『〈《【", strict=True))
_BRACKET = regex.compile("|".join(map(regex.escape, [*_OPENERS, *_OPENERS.values()])))
_COMPANY_MARK = regex.compile(r"[(（][주사재유합학의복특株][)）]")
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


def without_half_pairs(text: str, spans: Sequence[Span]) -> tuple[Span, ...]:
    """A name with one bracket of a pair keeps its longer side. A mark such as (주) is kept whole or not at all."""
    if not any(_BRACKET.search(text, span.start, span.end) for span in spans):
        return tuple(spans)
    pairs, kept = _pairs(text), []
    for span in spans:
        start, end = span.start, span.end
        while halves := [pair for pair in pairs if (start <= pair[0] < end) != (start <= pair[1] < end)]:
            opener, closer = halves[0]
            bracket = opener if start <= opener else closer
            first, last = halves[0] if _COMPANY_MARK.match(nfc(text[opener : closer + 1])) else (bracket, bracket)
            start, end = (start, first) if first - start >= end - last - 1 else (last + 1, end)
        if name := text[start:end].strip():
            start = text.index(name, start)
            kept.append(Span(start, start + len(name), span.type))
    return tuple(kept)


def _pairs(text: str) -> list[tuple[int, int]]:
    """Where each bracket opens and closes. One with no partner, as in 1) or 주), is in no pair."""
    opened: dict[str, list[int]] = {opener: [] for opener in _OPENERS.values()}
    pairs = []
    for bracket in _BRACKET.finditer(text):
        if bracket[0] in opened:
            opened[bracket[0]].append(bracket.start())
        elif places := opened[_OPENERS[bracket[0]]]:
            pairs.append((places.pop(), bracket.start()))
    return pairs
