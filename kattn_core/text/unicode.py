"""Composing text for a model without losing the offsets of the text as given."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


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
