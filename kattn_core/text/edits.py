"""Edits of a name: the built-in ones, which each change one thing, and finding the name in a user's own."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from os.path import commonprefix

from kattn_core.base.messages import InputError, Message
from kattn_core.text.morphemes import final_consonant, fitted, is_particle, morphemes, particle_end
from kattn_core.text.sentence import Sentence, Span
from kattn_core.text.types import BY_SPACES, klue_name
from kattn_core.text.unicode import has_hangul, nfc

_NEUTRAL = {"이": "은", "가": "는", "은": "이", "는": "가"}
_CONFLICTING = {"PS": "에서", "LC": "에게", "OG": "에게"}
_AFTER_A_NAME = ("J", "VCP", "XSN", "SF", "SP", "SS", "SE")  # particles, the copula, suffixes such as 님, punctuation
_TITLES = ("씨", "님", "군", "양")


@dataclass(frozen=True)
class Edited:
    """The new text, and the name in it."""

    text: str
    span: Span


def occurrences(words: str, text: str) -> list[int]:
    """Where each starts, overlapping ones included."""
    return [start for start in range(len(text)) if words and text.startswith(words, start)]


def names_by_type(sentences: Iterable[Sentence]) -> dict[str, list[str]]:
    names = defaultdict(set)
    for sentence in sentences:
        for span in sentence.spans or ():
            names[klue_name(span.type)].add(sentence.text[span.start : span.end])
    return {kind: sorted(texts) for kind, texts in names.items()}


def apply_edit(edit: str, text: str, span: Span, others: Mapping[str, Sequence[str]], seed: int) -> Edited | Message:
    if edit == "no_context":
        return _alone(text, span)
    name, end = text[span.start : span.end], particle_end(text, span.end) if has_hangul(text) else span.end
    particle = nfc(text[span.end : end])

    def spliced(new_name: str, new_particle: str) -> Edited:
        new_span = Span(span.start, span.start + len(new_name), span.type)
        return Edited(text[: span.start] + new_name + new_particle + text[end:], new_span)

    if edit == "other_name":
        needs_form = fitted(particle, "강") != fitted(particle, "가")
        pool = others.get(klue_name(span.type), ())
        draw = random.Random(f"{seed} {span.start} {text}")
        usable = (other for other in draw.sample(pool, min(len(pool), 50)) if nfc(other) != nfc(name))
        other = next((other for other in usable if not needs_form or final_consonant(other) is not None), None)
        if other is None:
            return Message("There is no other name of this type to put in.")
        return spliced(other, fitted(particle, other))
    if not particle:
        return Message("No particle follows the name.")
    if edit == "no_particle":
        return spliced(name, "")
    if edit == "neutral_particle":
        if particle not in _NEUTRAL:
            return Message("Its particle is not 이/가 or 은/는.")
        return spliced(name, fitted(_NEUTRAL[particle], name))
    if (conflicting := _CONFLICTING.get(klue_name(span.type))) is None:
        return Message("Only a person, a place or an organisation has a conflicting particle.")
    return Message("It has that particle already.") if particle.startswith(conflicting) else spliced(name, conflicting)


def _alone(text: str, span: Span) -> Edited | Message:
    words = BY_SPACES.widened(Sentence(text), span)
    if text[words.start : words.end] == text.strip():
        return Message("The sentence has no other words.")
    return Edited(text[words.start : words.end], Span(span.start - words.start, span.end - words.start, span.type))


def located(text: str, span: Span, edited: str) -> Span:
    old_words, new_words = _words(text), _words(edited)
    name_words = [word for word in old_words if word.overlaps(span)]
    prefix, suffix = text[name_words[0].start : span.start], text[span.end : name_words[-1].end]
    if same := same_text(text, span, edited):
        first, last = (covering := [word for word in new_words if word.overlaps(same)])[0], covering[-1]
        # 대전 is not the name in 대전역, nor in 남대전.
        start = same.start if prefix or not edited[first.start : same.start].isalnum() else first.start
        return Span(start, _kept_end(edited, same, last.end, suffix), span.type)
    if not (places := _counterparts(old_words, edited, name_words)):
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


def _counterparts(old_words: list[Span], edited: str, name_words: list[Span]) -> list[Span]:
    """The words of the edit that stand for the name's."""
    new_words = _words(edited)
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
