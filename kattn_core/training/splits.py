"""The sentences to train on, and those held out for the figures."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message, flag
from kattn_core.loading.inputs import Inputs
from kattn_core.text.sentence import Corpus
from kattn_core.text.types import match_types
from kattn_core.training.recipe import KLUE_TRAIN, KLUE_VALIDATION

_HELD_OUT_ONE_IN = 20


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


def spelled_out(data: str, eval_data: str | None, inputs: Inputs) -> tuple[str, str | None]:
    """A data set's `train` split, and its validation split unless other sentences were given for the figures."""
    training, validation = inputs.splits_of(data)
    return training, eval_data or (None if training == KLUE_TRAIN else validation)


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


def read_splits(
    data: str, eval_data: str | None, limit: int | None, seed: int, read: Callable[[str], Corpus]
) -> Splits:
    training = read(data).select(limit)
    training.require_labels()
    if not training.types:
        raise InputError(
            "{name} has no entity to learn from. Give sentences with labelled entities.", name=training.name
        )
    if source := eval_data or (KLUE_VALIDATION if data == KLUE_TRAIN else None):
        held_out = read(source)
        held_out.require_labels()
        match_types(training.types, held_out.types)  # refuse now, not after hours
        return Splits(training, held_out)
    require_enough(training.name, len(training))
    aside = np.random.default_rng(seed).permutation(len(training)) < len(training) // _HELD_OUT_ONE_IN
    kept, held = (
        tuple(own for own, is_aside in zip(training, aside, strict=True) if is_aside == side) for side in (False, True)
    )
    return Splits(
        replace(training, sentences=kept), replace(training, sentences=held, name=f"5% of {training.name}, held out")
    )
