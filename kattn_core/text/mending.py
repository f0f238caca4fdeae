"""Rules that mend a tagger's names: a text, a shape or a regular expression, with a type or "never a name"."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import regex

from kattn_core.base.messages import InputError
from kattn_core.text.morphemes import morphemes
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import as_read, has_hangul

NO_NAME = "O"
KINDS = ("text", "shape", "regex")
_WORD_START = re.compile(r"(?<![^\W_])\S")
_MAY_FOLLOW = ("J", "VCP", "XSN")  # a particle, the copula, or a suffix that leaves it a noun
_REGEX_SECONDS = 1.0


def shape(text: str) -> str:
    """The text with 0 for each run of digits: 2003나8816 and 2019나7 are both 0나0."""
    return re.sub(r"\d+", "0", _plain(text))


def _plain(text: str) -> str:
    return re.sub(r"\s", " ", as_read(text).text)


@dataclass(frozen=True)
class Rule:
    """`kind` is one of `KINDS`. A shape's `pattern` is any text of that shape."""

    kind: str
    pattern: str
    type: str = NO_NAME


class Rules:
    """Rules in their order, indexed so that a long list costs hardly more than a short one."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self.listed = tuple(rules)
        self._numbers: dict[tuple[str, str], int] = {}
        self._lengths: dict[tuple[str, str], set[int]] = defaultdict(set)  # by kind and first character
        self._expressions: dict[int, regex.Pattern[str]] = {}
        for number, rule in enumerate(self.listed):
            if rule.kind == "regex":
                self._expressions[number] = regex.compile(rule.pattern)
                continue
            key = shape(rule.pattern) if rule.kind == "shape" else _plain(rule.pattern)
            self._numbers.setdefault((rule.kind, key), number)
            self._lengths[rule.kind, key[:1]].add(len(key))

    def matches(self, text: str) -> dict[Span, Rule]:
        """Where the rules match, in order. Of overlapping matches the longest wins, and then the earlier rule."""
        read, plain = as_read(text), _plain(text)
        found = [*self._looked_up(plain), *self._searched(plain)]
        won: dict[Span, Rule] = {}
        for start, end, number in sorted(found, key=lambda match: (match[0] - match[1], match[2])):
            rule = self.listed[number]
            span = Span(read.starts[start], read.ends[end - 1], rule.type)
            if not any(map(span.overlaps, won)) and (rule.kind == "regex" or _ends_word(plain, end)):
                won[span] = rule
        return dict(sorted(won.items()))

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
        for number, expression in self._expressions.items():
            try:
                for match in expression.finditer(text, timeout=_REGEX_SECONDS, concurrent=True):
                    if name := match[0].strip():
                        start = text.index(name, match.start())
                        yield start, start + len(name), number
            except (TimeoutError, MemoryError):
                raise InputError(
                    "The regular expression {pattern} takes too long on “{text}”. Write it without a repeat inside "
                    "a repeat.",
                    pattern=expression.pattern,
                    text=text[:40],
                ) from None


def whole_words(text: str, span: Span) -> Span:
    """The span, widened to where a rule could match: the 2003 of 2003나8816을 to 2003나8816, and a list's 1 to 1."""
    start, end = span.start, span.end
    while text[start - 1 : start].isalnum():
        start -= 1
    if more_digits := re.match(r"[^\W_]*\d", text[end:]):  # Kiwi may take that 나 for a particle
        end += more_digits.end()
    while not _ends_word(text, end):
        end += 1
    if re.match(r"\d\.(?!\d)", text[end - 1 :]):
        end += 1
    return Span(start, end, span.type)


def _ends_word(text: str, end: int) -> bool:
    """Whether the word ends there, but for a particle or suffix. Kiwi is slow, and asked only if Hangul follows."""
    following = text[end : end + 1]
    if not has_hangul(following):
        return not following.isalnum()
    return any(piece.start == end and piece.type.startswith(_MAY_FOLLOW) for piece in morphemes(text))


def mended(spans: Iterable[Span], matches: Iterable[Span]) -> tuple[Span, ...]:
    """The names that no match overlaps, with those that the matches give."""
    matches = list(matches)
    kept = [span for span in spans if not any(map(span.overlaps, matches))]
    return tuple(sorted([*kept, *(match for match in matches if match.type != NO_NAME)]))
