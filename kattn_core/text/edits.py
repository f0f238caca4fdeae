"""The built-in edits. Each changes one thing about one name, or says why it can't."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kattn_core.base.wording import Message
from kattn_core.text.particles import final_consonant, fitted, particle_end
from kattn_core.text.sentence import Sentence, Span
from kattn_core.text.types import klue_name
from kattn_core.text.unicode import has_hangul, nfc

_NEUTRAL = {"이": "은", "가": "는", "은": "이", "는": "가"}
_CONFLICTING = {"PS": "에서", "LC": "에게", "OG": "에게"}


@dataclass(frozen=True)
class Edited:
    """The new text, and the name in it."""

    text: str
    span: Span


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
        return (
            spliced(other, fitted(particle, other))
            if other
            else Message("There is no other name of this type to put in.")
        )
    if not particle:
        return Message("No particle follows the name.")
    if edit == "no_particle":
        return spliced(name, "")
    if edit == "neutral_particle":
        is_neutral = particle in _NEUTRAL
        return (
            spliced(name, fitted(_NEUTRAL[particle], name))
            if is_neutral
            else Message("Its particle is not 이/가 or 은/는.")
        )
    if (conflicting := _CONFLICTING.get(klue_name(span.type))) is None:
        return Message("Only a person, a place or an organisation has a conflicting particle.")
    return Message("It has that particle already.") if particle.startswith(conflicting) else spliced(name, conflicting)


def _alone(text: str, span: Span) -> Edited | Message:
    start, end = span.start, span.end
    while start and not text[start - 1].isspace():
        start -= 1
    while end < len(text) and not text[end].isspace():
        end += 1
    if text[start:end] == text.strip():
        return Message("The sentence has no other words.")
    return Edited(text[start:end], Span(span.start - start, span.end - start, span.type))
