"""The one way that a study starts, whether the command, a job, the library or a page calls it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from kattn_core.base.messages import Message
from kattn_core.base.processes import mps_turns
from kattn_core.base.request import Request
from kattn_core.base.result import Provenance, Result, flattered_note, installed_versions
from kattn_core.model.info import ModelInfo
from kattn_core.store.outputs import check_outputs
from kattn_core.text.sentence import Corpus
from kattn_core.text.spacing import as_written
from kattn_core.text.tokens import Tokens

if TYPE_CHECKING:
    from kattn_core.model.model import Model

Given = ParamSpec("Given")
Found = TypeVar("Found")
_RULES = "the rules"


def study(function: Callable[Given, Found]) -> Callable[Given, Found]:
    """Checks a study's output files first, gives it its corpora as a model should read them, and records both them
    and its models in its result."""

    @wraps(function)
    def started(*arguments: Any, **keywords: Any) -> Any:
        given = [*arguments, *keywords.values()]
        check_outputs(path for request in given if isinstance(request, Request) for path in request.outputs())
        with mps_turns():
            result = function(*map(_readable, arguments), **{key: _readable(value) for key, value in keywords.items()})
        # A saved scan's result has its own, and under torchrun only the first process has a result.
        if isinstance(result, Result) and result.provenance == Provenance():
            return replace(result, provenance=provenance_of(given))
        return result

    return started


def provenance_of(given: Iterable[object]) -> Provenance:
    """Of the models and corpora among `given`."""
    revisions, hashes, selections = {}, {}, {}
    for each in given:
        if isinstance(each, Corpus):
            hashes[each.name] = each.fingerprint
            if each.selection:
                selections[each.name] = each.selection
        elif isinstance(info := getattr(each, "info", None), ModelInfo):  # naming Model itself would load torch
            revisions.update(info.revisions)
            if rules := getattr(each, "rules", None):
                revisions[_RULES] = rules.fingerprint
    return Provenance(installed_versions(), revisions, hashes, selections)


def _readable(value: Any) -> Any:
    return as_written(value) if isinstance(value, Corpus) else value


def as_messages(notes: Iterable[str]) -> tuple[Message, ...]:
    """A corpus made in a user's own code has plain strings for notes."""
    return tuple(note if isinstance(note, Message) else Message.from_stored(note) for note in notes)


def input_notes(model: "Model", corpus: Corpus, tokens: Iterable[Tokens]) -> tuple[Message, ...]:
    """What every result over a corpus says of its inputs. Refuses if the model can't read them."""
    notes = [*as_messages(corpus.notes), *model.notes_on(tokens, corpus.has_words), *model.rules.notes]
    if count := model.checkpoint.trained_on(corpus):
        notes.append(flattered_note(count, len(corpus)))
    return tuple(notes)
