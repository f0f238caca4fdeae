"""Shares and edits over a corpus, each a job."""

from collections.abc import Iterable

from kattn_core.base.wording import say
from kattn_core.dashboard import blocks, corpora, models, widgets, work
from kattn_core.figures.style import type_label
from kattn_core.studies.edits import presenter as edits_presenter
from kattn_core.studies.edits.request import EditsRequest
from kattn_core.studies.edits.result import CorpusEdits
from kattn_core.studies.explanation import presenter
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.studies.explanation.result import CorpusExplanation
from kattn_core.studies.table import EDIT, EXPLAIN

_USUAL_COUNT = 60


def shares(chosen: models.Chosen) -> None:
    with widgets.row():
        picker, texts = corpora.study_controls(ExplanationRequest, _USUAL_COUNT)
    if (corpus := picker.chosen()) is None:
        return
    widgets.note(
        say(
            "Explains every name, and adds up the share of the tagging decisions that each head, role and pattern "
            "carries. A name takes a few seconds on a CPU."
        )
    )
    models.require_downloaded(chosen.name)
    task = work.Task.of(EXPLAIN, ExplanationRequest.from_text(texts), chosen, corpus)
    if isinstance(
        found := task.result(say("Explain the names of {count:,} sentence{count:/s}", count=corpus.count)),
        CorpusExplanation,
    ):
        blocks.show(found, presenter.over_corpus(found, _type(found.types)))


def edits(chosen: models.Chosen) -> None:
    with widgets.row():
        picker, texts = corpora.study_controls(EditsRequest, _USUAL_COUNT)
    if (corpus := picker.chosen()) is None:
        return
    widgets.note(
        say(
            "Makes each edit to every name, measures what it does to that name's tag, and finds the heads that carry "
            "it."
        )
    )
    models.require_downloaded(chosen.name)
    task = work.Task.of(EDIT, EditsRequest.from_text(texts, seed=corpus.seed), chosen, corpus)
    if isinstance(
        found := task.result(say("Edit the names of {count:,} sentence{count:/s}", count=corpus.count)), CorpusEdits
    ):
        blocks.show(
            found, edits_presenter.over_corpus(found, _type(kind for own in found.edits.values() for kind in own.types))
        )


def _type(types: Iterable[str]) -> str | None:
    names = {"*": say("Any")} | {kind: type_label(kind) for kind in sorted(set(types))}
    return None if (kind := widgets.menu(say("Entity type"), "type", names, width=220)) == "*" else kind
