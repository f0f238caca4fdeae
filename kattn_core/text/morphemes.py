"""Korean morphemes from Kiwi, as character spans, and what follows an entity."""

import threading
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from kattn_core.base.wording import Message
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import as_read, is_blank

ANY_PARTICLE = "particle"
FOLLOWER_LABELS = {
    ANY_PARTICLE: Message("A particle of any kind"),
    "subject": Message("Subject particle (이/가)"),
    "object": Message("Object particle (을/를)"),
    "adverbial": Message("Adverbial particle (에, 에서, 로)"),
    "genitive": Message("Genitive particle (의)"),
    "auxiliary": Message("Auxiliary particle (은/는, 도)"),
    "other_particle": Message("Another particle (와/과)"),
    "copula": Message("Copula (이다)"),
    "suffix": Message("Suffix (들, 님)"),
    "new_word": Message("A new word"),
    "punctuation": Message("Punctuation"),
    "other": Message("Something else in the same word"),
    "end": Message("Nothing"),
}
PARTICLES = ("subject", "object", "adverbial", "genitive", "auxiliary", "other_particle")

# By the start of Kiwi's tag; the first match counts.
_FOLLOWER_OF_TAG = {
    "JKS": "subject",
    "JKO": "object",
    "JKB": "adverbial",
    "JKG": "genitive",
    "JX": "auxiliary",
    "J": "other_particle",
    "VCP": "copula",
    "XS": "suffix",
}
_lock = threading.Lock()


@cache
def _load() -> Any:
    from kiwipiepy import Kiwi

    # The optional dictionaries slow the start, and their long names would hide the boundaries inside them.
    return Kiwi(num_workers=1, load_default_dict=False, load_typo_dict=False, load_multi_dict=False)


@contextmanager
def shared_kiwi() -> Iterator[Any]:
    """The one Kiwi, built on first use and lent to one thread at a time."""
    with _lock:
        yield _load()


def spaced(text: str) -> str:
    """`text` with a plain space for each invisible character, which Kiwi would take for a noun."""
    return "".join(" " if is_blank(character) else character for character in text)


@lru_cache(maxsize=128)  # baselines, fusion and slices each ask for the same sentence
def morphemes(text: str) -> tuple[Span, ...]:
    """Stretches of `text` that don't overlap, typed with Kiwi's tags. Those that share a syllable merge: VV+EP."""
    composed = as_read(text)  # Kiwi counts code points, but can't read decomposed Hangul
    visible = spaced(composed.text)
    if not visible.strip():
        return ()
    with shared_kiwi() as kiwi:
        tokens = kiwi.tokenize(visible, match_options=0)  # no hashtags or URLs: they swallow the particle after them
    spans: list[Span] = []
    for token in tokens:
        if token.start >= len(visible) or not visible[token.start : token.start + max(token.len, 1)].strip():
            continue
        # A silent copula (친구다) has no length, and goes with the syllable after it.
        start, end = composed.starts[token.start], composed.ends[token.start + max(token.len, 1) - 1]
        tag = token.tag
        while spans and start < spans[-1].end:
            before = spans.pop()
            start, end, tag = min(start, before.start), max(end, before.end), f"{before.type}+{tag}"
        spans.append(Span(start, end, tag))
    return tuple(spans)


def tags_at(text: str, offsets: Sequence[int]) -> list[str]:
    """The tag of the morpheme that covers each offset, or an empty one."""
    pieces = morphemes(text)
    places = (bisect_right(pieces, offset, key=lambda piece: piece.end) for offset in offsets)
    return [
        pieces[place].type if place < len(pieces) and pieces[place].start <= offset else ""
        for place, offset in zip(places, offsets, strict=True)
    ]


def word_class(tag: str) -> str:
    """The broad class of a morpheme, for the grammar-matched baseline. Of merged ones, the first counts."""
    if tag.startswith(("N", "SN", "SL", "SH", "XSN", "XPN", "XR", "W_")):
        return "nominal"
    if tag.startswith(("V", "E", "XSV", "XSA")):
        return "predicate"
    return {"J": "particle", "S": "symbol"}.get(tag[:1], "other")


def follower(text: str, morphemes: Sequence[Span], end: int) -> str:
    """Which of `FOLLOWER_LABELS` comes after an entity that ends at `end`."""
    after = next((index for index in range(end, len(text)) if not is_blank(text[index])), None)
    if after is None:
        return "end"
    if unicodedata.category(text[after]).startswith("P") or text[after] in "<>~":
        return "punctuation"
    # No morpheme starts there when Kiwi reads the entity as part of a longer word.
    place = bisect_left(morphemes, after, key=lambda morpheme: morpheme.start)
    tag = next((morpheme.type for morpheme in morphemes[place : place + 1] if morpheme.start == after), "")
    if any(character.isspace() for character in text[end:after]):
        return "new_word"
    return next((kind for start, kind in _FOLLOWER_OF_TAG.items() if tag.startswith(start)), "other")
