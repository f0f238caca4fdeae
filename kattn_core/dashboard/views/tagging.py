"""Tagging a file, or testing those tags against its labels and going through the errors."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import streamlit as st

from kattn_core.base.messages import Message, say, worded
from kattn_core.dashboard import address, blocks, corpora, forms, links, models, navigation, widgets, work
from kattn_core.dashboard.views import mistakes, rules
from kattn_core.evaluation import presenter, schema
from kattn_core.evaluation.errors import ordered
from kattn_core.evaluation.schema import ERROR_KINDS, ERROR_ORDERS, Evaluation, EvaluationRequest, TaggingError
from kattn_core.figures.blocks import Download, Folded, Notes
from kattn_core.studies.table import EVALUATE, TAG
from kattn_core.studies.tagging.schema import TaggingRequest, TaggingResult
from kattn_core.text.sentence import write_spans

_USUAL_COUNT = 1000
_ERRORS_A_PAGE = 10


def tag_a_file(chosen: models.Chosen) -> None:
    widgets.note(say("Find the names in a file. Take them as a table, or as labels to correct and train on."))
    with widgets.row():
        picker, texts = corpora.Picker(None, default="file"), forms.settings(TaggingRequest, "to", width=280)
        texts["rules"] = rules.picker()
    corpus = picker.chosen()
    task = chosen.task(TAG, TaggingRequest.from_text(texts), corpus)
    button = say("Tag {count:,} sentence{count:/s}", count=corpus.count)
    if result := task.result(button, is_stale=lambda job: not Path(work.result_of(job).path).exists()):
        show_tagged(result)


def show_tagged(result: TaggingResult) -> None:
    path = Path(result.path)
    if path.exists():
        name = "tagged" + "".join(path.suffixes)
        widgets.file(say("Download the tagged file"), name, path.read_bytes, type="primary")
    blocks.show(result, TAG.present(result))


def test(chosen: models.Chosen) -> None:
    with widgets.row():
        picker, texts = corpora.study_controls(EvaluationRequest, _USUAL_COUNT, ("sort_errors",))
        names = [name for name in links.listed_models() if name != chosen.name]
        others = {None: say("None")} | models.labels_for(names)
        about = say("Tests a second model on the same sentences, and gives the paired difference.")
        other = widgets.menu(say("Second model"), "against", others, help=about, width=240)
        texts["rules"] = rules.picker()
    corpus = picker.chosen()
    corpora.require_labels(corpus)
    request = EvaluationRequest.from_text(texts, errors=True, other=other)
    button = say("Test on {count:,} sentence{count:/s}", count=corpus.count)
    task = chosen.task(EVALUATE, request, corpus)
    if (job := task.job()) and job.state == "failed" and schema.is_question(job.error):
        if answer := widgets.question(job.error or "", schema.ANSWERS):
            chosen.task(EVALUATE, replace(request, empty_rows=answer), corpus).start()
            address.put(empty_rows=answer)
            st.rerun()
    elif evaluation := task.result(button):
        show_evaluation(evaluation, corpus.source)


def show_evaluation(evaluation: Evaluation, source: str | None = None) -> None:
    """With the `source` of its corpus, a recurring mistake can be made a rule."""
    canvas, figures = blocks.Canvas(evaluation.origin()), list(presenter.leading(evaluation))
    model_types = {new: old for old, new in evaluation.type_map.items() if old in evaluation.model_types}
    model = evaluation.model if evaluation.model in links.listed_models() else None
    widgets.note(evaluation.origin().caption())
    widgets.warnings(evaluation.notes)
    canvas.draw([block for block in figures if not isinstance(block, Folded)])
    if groups := presenter.recurring(evaluation):
        widgets.heading(say("Recurring mistakes"))
        about = Message("The labels have {types}. Marked here is what the model has.")
        first = mistakes.chosen_shape(say("By shape, commonest first"), groups, about).examples[0]
        with st.container(horizontal=True, vertical_alignment="center"):
            mistakes.link_to_precedents(model, first, model_types)
            if source:
                rules.offer_in_a_test(first, source)
    canvas.draw([*(block for block in figures if isinstance(block, Folded)), Notes(evaluation.notes)])
    blocks.methods(evaluation)
    widgets.heading(say("Errors"))
    if not evaluation.errors:
        st.success(say("The model made no error on these sentences."))
        return
    counts = Counter(error.kind for error in evaluation.errors)
    kinds = {"all": f"{say('All')} ({len(evaluation.errors):,})"}
    kinds |= {kind: f"{worded(ERROR_KINDS[kind])} ({count:,})" for kind, count in counts.most_common()}
    with widgets.row():
        kind = widgets.switch(say("Kind"), "kind", kinds, clears=("errors_page",))
        hint = widgets.literal(EvaluationRequest.options()["sort_errors"].help)
        order = widgets.menu(say("Order"), "order", ERROR_ORDERS, clears=("errors_page",), help=hint, width=220)
    widgets.note(presenter.ERROR_MEANINGS.get(kind, ""))
    errors = ordered([error for error in evaluation.errors if kind in ("all", error.kind)], order)
    _list_errors(errors, model, model_types)
    every_error = ordered(evaluation.errors, order)
    canvas.draw([Download("errors", say("Every error (CSV)"), lambda: list(map(presenter.error_row, every_error)))])


def _list_errors(errors: Sequence[TaggingError], model: str | None, model_types: Mapping[str, str]) -> None:
    place = st.container()
    for error in errors[address.page("errors_page", len(errors), _ERRORS_A_PAGE)]:
        with place.container(border=True):
            st.html(presenter.error_sentence(error).html)
            with st.container(horizontal=True, vertical_alignment="center", gap="small"):
                widgets.note(" · ".join([worded(ERROR_KINDS[error.kind]), *presenter.error_lines(error)]))
                name, labelled = error.name.span, [entity.span for entity in error.sentence_gold]
                asked = replace(name, type=model_types.get(name.type, name.type))
                navigation.link_to_why(say("Why this tag?"), model, error.text, asked)
                text, _, gold = navigation.excerpt(error.text, name, labelled)
                navigation.link("sentence", say("Open sentence"), model=model, text=text, gold=write_spans(gold))
