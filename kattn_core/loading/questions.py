"""Putting a study's question to its model."""

from contextlib import AbstractContextManager
from dataclasses import replace

from kattn_core import __version__
from kattn_core.attention.target import Target
from kattn_core.base.serialization import to_stored
from kattn_core.base.wording import Message
from kattn_core.loading.inputs import Inputs
from kattn_core.model.info import short_name
from kattn_core.store.journal import Journal, journal
from kattn_core.tasks.asking import CorpusTargets, target_of
from kattn_core.tasks.table import BLANK, Question


def one_target(question: Question, inputs: Inputs) -> Target:
    """A tuned model has lost its head for masked words, so such a question goes to the model that it was tuned from."""
    model = inputs.model
    if model.task != "mask" and model.checkpoint.base and (question.mask or BLANK in str(question.text)):
        target = target_of(inputs.load(model.checkpoint.base), question)
        note = Message(
            "{name} fills in no words, so the answer is that of its base, {base}.",
            name=short_name(model.info.name),
            base=short_name(target.model.info.name),
        )
        return replace(target, notes=(note, *target.notes))
    return target_of(model, question)


def journal_of(question: Question, inputs: Inputs, asked: CorpusTargets) -> AbstractContextManager[Journal]:
    """The steps that an earlier run of the same study on the same inputs finished."""
    if not inputs.keeps_scans:
        return journal(None)
    rows = [(row.text, str(row.spans), str(row.columns)) for row in asked.rows]
    return journal([__version__, type(question).__name__, to_stored(question), inputs.model.info.identity, rows])
