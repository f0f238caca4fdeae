"""Copies of training sentences with other names and particles, so that a tag can't lean on either."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kattn_core.text.edits import Edited, apply_edit, names_by_type
from kattn_core.text.sentence import Corpus, Sentence, Span

# Half of the names are replaced. For the others the particle changes, if there is one.
_EDITS = ("other_name",) * 3 + ("no_particle", "neutral_particle", "conflicting_particle")


def with_edited_copies(corpus: Corpus, seed: int) -> Corpus:
    """The sentences, and a copy of each in which an edit applies to any name."""
    others, draw = names_by_type(corpus), random.Random(seed)
    copies = [copy for sentence in corpus if (copy := _edited(sentence, others, draw, seed)).text != sentence.text]
    return replace(corpus, sentences=(*corpus.sentences, *copies))


def _edited(sentence: Sentence, others: Mapping[str, Sequence[str]], draw: random.Random, seed: int) -> Sentence:
    """From the last name to the first, so that an edit moves only names that are done."""
    text = sentence.text
    done: list[Span] = []
    for span in sorted(sentence.spans or (), reverse=True):
        edited = apply_edit(draw.choice(_EDITS), text, span, others, seed)
        # What looks like a particle may be the start of the next name.
        if isinstance(edited, Edited) and (not done or edited.text[edited.span.end :].endswith(text[done[0].start :])):
            shift = len(edited.text) - len(text)
            done = [replace(later, start=later.start + shift, end=later.end + shift) for later in done]
            text, span = edited.text, edited.span
        done.insert(0, span)
    return Sentence(text, tuple(done))
