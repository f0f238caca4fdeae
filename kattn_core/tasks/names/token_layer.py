"""The paper's reading, with one tag for each token, and how sure the model was. No torch."""

import math
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import regex

from kattn_core.base.arrays import Floats
from kattn_core.text.bio import OUTSIDE, Chain, normalised, parse_label
from kattn_core.text.mending import NO_NAME, Matches, PredictedName, mended
from kattn_core.text.sentence import Span
from kattn_core.text.tokens import Tokens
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
_STAND_INS = {"S": "SBI", "B": "BI", "E": "EI", "I": "I"}  # for a model whose scheme lacks a role


@dataclass(frozen=True)
class Barred:
    """A stretch of a text that can't be a name: an emoji, or a web or mail address."""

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


def _cut_short(barred: Sequence[Barred], text: str, span: Span) -> Span:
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


@dataclass(frozen=True)
class Decisions:
    """The units that the model tagged, tokens or characters. Unit i starts at `starts[i]`, got the tag
    `labels[chosen[i]]`, and has `probabilities[i, label]`.
    """

    starts: Sequence[int]
    chosen: Sequence[int]
    labels: Sequence[str]
    probabilities: Floats

    def within(self, span: Span) -> range:
        """The units that start in the span, or else the one that holds it."""
        first, end = bisect_left(self.starts, span.start), bisect_left(self.starts, span.end)
        return range(first, end) if first < end else range(max(0, first - 1), min(len(self.starts), max(1, first)))

    def at(self, offset: int) -> int:
        return max(0, bisect_right(self.starts, offset) - 1)

    def probability(self, unit: int, label: int | None) -> float:
        return 0.0 if label is None else float(self.probabilities[unit, label])

    def confidence(self, unit: int) -> float:
        return self.probability(unit, self.chosen[unit])

    def joint_confidence(self) -> float:
        """In all the tags together, as if each were chosen on its own."""
        return math.prod(map(self.confidence, range(len(self.starts))))


@dataclass(frozen=True)
class Tagged:
    """Each token's tag and the model's confidence in it; both are None for a token with no anchor.

    `strict_spans` are the entities that open with a B-tag. Rules have mended both kinds at their `matches`.
    """

    tags: tuple[str | None, ...]
    confidences: tuple[float | None, ...]
    spans: tuple[Span, ...]
    strict_spans: tuple[Span, ...]
    decisions: Decisions = field(compare=False)
    matches: Matches = field(default_factory=dict, kw_only=True)

    def confidence(self, span: Span) -> float:
        """An entity is as sure as the least sure of its tags. One that a rule gave is certain."""
        if self.given_by(span) == "rule":
            return 1.0
        return min(map(self.decisions.confidence, self.decisions.within(span)))

    def given_by(self, span: Span) -> str:
        return "rule" if any(span.overlaps(match) for match in self.matches if match.type != NO_NAME) else "model"

    def name(self, text: str, span: Span) -> PredictedName:
        name = text[span.start : span.end]
        return PredictedName(name, span.type, span.start, span.end, self.confidence(span), given_by=self.given_by(span))

    def ruled(self, matches: Matches) -> "Tagged":
        spans, strict_spans = mended(self.spans, matches), mended(self.strict_spans, matches)
        return replace(self, spans=spans, strict_spans=strict_spans, matches=matches)


def read_tokens(
    tokens: Tokens, log_probabilities: Floats, labels: Sequence[str], subwords: str, crf: Chain | None = None
) -> Tagged:
    """A token that the model was not trained to tag continues the one before it."""
    barred, deciding = barred_in(tokens.text), labelled_tokens(tokens, subwords)
    log_probabilities = ruled_out(barred, tokens.starts, log_probabilities, labels)
    probabilities, chosen = np.exp(log_probabilities), log_probabilities.argmax(axis=1)
    if crf and deciding:
        linked = list(range(len(tokens))) if subwords == "all" else sorted(deciding)
        chosen[linked] = crf.best(log_probabilities[linked])
        probabilities[linked] = crf.marginals(log_probabilities[linked])
    best, sureness = chosen.tolist(), probabilities[np.arange(len(tokens)), chosen].tolist()
    decoded = tokens.decode([labels[best[token]] if token in deciding else None for token in range(len(tokens))])
    spans = tuple(_cut_short(barred, tokens.text, span) for span in decoded)
    tags: list[str | None] = [None] * len(tokens)
    confidences: list[float | None] = [None] * len(tokens)
    units: dict[int, int] = {}
    leader = 0
    for token in tokens.anchored:
        if token in deciding:
            leader = token
            units.setdefault(tokens.starts[token], token)
        label = labels[best[leader]]
        tags[token], confidences[token] = label if leader == token else _continued(label), sureness[leader]
    strict = tuple(span for span in spans if parse_label(tags[units[span.start]])[0] in "BS")
    spans, strict = (without_half_pairs(tokens.text, names) for names in (spans, strict))
    members = list(units.values())
    decisions = Decisions(list(units), [best[token] for token in members], labels, probabilities[members])
    return Tagged(tuple(tags), tuple(confidences), spans, strict, decisions)


def labelled_tokens(tokens: Tokens, subwords: str) -> frozenset[int]:
    """The tokens that a tagger learnt to tag: all, each word's first, or those with words also cut at punctuation."""
    if subwords == "all":
        return frozenset(tokens.anchored)
    if tokens.given_words is not None:
        places = (bisect_left(tokens.anchors, start) for start in (0, *tokens.given_words))
        return frozenset(tokens.anchored[place] for place in places if place < len(tokens.anchored))
    if subwords == "first":
        return tokens.word_starts
    marks = {token for token in tokens.anchored if unicodedata.category(tokens.text[tokens.starts[token]])[0] in "PS"}
    return tokens.word_starts | marks | {token for before, token in pairwise(tokens.anchored) if before in marks}


def entity_labels(labels: Sequence[str], types: Sequence[str], length: int) -> list[int | None]:
    """The label that each of an entity's units should get, in the model's own scheme. `types` are its type's names."""
    ids = {parse_label(label): index for index, label in enumerate(labels)}
    roles = "S" if length == 1 else "B" + "I" * (length - 2) + "E"
    candidates = ([(stand_in, kind) for stand_in in _STAND_INS[role] for kind in types] for role in roles[:length])
    return [next((ids[key] for key in keys if key in ids), None) for keys in candidates]


def outside_label(labels: Sequence[str]) -> int | None:
    return next((index for index, label in enumerate(labels) if label in (OUTSIDE, "-")), None)


def _continued(label: str) -> str:
    kind = parse_label(label)[1]
    return f"I-{kind}" if kind else OUTSIDE
