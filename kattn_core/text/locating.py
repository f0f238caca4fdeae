"""Where a name is in a user's own edit: the same text wherever it has moved to, or else what took its place."""

import re
from difflib import SequenceMatcher
from os.path import commonprefix

from kattn_core.base.errors import InputError
from kattn_core.text.morphemes import morphemes
from kattn_core.text.particles import fitted, is_particle
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import has_hangul

_AFTER_A_NAME = ("J", "VCP", "XSN", "SF", "SP", "SS", "SE")  # particles, the copula, suffixes such as 님, punctuation
_TITLES = ("씨", "님", "군", "양")


def located(text: str, span: Span, edited: str) -> Span:
    old_words, new_words = _words(text), _words(edited)
    name_words = [word for word in old_words if word.overlaps(span)]
    prefix, suffix = text[name_words[0].start : span.start], text[span.end : name_words[-1].end]
    if same := same_text(text, span, edited):
        first, last = (covering := [word for word in new_words if word.overlaps(same)])[0], covering[-1]
        # 대전 is not the name in 대전역, nor in 남대전.
        start = same.start if prefix or not edited[first.start : same.start].isalnum() else first.start
        return Span(start, _kept_end(edited, same, last.end, suffix), span.type)
    if not (places := _counterparts(text, edited, name_words)):
        raise InputError(
            "The name “{name}” is gone from your edit. Change it or its context, but keep a name there.",
            name=text[span.start : span.end],
        )
    first, last = min(places), max(places)
    start = first.start + len(commonprefix([prefix, edited[first.start : first.end - 1]]))
    return Span(start, _stem_end(edited, max(start, last.start) + 1, last.end, suffix), span.type)


def same_text(text: str, span: Span, edited: str) -> Span | None:
    """Of the places where the span's text stands in the edit, the one whose surroundings are most as they were."""
    before, written, after = text[: span.start], text[span.start : span.end], text[span.end :]

    def likeness(match: re.Match[str]) -> int:
        left = commonprefix([before[::-1], edited[: match.start()][::-1]])
        return len(left) + len(commonprefix([after, edited[match.end() :]]))

    matches = list(re.finditer(re.escape(written), edited))
    if len(matches) < text.count(written) and _is_replaced(text, span, edited):
        return None  # those that are left are its twins
    best = max(matches, key=likeness, default=None)
    return best and Span(best.start(), best.end(), span.type)


def _is_replaced(text: str, span: Span, edited: str) -> bool:
    kept = SequenceMatcher(None, text, edited, autojunk=False).get_matching_blocks()
    return not any(block.a <= span.start and span.end <= block.a + block.size for block in kept)


def _words(text: str) -> list[Span]:
    """Each has its text for a type."""
    return [Span(*match.span(), match[0]) for match in re.finditer(r"\S+", text)]


def _counterparts(text: str, edited: str, name_words: list[Span]) -> list[Span]:
    """The words of the edit that stand for the name's."""
    old_words, new_words = _words(text), _words(edited)
    old, new = [word.type for word in old_words], [word.type for word in new_words]
    fresh, places = [word for word in new_words if word.type not in old], []
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        before, after = old_words[old_start:old_end], new_words[new_start:new_end]
        for word in set(before) & set(name_words):
            if len(before) == len(after) and (len(before) == 1 or set(before) <= set(name_words)):
                places.append(after[before.index(word)])
            elif word.type in new:
                places.append(min((twin for twin in new_words if twin.type == word.type), key=lambda w: w not in after))
            elif candidates := [other for other in after if other in fresh] or fresh:
                places += _most_alike(word, candidates, edited)
    return places


def _most_alike(word: Span, candidates: list[Span], edited: str) -> list[Span]:
    """The likeliest stand-in for a word, with any proper nouns that stand right before it."""

    def likeness(other: Span) -> tuple[int, bool]:
        ending, opening = commonprefix([word.type[::-1], other.type[::-1]]), commonprefix([word.type, other.type])
        return len(ending) + len(opening), _proper_end(edited, other) > other.start

    chosen = [max(reversed(candidates), key=likeness)]
    for other in reversed(candidates):
        if other.end + 1 == chosen[0].start and _proper_end(edited, other) == other.end:
            chosen.insert(0, other)
    return chosen


def _proper_end(text: str, word: Span) -> int:
    """Where the proper noun that opens the word ends."""
    if not has_hangul(text):
        return word.end if word.type[0].isupper() and word.start else word.start
    opening = (piece for piece in morphemes(text) if piece.start == word.start and piece.type in ("NNP", "SL"))
    return next((piece.end for piece in opening), word.start)


def _kept_end(text: str, same: Span, word_end: int, old_suffix: str) -> int:
    """Where a name whose text is still there ends. It takes in a noun, but never what replaces its particle."""
    end, rest = _stem_end(text, same.end, word_end, old_suffix), _unpunctuated(text[same.end : word_end])
    if end == same.end or not has_hangul(text):
        return end
    if not (endings := _endings(old_suffix)):
        is_misfit = is_particle(rest) and fitted(rest, text[same.start : same.end]) != rest
        return same.end if is_misfit else end
    has_noun = rest.endswith(endings) or (end < same.end + len(rest) and not is_particle(rest))
    return end if has_noun else same.end


def _endings(suffix: str) -> tuple[str, ...]:
    """What followed a name in its word, in the forms that it takes after a consonant and a vowel."""
    ending = _unpunctuated(suffix)
    return (ending, fitted(ending, "강"), fitted(ending, "가")) if ending else ()


def _unpunctuated(ending: str) -> str:
    return re.sub(r"('s)?[^\w%]*$", "", ending)


def _stem_end(text: str, earliest: int, word_end: int, old_suffix: str) -> int:
    """Where a name ends in its word, from `earliest` on: before the ending that it had, or before a new one."""
    if earliest == word_end or text[earliest:word_end] == old_suffix:
        return earliest
    rest = _unpunctuated(text[earliest:word_end])
    ends = [earliest + len(rest.removesuffix(ending)) for ending in ("", *_endings(old_suffix))]
    for piece in morphemes(text) if has_hangul(text) else ():
        is_title = text[piece.start : piece.end] in _TITLES and piece.type == "NNB"
        if earliest <= piece.start < word_end and (is_title or piece.type.startswith(_AFTER_A_NAME)):
            ends.append(piece.start)
    return min(ends)
