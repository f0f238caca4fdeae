"""Composing text for a model without losing the offsets of the text as given."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

_ONE_EMOJI = (
    r"(?:\p{Regional_Indicator}{1,2}|[0-9#*]\uFE0F?\u20E3|\p{Emoji_Modifier}"
    r"|\p{Extended_Pictographic}\p{Emoji_Modifier}?[\uFE0E\uFE0F]?(?:[\U000E0020-\U000E007E]+\U000E007F)?)"
)
EMOJI = regex.compile(rf"{_ONE_EMOJI}(?:\u200D{_ONE_EMOJI})*")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}\u034F]")
_INVISIBLE_OUTSIDE_EMOJI = regex.compile(rf"{EMOJI.pattern}(*SKIP)(*FAIL)|{_INVISIBLE.pattern}")


def is_blank(character: str) -> bool:
    """Spaces, and the zero-width and control characters that tokenizers treat like them."""
    return character.isspace() or unicodedata.category(character) in ("Cf", "Cc")


@dataclass(frozen=True)
class Composed:
    """NFC text. Its character `i` came from `starts[i]` to `ends[i]` of the given text."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]


def compose(text: str) -> Composed:
    if unicodedata.is_normalized("NFC", text):
        return Composed(text, range(len(text)), range(1, len(text) + 1))
    parts: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    for start, end in _clusters(text):
        part = nfc(text[start:end])
        parts.append(part)
        starts += [start] * len(part)
        ends += [end] * len(part)
    return Composed("".join(parts), starts, ends)


def as_read(text: str) -> Composed:
    """What a model is given: composed, and without invisible format characters, but for those inside an emoji."""
    if not _INVISIBLE.search(text):
        return compose(text)
    hidden = {match.start() for match in _INVISIBLE_OUTSIDE_EMOJI.finditer(text)}
    places = [place for place in range(len(text)) if place not in hidden]
    visible = compose("".join(text[place] for place in places))
    starts, ends = [places[start] for start in visible.starts], [places[end - 1] + 1 for end in visible.ends]
    return Composed(visible.text, starts, ends)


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
