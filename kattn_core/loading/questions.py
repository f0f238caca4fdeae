"""Putting a study's question to its model."""

from contextlib import AbstractContextManager
from dataclasses import replace

from kattn_core import __version__
from kattn_core.base.messages import Message
from kattn_core.base.result import to_stored
from kattn_core.loading.load import load_model
from kattn_core.model.info import short_name
from kattn_core.model.model import Model
from kattn_core.store.journal import Journal, journal
from kattn_core.tasks.asking import CorpusTargets
from kattn_core.tasks.table import BLANK, TYPED_BLANK, Question


def answering(model: Model, question: Question) -> Model:
    """A tuned model has lost its head for masked words, so such a question goes to the model that it was tuned from."""
    if model.task == "mask" or model.info.causal or not model.checkpoint.base or not _asks_for_a_word(model, question):
        return model
    base, tried = model, set()
    while base.task != "mask":  # one tagger may have gone on from another
        if not base.checkpoint.base or base.checkpoint.base in tried:
            return model
        tried.add(base.checkpoint.base)
        base = load_model(base.checkpoint.base, device=str(model.device), precision=model.info.precision)
    note = Message(
        "{name} fills in no words, so the answer is that of its base, {base}.",
        name=short_name(model.info.name),
        base=short_name(base.info.name),
    )
    return replace(base, notes=(note, *base.notes))


def _asks_for_a_word(model: Model, question: Question) -> bool:
    """A classifier's text may hold ___ for other reasons, and so may a sentence whose name is pointed out."""
    if question.span or question.entity or question.second:
        return False
    text = str(question.text)
    return bool(question.mask or (TYPED_BLANK.search(text) if model.task == "name" else BLANK in text))


def journal_of(question: Question, model: Model, asked: CorpusTargets, keep: bool) -> AbstractContextManager[Journal]:
    """The steps that an earlier run of the same study on the same inputs finished."""
    if not keep:
        return journal(None)
    rows = [(row.text, str(row.spans), str(row.columns)) for row in asked.rows]
    return journal([__version__, type(question).__name__, to_stored(question), model.info.identity, rows])
