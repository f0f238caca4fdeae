"""Testing a model on labelled sentences, and going through its errors."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st

from kattn_core.base.wording import say, worded
from kattn_core.dashboard import address, blocks, corpora, models, navigation, widgets, work
from kattn_core.dashboard.views import empty_rows
from kattn_core.evaluation import presenter
from kattn_core.evaluation.errors import grouped, ordered
from kattn_core.evaluation.request import ERROR_ORDERS, EvaluationRequest
from kattn_core.evaluation.result import ERROR_KINDS, Evaluation, TaggingError
from kattn_core.figures.blocks import Download, Folded, Notes, Table
from kattn_core.figures.cells import percent
from kattn_core.studies.table import EVALUATE
from kattn_core.text.sentence import Span
from kattn_core.text.typed import write_spans

_USUAL_COUNT = 1000
_ERRORS_A_PAGE = 10


def show(chosen: models.Chosen) -> None:
    with widgets.row():
        picker, texts = corpora.study_controls(EvaluationRequest, _USUAL_COUNT, ("sort_errors",))
        others = {"none": say("None")} | models.labels_for([name for name in models.listed() if name != chosen.name])
        about = say("Tests a second model on the same sentences, and gives the paired difference.")
        other = widgets.menu(say("Second model"), "against", others, help=about, width=240)
    if (corpus := picker.chosen()) is None:
        return
    corpora.require_labels(corpus)
    models.require_downloaded(chosen.name)
    request = EvaluationRequest.from_text(texts, errors=True, other=None if other == "none" else other)
    starts_at_once = corpus.is_sample or request.empty_rows
    button = None if starts_at_once else say("Test on {count:,} sentence{count:/s}", count=corpus.count)
    task = work.Task.of(EVALUATE, request, chosen, corpus)
    if not empty_rows.ask(task.job()) and (evaluation := task.result(button)):
        show_result(evaluation)


def show_result(evaluation: Evaluation) -> None:
    blocks.show(evaluation, [*presenter.leading(evaluation), Notes(evaluation.notes)])
    widgets.heading(say("Errors"))
    if not evaluation.errors:
        st.success(say("The model made no error on these sentences."))
        return
    counts = Counter(error.kind for error in evaluation.errors)
    kinds = {"all": f"{say('All')} ({len(evaluation.errors):,})"}
    kinds |= {kind: f"{worded(ERROR_KINDS[kind])} ({count:,})" for kind, count in counts.most_common()}
    with widgets.row():
        kind = widgets.switch(say("Kind"), "kind", kinds, clears=("errors_page",))
        about = widgets.literal(EvaluationRequest.options()["sort_errors"].help)
        order = widgets.menu(say("Order"), "order", ERROR_ORDERS, clears=("errors_page",), help=about, width=220)
    widgets.note(presenter.ERROR_MEANINGS.get(kind, ""))
    errors = ordered([error for error in evaluation.errors if kind in ("all", error.kind)], order)
    canvas = blocks.Canvas(evaluation.origin())
    if order == "name":
        rows = [
            {say("Name"): group.name, say("Errors"): group.count, say("Mean confidence"): percent(group.confidence)}
            for group in grouped(errors)
        ]
        canvas.draw([Folded(say("Names, by how often and how surely the model disagrees"), [Table("names", rows)])])
    _list(evaluation, errors)
    every_error = ordered(evaluation.errors, order)
    canvas.draw([Download("errors", say("Every error (CSV)"), lambda: list(map(presenter.error_row, every_error)))])


def _list(evaluation: Evaluation, errors: Sequence[TaggingError]) -> None:
    place, page = st.container(), address.page_number("errors_page", -(-len(errors) // _ERRORS_A_PAGE))
    model_type = {new: old for old, new in evaluation.type_map.items() if old in evaluation.model_types}
    model = evaluation.model if evaluation.model in models.listed() else None
    for error in errors[(page - 1) * _ERRORS_A_PAGE : page * _ERRORS_A_PAGE]:
        with place.container(border=True):
            st.html(presenter.error_sentence(error).html)
            with st.container(horizontal=True, vertical_alignment="center", gap="small"):
                widgets.note(" · ".join([worded(ERROR_KINDS[error.kind]), *presenter.error_lines(error)]))
                text, name, gold = navigation.excerpt(
                    error.text, error.name.span, [entity.span for entity in error.sentence_gold]
                )
                asked = Span(name.start, name.end, model_type.get(name.type, name.type))
                navigation.link("why", say("Why this tag?"), model=model, text=text, span=write_spans([asked]))
                navigation.link("sentence", say("Open sentence"), model=model, text=text, gold=write_spans(gold))
