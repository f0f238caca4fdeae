"""The sentences to train on, and those held out for the figures."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from kattn_core.base.arrays import Ints
from kattn_core.base.messages import InputError, Message, Progress, flag, warning
from kattn_core.evaluation.schema import ENOUGH_NAMES, settle_empty_rows
from kattn_core.model.checkpoint import sentence_hashes
from kattn_core.text.sentence import Corpus
from kattn_core.training.recipe import KLUE_TRAIN, KLUE_VALIDATION, CharacterHeadRequest, Recipe

if TYPE_CHECKING:
    from kattn_core.model.model import Model

Fitting = TypeVar("Fitting", Recipe, CharacterHeadRequest)
_WHOLLY_LABELLED = ("sample", KLUE_TRAIN, KLUE_VALIDATION)
_HELD_OUT_ONE_IN, _AT_MOST_ONE_IN = 20, 4


@dataclass(frozen=True)
class Splits:
    training: Corpus
    held_out: Corpus

    @property
    def note(self) -> Message:
        return Message(
            "Training on {count:,} sentence{count:/s} of {training}; the figures come from {held:,} of {held_out}.",
            count=len(self.training),
            training=self.training.name,
            held=len(self.held_out),
            held_out=self.held_out.name,
        )


def spelled_out(asked: Fitting, training: str, validation: str | None) -> Fitting:
    """With a data set's `train` split, and its validation split unless other sentences were given for the figures."""
    return replace(asked, data=training, eval_data=asked.eval_data or (None if training == KLUE_TRAIN else validation))


def figures_source(asked: Recipe | CharacterHeadRequest) -> str | None:
    return asked.eval_data or (KLUE_VALIDATION if asked.data == KLUE_TRAIN else None)


def require_enough(name: str, count: int) -> None:
    """To hold some out, when there is no other corpus for the figures."""
    if count < _HELD_OUT_ONE_IN:
        raise InputError(
            "{name} has {count} sentence{count:/s}, too few to hold 5% out. {remedy}",
            name=name,
            count=count,
            remedy=flag(
                "Give 20 or more, or --eval-data.", Message("Give 20 or more, or choose a corpus for the figures.")
            ),
        )


def usable(
    data: Corpus,
    held_out: Corpus | None,
    asked: Recipe | CharacterHeadRequest,
    tagger: Callable[[], "Model"],
    progress: Progress,
) -> tuple[Corpus, Corpus | None]:
    """The data, and any other corpus for the figures. `tagger` tells whether rows without labels look unopened."""

    def without_unopened(corpus: Corpus, source: str | None) -> Corpus:
        answer = asked.empty_rows or ("keep" if source in _WHOLLY_LABELLED else None)
        return settle_empty_rows(corpus, answer, tagger, progress)

    data = data.select(asked.limit)
    data.require_labels()
    if not data.types:
        raise InputError("{name} has no entity to learn from. Give sentences with labelled entities.", name=data.name)
    data = without_unopened(data, asked.data)
    if held_out is not None:
        held_out.require_labels()
        return data, without_unopened(held_out, figures_source(asked))
    require_enough(data.name, len(data))
    return data, None


def hold_out(data: Corpus, seed: int, to_compare: bool = False, seen: Ints | None = None) -> Splits:
    """5% of the sentences. `to_compare` with a base it takes about a quarter at most, for enough names to judge.

    Sentences whose hashes the base has `seen`, as in the second round of a review, are the last to be taken.
    """
    is_seen = np.isin(sentence_hashes(data), [] if seen is None else seen)
    order = np.lexsort([np.random.default_rng(seed).permutation(len(data)), is_seen])
    count = len(data) // _HELD_OUT_ONE_IN
    names_so_far = np.cumsum([len(data.sentences[number].spans or ()) for number in order])
    enough, one_in = int(np.searchsorted(names_so_far, ENOUGH_NAMES)) + 1, _one_in(to_compare)
    # By its count of names too, so that `too_few_note` holds however the sentences fall.
    if count < enough < len(data) and (enough <= len(data) // one_in or names_so_far[-1] >= ENOUGH_NAMES * one_in):
        count = enough
    kept = tuple(data.sentences[number] for number in sorted(order[count:]))
    held = tuple(data.sentences[number] for number in sorted(order[:count]))
    held_out = replace(data, sentences=held, name=held_out_name(f"{data.name}, held out"), selection=None)
    return Splits(replace(data, sentences=kept), held_out)


def too_few_note(sentences: int, names: int, to_compare: bool) -> Message | None:
    """How much more to label, if `hold_out` may leave too few names to judge the model by."""
    wanted = ENOUGH_NAMES * _one_in(to_compare)
    if not 0 < names < wanted:
        return None
    return warning(
        "To spare {enough} names for judging the model, the data needs {wanted:,}, and it has {names:,} in all. "
        "About {more:,} more sentence{more:/s} like these would do, or a second file to test on.",
        enough=ENOUGH_NAMES,
        wanted=wanted,
        names=names,
        more=math.ceil((wanted - names) * sentences / names),
    )


def _one_in(to_compare: bool) -> int:
    return _AT_MOST_ONE_IN if to_compare else _HELD_OUT_ONE_IN


def held_out_name(stored: str) -> str:
    """Figures store their corpus's name as plain text, which for a held-out part has words to translate."""
    if parts := re.fullmatch(r"(?:\d+% of )?(.+), held out(?: from training)?", stored):
        return Message("{name}, held out from training", name=parts[1])
    return stored
