"""Korean morphemes from Kiwi, as character spans, and the particles that follow a name."""

import threading
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from kattn_core.base.messages import Message
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import as_read, is_blank, nfc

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
# After a consonant, and after a vowel.
_FORMS = (
    *(("이", "가"), ("은", "는"), ("을", "를"), ("과", "와"), ("아", "야"), ("으로", "로"), ("이나", "나")),
    *(("이랑", "랑"), ("이라", "라"), ("이란", "란"), ("이든", "든"), ("이며", "며"), ("이여", "여")),
)
_RIEUL = 8
# Digits and capitals, by a syllable that ends as their Korean reading does.
_READ_AS = dict(zip("0123456789%LMNR", "영일이삼사오육칠팔구트엘엠엔알", strict=True))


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


def particle_end(text: str, end: int) -> int:
    """Where the run of particles that starts at `end` stops; `end` itself if there is none."""
    for piece in morphemes(text):
        if piece.start == end and piece.type.startswith("J"):
            end = piece.end
    return end


def is_particle(ending: str) -> bool:
    """Whether it is particles alone, after some noun. In its own sentence Kiwi misses one of the wrong form."""
    return any(particle_end(noun + ending, len(noun)) == len(noun + ending) for noun in ("사람", "친구"))


def without_particle(text: str, span: Span) -> Span:
    """The span up to any particles that it ends with."""
    starts = (piece.start for piece in morphemes(text) if span.start < piece.start < span.end)
    end = next((start for start in starts if particle_end(text, start) >= span.end), span.end)
    return Span(span.start, end, span.type)


def final_consonant(name: str) -> int | None:
    """Its number in Unicode's order, 0 after a vowel, and None if the spelling doesn't tell how the name ends."""
    composed = as_read(name).text.rstrip()
    last = composed[-1:]
    if last.isascii() and last.isalpha() and not composed[-2:].isupper():
        return None  # a word, and not a letter that is read by its name
    last = _READ_AS.get(last, "이" if last.isascii() and last.isupper() else last)
    return (ord(last) - ord("가")) % 28 if "가" <= last <= "힣" else None


def fitted(particle: str, name: str) -> str:
    """The particle, or run of them, in the form that `name` calls for. Unchanged if that can't be told."""
    consonant, particle = final_consonant(name), nfc(particle)
    matches = [(form, pair) for pair in _FORMS for form in pair if particle == form or _may_lead(form, particle)]
    if consonant is None or not matches:
        return particle
    form, (closed, opened) = max(matches, key=lambda match: len(match[0]))
    takes_open = consonant == 0 or (consonant == _RIEUL and opened == "로")
    return (opened if takes_open else closed) + particle[len(form) :]


def _may_lead(form: str, particle: str) -> bool:
    """As in 와는 or 로부터. The subject, topic and object particles always come last."""
    return form not in "이가은는을를아야" and particle.startswith(form)
