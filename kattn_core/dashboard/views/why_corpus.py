"""Shares and edits over a corpus, each a job."""

from collections.abc import Iterable

import streamlit as st

from kattn_core.base.messages import say
from kattn_core.dashboard import address, blocks, corpora, models, navigation, widgets
from kattn_core.figures.markup import shaded_words
from kattn_core.figures.style import type_label
from kattn_core.studies.edits import presenter as edits_presenter
from kattn_core.studies.edits.schema import CorpusEdits, EditsRequest
from kattn_core.studies.explanation import presenter
from kattn_core.studies.explanation.schema import CorpusExplanation, ExplanationRequest
from kattn_core.studies.table import EDIT, EXPLAIN

_USUAL_COUNT = 60
_ERRORS_A_PAGE = 10


def shares(chosen: models.Chosen) -> None:
    about = say(
        "Explains every name, or the answer to every row, and adds up what each head carries. For a classifier, upload "
        "a table with a column text, and if you have them, second and label. An answer takes a second or two on a CPU."
    )
    corpus, texts = corpora.for_study(ExplanationRequest, _USUAL_COUNT, about=about)
    button = say("Explain {count:,} sentence{count:/s}", count=corpus.count)
    result = chosen.result(EXPLAIN, ExplanationRequest.from_text(texts, reply=_of_replies()), corpus, button)
    if isinstance(result, CorpusExplanation):
        kind = _type(result.types, result.task)
        blocks.show(result, presenter.over_corpus(result, kind, with_errors=False))
        _errors(result, kind, chosen)


def edits(chosen: models.Chosen) -> None:
    about = say(
        "Makes each edit to every name, measures what it does to that name's tag, and finds the heads that carry it. "
        "For minimal pairs of your own, with any model, upload a table with the columns original and edited."
    )
    corpus, texts = corpora.for_study(EditsRequest, _USUAL_COUNT, about=about)
    button = say("Edit {count:,} sentence{count:/s}", count=corpus.count)
    result = chosen.result(EDIT, EditsRequest.from_text(texts, seed=corpus.seed, reply=_of_replies()), corpus, button)
    if isinstance(result, CorpusEdits):
        kind = _type((kind for effect in result.edits.values() for kind in effect.types), result.task)
        blocks.show(result, edits_presenter.over_corpus(result, kind))


def _of_replies() -> bool:
    """As was chosen for one answer."""
    if of_replies := address.get("task") == "reply":
        widgets.note(say("Each row is a message. A column context gives its documents, and reply a written reply."))
    return of_replies


def _errors(result: CorpusExplanation, kind: str | None, chosen: models.Chosen) -> None:
    if (heading := presenter.errors_heading(result)) is None:
        return
    widgets.heading(heading)
    errors, listing = presenter.errors(result, kind), st.container()
    for row in errors[address.page("errors_page", len(errors), _ERRORS_A_PAGE)]:
        with listing:
            words = [(word.text, word.share if word.measured else None, False) for word in row.words]
            st.html(shaded_words(words, max(abs(word.share) for word in row.words)).html)
            label = say(
                "Why {answer}, and not {label}?", answer=", ".join(row.given or [row.answer]), label=str(row.label)
            )
            rival = {"answer": row.answer, "against": row.rival} if row.rival else {}
            rival |= {"task": "reply", "answer": row.answer} if result.task == "reply" else {}
            navigation.link("why", label, model=chosen.name, text=row.text, second=row.second, **rival)


def _type(types: Iterable[str], task: str) -> str | None:
    names = {kind: type_label(kind) for kind in sorted(set(types))}
    label = say("Entity type") if task == "name" else say("Class")
    return widgets.menu(label, "type", {None: say("Any")} | names, width=220) if names else None
