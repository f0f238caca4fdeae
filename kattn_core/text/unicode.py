"""Composing text for a model without losing the offsets of the text as given."""

import html
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import regex

_ONE_EMOJI = (
    r"(?:\p{Regional_Indicator}{1,2}|[0-9#*]\uFE0F?\u20E3|\p{Emoji_Modifier}"
    r"|\p{Extended_Pictographic}\p{Emoji_Modifier}?[\uFE0E\uFE0F]?(?:[\U000E0020-\U000E007E]+\U000E007F)?)"
)
EMOJI = regex.compile(rf"{_ONE_EMOJI}(?:\u200D{_ONE_EMOJI})*")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}\u034F]")
_INVISIBLE_OUTSIDE_EMOJI = regex.compile(rf"{EMOJI.pattern}(*SKIP)(*FAIL)|{_INVISIBLE.pattern}")
_BLOCK_TAGS = "br|hr|p|div|li|ul|ol|dl|dt|dd|table|thead|tbody|tr|td|th|h[1-6]|blockquote|pre|section|article|figure"
_BLOCK_TAGS += "|figcaption|header|footer|nav|html|head|body|title|meta|link|img|iframe|center|script|style"
_INLINE_TAGS = "a|b|i|u|s|em|strong|mark|span|font|sub|sup|small|big|code|del|ins|strike|ruby|wbr"
HTML_TAGS = f"{_BLOCK_TAGS}|{_INLINE_TAGS}"
_ATTRIBUTES = r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'<>]+)(?:\s+[a-z-]+(?![\w:-]|\s*=))*+)*+\s*/?"""
# Only HTML's own names, as Korean puts titles in the same brackets: <기생충>, <A Star Is Born>.
_MARKUP = regex.compile(
    r"(?is)<!--(?:(?!<!--).)*?-->|<(?P<code>script|style)\b(?:(?!<(?P=code)).)*?</(?P=code)>|(?P<entity>&#?\w{1,31};)"
    rf"|(?P<inline></?(?:{_INLINE_TAGS}){_ATTRIBUTES}>|<rt>[^<]*</rt>)|</?(?:{_BLOCK_TAGS}){_ATTRIBUTES}>"
)


def is_blank(character: str) -> bool:
    """Spaces, and the zero-width and control characters that tokenizers treat like them."""
    return character.isspace() or unicodedata.category(character) in ("Cf", "Cc")


@dataclass(frozen=True)
class Composed:
    """Text as a model should read it. Its character `i` came from `starts[i]` to `ends[i]` of the given text."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    def within(self, start: int, end: int) -> "Composed":
        """What came from that stretch of the given text, with offsets into the stretch."""
        part = slice(bisect_left(self.starts, start), bisect_left(self.starts, end))
        starts, ends = ([place - start for place in places[part]] for places in (self.starts, self.ends))
        return Composed(self.text[part], starts, ends)


def compose(text: str) -> Composed:
    if unicodedata.is_normalized("NFC", text):
        return Composed(text, range(len(text)), range(1, len(text) + 1))
    return _replacing(text, ((start, end, nfc(text[start:end])) for start, end in _clusters(text)))


def as_read(text: str) -> Composed:
    """What a model is given: composed, and without invisible format characters, but for those inside an emoji."""
    if not _INVISIBLE.search(text):
        return compose(text)
    shown = _replacing(text, ((match.start(), match.end(), "") for match in _INVISIBLE_OUTSIDE_EMOJI.finditer(text)))
    visible = compose(shown.text)
    starts, ends = [shown.starts[start] for start in visible.starts], [shown.ends[end - 1] for end in visible.ends]
    return Composed(visible.text, starts, ends)


def without_markup(text: str) -> Composed:
    """What a browser would show: no HTML tag, a space for one that parts the text, and &quot; as a quote."""
    replacements = []
    for match in _MARKUP.finditer(text):
        shown = html.unescape(match[0]) if match["entity"] else "" if match["inline"] else " "
        if len(shown) <= 2:  # R&D; is no entity
            replacements.append((match.start(), match.end(), shown))
    return _replacing(text, replacements)


def _replacing(text: str, replacements: Iterable[tuple[int, int, str]]) -> Composed:
    """Each replacement is a start, an end, and what is read in place of that stretch."""
    parts: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    done = 0
    for start, end, new in [*replacements, (len(text), len(text), "")]:
        parts += [text[done:start], new]
        starts += [*range(done, start), *[start] * len(new)]
        ends += [*range(done + 1, start + 1), *[end] * len(new)]
        done = end
    return Composed("".join(parts), starts, ends)


def has_hangul(text: str) -> bool:
    return bool(re.search("[가-힣\u1100-\u11ff]", text))


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _clusters(text: str) -> Iterator[tuple[int, int]]:
    """The shortest stretches that can be composed one by one."""
    start = 0
    for index in range(1, len(text)):
        before, character = text[start:index], text[index]
        if not unicodedata.combining(character) and nfc(before + character) == nfc(before) + nfc(character):
            yield start, index
            start = index
    yield start, len(text)
