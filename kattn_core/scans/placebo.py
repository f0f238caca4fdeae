"""A corpus with ordinary nouns passed off as names. A mark that they earn too says nothing about names."""

import random
from collections.abc import Iterable
from dataclasses import replace

from kattn_core.base.errors import InputError
from kattn_core.text.morphemes import morphemes
from kattn_core.text.sentence import Corpus, Sentence, Span


def placebo_corpus(name: str, sentences: Iterable[Sentence]) -> Corpus:
    """Each name gives its type to a noun of its sentence, drawn with a fixed seed, as far as there are nouns."""
    replaced = tuple(replace(sentence, spans=_stand_ins(sentence)) for sentence in sentences)
    if not any(sentence.spans for sentence in replaced):
        raise InputError("{name} has no Korean nouns to put in place of its names, so it has no placebo.", name=name)
    return Corpus(name, replaced)


def _stand_ins(sentence: Sentence) -> tuple[Span, ...]:
    names = sentence.spans or ()
    nouns = [noun for noun in _nouns(sentence.text) if not any(noun.overlaps(name) for name in names)]
    random.Random(sentence.text).shuffle(nouns)
    return tuple(sorted(replace(noun, type=name.type) for noun, name in zip(nouns, names, strict=False)))


def _nouns(text: str) -> list[Span]:
    """Runs of common nouns that open a word, as a name does."""
    runs: list[Span] = []
    for piece in morphemes(text):
        if piece.type != "NNG":
            continue
        if runs and runs[-1].end == piece.start:
            runs[-1] = replace(runs[-1], end=piece.end)
        elif piece.start == 0 or not text[piece.start - 1].isalnum():
            runs.append(piece)
    return runs
