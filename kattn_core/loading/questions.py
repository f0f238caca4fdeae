"""Putting a study's question to its model."""

from contextlib import AbstractContextManager
from dataclasses import replace

from kattn_core import __version__
from kattn_core.base.serialization import to_stored
from kattn_core.base.wording import Message
from kattn_core.loading.load import load_model
from kattn_core.model.info import short_name
from kattn_core.model.model import Model
from kattn_core.store.journal import Journal, journal
from kattn_core.tasks.asking import CorpusTargets
from kattn_core.tasks.table import BLANK, Question


def answering(model: Model, question: Question) -> Model:
    """A tuned model has lost its head for masked words, so such a question goes to the model that it was tuned from."""
    if model.task == "mask" or not model.checkpoint.base or not (question.mask or BLANK in str(question.text)):
        return model
    base = load_model(model.checkpoint.base, device=str(model.device), precision=model.info.precision)
    note = Message(
        "{name} fills in no words, so the answer is that of its base, {base}.",
        name=short_name(model.info.name),
        base=short_name(base.info.name),
    )
    return replace(base, notes=(note, *base.notes))


def journal_of(question: Question, model: Model, asked: CorpusTargets, keep: bool) -> AbstractContextManager[Journal]:
    """The steps that an earlier run of the same study on the same inputs finished."""
    if not keep:
        return journal(None)
    rows = [(row.text, str(row.spans), str(row.columns)) for row in asked.rows]
    return journal([__version__, type(question).__name__, to_stored(question), model.info.identity, rows])
