"""Rules that mend a tagger's names: a text, a shape or a regular expression, with a type or "never a name"."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import regex

from kattn_core.base.messages import InputError, Message, say
from kattn_core.store.storage import digest
from kattn_core.text.morphemes import morphemes
from kattn_core.text.sentence import Entity, Span
from kattn_core.text.types import klue_name
from kattn_core.text.unicode import as_read, has_hangul

NO_NAME = "O"
# A number's own point or comma, as in 3.5 or 1,000, neither starts a word nor ends one.
_WORD_START = re.compile(r"(?<![^\W_])(?!(?<=\d[.,])\d)\S")
_IN_A_NUMBER = re.compile(r"(?<=\d)[.,]\d")
_MAY_FOLLOW = ("J", "VCP", "XSN")  # a particle, the copula, or a suffix that leaves it a noun
# For all the regular expressions together: the time that they start with, what each text adds, and their size.
_REGEX_SECONDS, _SECONDS_A_TEXT, _REGEX_SIZE = 2.0, 0.02, 1_000_000


def shape(text: str) -> str:
    """The text with 0 for each run of digits: 2003나8816 and 2019나7 are both 0나0."""
    return re.sub(r"\d+", "0", _plain(text))


def _plain(text: str) -> str:
    return re.sub(r"\s", " ", as_read(text).text)


@dataclass(frozen=True)
class Rule:
    """`kind` is text, shape or regex. A shape's `pattern` is any text of that shape."""

    kind: str
    pattern: str
    type: str = NO_NAME

    @property
    def key(self) -> tuple[str, str]:
        """Rules with one key match in the same places."""
        return self.kind, shape(self.pattern) if self.kind == "shape" else _plain(self.pattern)

    def described(self) -> str:
        """As in: like “2003나8816” → no name."""
        kind = say("no name") if self.type == NO_NAME else self.type
        like = say("like “{text}”", text=self.pattern) if self.kind == "shape" else f"“{self.pattern}”"
        return f"{like} → {kind}"


Matches = Mapping[Span, Rule]


@dataclass(frozen=True)
class PredictedName(Entity):
    """A name as a tagger gives it. `given_by` is model or rule."""

    confidence: float = math.nan
    given_by: str = "model"


class Rules:
    """Rules in their order, indexed so that a long list costs hardly more than a short one."""

    def __init__(self, rules: Iterable[Rule] = (), notes: Sequence[Message] = ()) -> None:
        self.listed, self.notes = tuple(rules), tuple(notes)
        self.types = {rule.type for rule in self.listed} - {NO_NAME}
        self._expressions = _compiled(self.listed)
        self._seconds_left = _REGEX_SECONDS

    def __len__(self) -> int:
        return len(self.listed)

    @cached_property
    def fingerprint(self) -> str:
        return digest([(rule.kind, rule.pattern, rule.type) for rule in self.listed])

    def spelt_like(self, known: Collection[str]) -> "Rules":
        """With the `known` name of each type that has one, so that a rule's PER or ps is a model's PS."""
        alike = {klue_name(kind).upper(): kind for kind in known}
        names = {kind: alike.get(klue_name(kind).upper(), kind) for kind in self.types - set(known)}
        listed = (replace(rule, type=names[rule.type]) if rule.type in names else rule for rule in self.listed)
        new = ", ".join(sorted(set(names.values()) - set(known))[:10])
        notes = [Message("The rules add types that the model lacks: {types}.", types=new)] if new else []
        return Rules(listed, [*self.notes, *notes])

    def matches(self, text: str) -> Matches:
        """Where the rules match, in order. Of overlapping matches the longest wins, and then the earlier rule."""
        if not self.listed:
            return {}
        read, plain = as_read(text), _plain(text)
        found = [*self._looked_up(plain), *self._searched(plain)]
        won: dict[Span, Rule] = {}
        taken: set[int] = set()
        for start, end, number in sorted(found, key=lambda match: (match[0] - match[1], match[2])):
            rule = self.listed[number]
            if taken.isdisjoint(range(start, end)) and (rule.kind == "regex" or _ends_word(plain, end)):
                won[Span(read.starts[start], read.ends[end - 1], rule.type)] = rule
                taken.update(range(start, end))
        return dict(sorted(won.items()))

    @cached_property
    def _numbers(self) -> dict[tuple[str, str], int]:
        """The first rule with each key."""
        return {rule.key: number for number, rule in reversed(list(enumerate(self.listed)))}

    @cached_property
    def _lengths(self) -> dict[tuple[str, str], set[int]]:
        """Of the patterns, by their kind and first character."""
        lengths = defaultdict(set)
        for kind, pattern in self._numbers:
            lengths[kind, pattern[:1]].add(len(pattern))
        return lengths

    def _looked_up(self, text: str) -> Iterator[tuple[int, int, int]]:
        """The start, end and rule's number of each text or shape that begins where a word does."""
        shape_offsets = [match.start() for match in re.finditer(r"\d+|.", text)] + [len(text)]
        for kind, written, offsets in [("text", text, range(len(text) + 1)), ("shape", shape(text), shape_offsets)]:
            for word in _WORD_START.finditer(written):
                start = word.start()
                for length in self._lengths.get((kind, word[0]), ()):
                    number = self._numbers.get((kind, written[start : start + length]))
                    if number is not None and start + length <= len(written):
                        yield offsets[start], offsets[start + length], number

    def _searched(self, text: str) -> Iterator[tuple[int, int, int]]:
        """The same for the regular expressions, which match anywhere. Spaces at a match's edges are left out."""
        self._seconds_left = min(self._seconds_left + _SECONDS_A_TEXT, _REGEX_SECONDS)
        for number, expression in self._expressions.items():
            started = time.thread_time()
            try:
                matches = list(expression.finditer(text, timeout=max(self._seconds_left, 0)))
            except (TimeoutError, MemoryError):
                raise InputError(
                    "The regular expression {pattern} takes too long. Write it without a repeat inside a repeat, and "
                    "give plain names as text.",
                    pattern=expression.pattern[:60],
                ) from None
            self._seconds_left -= time.thread_time() - started
            for match in matches:
                if name := match[0].strip():
                    start = text.index(name, match.start())
                    yield start, start + len(name), number


def _compiled(rules: Sequence[Rule]) -> dict[int, regex.Pattern[str]]:
    """The regular expressions, by their rule's number."""
    patterns = {number: _plain(rule.pattern) for number, rule in enumerate(rules) if rule.kind == "regex"}
    expressions, size = {}, 0.0
    for number, pattern in patterns.items():
        try:
            size += _unrolled_size(pattern)
            if size > _REGEX_SIZE:
                raise regex.error(Message("it repeats too much, or there are too many"))
            expressions[number] = regex.compile(pattern)
        except (regex.error, RecursionError, ValueError, KeyError) as error:
            raise InputError(
                "The regular expression {pattern} can't be used: {cause}. Correct it, or give it as text.",
                pattern=pattern[:60],
                cause=getattr(error, "msg", str(error)),
            ) from None
    return expressions


def _unrolled_size(pattern: str) -> float:
    """At most, once each repeat is written out, as the compiler does with no time limit: (a{1000}){1000} is huge."""
    pattern = pattern.replace(" ", "")
    copies = sorted((float(least or 1) + 1 for least in re.findall(r"\+|\{(\d+)", pattern)), reverse=True)
    depth = 1 + len(re.findall(r"\)[+{]", pattern))
    return len(pattern) * math.prod(copies[:depth])


def _ends_word(text: str, end: int) -> bool:
    """Whether the word ends there, but for a particle or suffix. Kiwi is slow, and asked only if Hangul follows."""
    following = text[end : end + 1]
    if not has_hangul(following):
        return not following.isalnum() and not _IN_A_NUMBER.match(text, end)
    return any(piece.start == end and piece.type.startswith(_MAY_FOLLOW) for piece in morphemes(text))


def mended(spans: Iterable[Span], matches: Collection[Span]) -> tuple[Span, ...]:
    """The names that no match overlaps, with those that the matches give."""
    kept = [span for span in spans if not any(map(span.overlaps, matches))]
    return tuple(sorted([*kept, *(match for match in matches if match.type != NO_NAME)]))


def whole_words(text: str, span: Span) -> Span:
    """The span, widened to where a rule could match: the 2003 of 2003나8816을 to 2003나8816, and a list's 1 to 1."""
    start, end = span.start, span.end
    while start and not text[start].isspace() and not _WORD_START.match(text, start):
        start -= 1
    if more_digits := re.match(r"[^\W_]*\d", text[end:]):  # Kiwi may take that 나 for a particle
        end += more_digits.end()
    while not _ends_word(text, end):
        end += 1
    if re.match(r"\d\.(?!\d)", text[end - 1 :]):
        end += 1
    return Span(start, end, span.type)


def rules_like(text: str, correction: Span) -> list[Rule]:
    """The rules that would make this correction everywhere: by its shape if it has digits, and by its text.

    Those match only whole words. So inside a word, "no name" covers the word, and a name is told by the rest of it.
    """
    start, end, word = correction.start, correction.end, whole_words(text, correction)
    if correction.type == NO_NAME:
        start, end = word.start, word.end
    elif word.start < start or not _ends_word(text, end):
        before, name, after = map(regex.escape, (text[word.start : start], text[start:end], text[end : word.end]))
        return [Rule("regex", rf"(?<=\b{before}){name}(?={after})", correction.type)]
    kinds = ["shape", "text"] if re.search(r"\d", text[start:end]) else ["text"]
    if text[start:end].isdecimal():  # its shape is every number, which is seldom meant
        kinds.reverse()
    return [Rule(kind, text[start:end], correction.type) for kind in kinds]
