"""Why one name got its tag, and what would change it."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from kattn_core.base.wording import say
from kattn_core.dashboard import address, forms, sentences, turns, widgets, work
from kattn_core.dashboard.blocks import Canvas
from kattn_core.dashboard.models import Chosen
from kattn_core.figures.blocks import Notes
from kattn_core.figures.markup import marked
from kattn_core.studies.edits import presenter as edits_presenter
from kattn_core.studies.edits.request import OWN_EDIT, EditsRequest
from kattn_core.studies.edits.result import NameEdits
from kattn_core.studies.explanation import presenter
from kattn_core.studies.explanation.request import ExplanationRequest, parse_span
from kattn_core.studies.explanation.result import Explanation
from kattn_core.studies.sentence.presenter import entity_names
from kattn_core.studies.table import EDIT, EXPLAIN
from kattn_core.text.sentence import Span, entities_of
from kattn_core.text.typed import check_spans, write_spans
from kattn_core.text.types import klue_name

_MOST_TOKENS_HERE = 128  # a longer sentence's explanation takes too much for the server, and is a job
_MOST_BUTTONS = 8
_ABOUT_THE_NAME = ("check", "edit", "edited")


def show(chosen: Chosen) -> None:
    text, model = sentences.typed().text, chosen.load()
    model.require_tagging()
    from kattn_core.tasks.names.predict import tag

    tokens = sentences.tokens_of(model, text)
    own = widgets.remember(
        "entities", (model.info, text), lambda: tag(model, [tokens])[0].spans, turns.for_reading(model, text)
    )
    with widgets.row():
        span = _name(text, own, model.types)
        with st.popover(say("Settings of the study")):
            texts = forms.settings(ExplanationRequest, "cut", "patterns", "min_distance", width=340)
    if span is None:
        widgets.line(say("The model found no entity here. Ask why under Another span or type."))
        return
    picked = {"entity": own.index(span)} if span in own else {"span": span}
    request = ExplanationRequest.from_text(texts, text=text, keep_paragraphs=True, **picked)
    found = _explanation(chosen, request) if len(tokens) <= _MOST_TOKENS_HERE else _by_job(chosen, request)
    if found:
        Canvas(found.origin()).draw([Notes(found.notes)])
    _edits(chosen, EditsRequest(text=text, span=span, no_patching=True))


def _name(text: str, own: Sequence[Span], types: Sequence[str]) -> Span | None:
    asked = check_spans(text, [parse_span(written)]) if (written := address.get("span")) else ()
    synonyms = {klue_name(kind): kind for kind in types}
    if asked and asked[0].type not in types and klue_name(asked[0].type) in synonyms:  # a corpus's PER is our PS
        asked = (replace(asked[0], type=synonyms[klue_name(asked[0].type)]),)
        address.put(span=write_spans(asked))
    spans, chosen = {write_spans([span]): span for span in sorted({*own, *asked})}, None
    if spans:
        names = dict(zip(spans, entity_names(entities_of(text, list(spans.values()))), strict=True))
        widget = widgets.switch if len(spans) <= _MOST_BUTTONS else widgets.menu
        chosen = spans[widget(say("Name"), "span", names, clears=_ABOUT_THE_NAME)]
    with st.popover(say("Another span or type")):
        widgets.note(say("A tag that the model didn't give can be explained too."))
        if new := sentences.span_form(text, types, say("Explain"), "other span"):
            address.put(*_ABOUT_THE_NAME, span=write_spans([new]))
            st.rerun()
    return chosen


def _explanation(chosen: Chosen, request: ExplanationRequest) -> Explanation:
    from kattn_core.studies.explanation.choosing import one_name
    from kattn_core.studies.explanation.one_name import Explainer

    model = chosen.load()
    key = model.info, replace(request, cut=0)
    light, heavy = turns.for_reading(model, str(request.text)), turns.for_explaining(model, str(request.text))
    name, notes = widgets.remember("name", key, lambda: one_name(request, str(request.text), model), light)
    explainer, place = widgets.remember("explainer", key, lambda: Explainer(name, request), light), st.empty()
    widgets.warnings(notes)
    if not widgets.is_remembered("explanation", key):
        with turns.turn(heavy):
            first = explainer.first_picture()
        with place.container():
            Canvas(first.origin(), key="first").draw(presenter.picture(first))
    found = widgets.remember("explanation", key, lambda: explainer.explain(0, notes), heavy)
    with place.container():
        Canvas(found.origin()).draw(presenter.picture(found))
    if _wants_check(request.cut):
        checked = widgets.remember("check", (key, request.cut), lambda: explainer.explain(request.cut), heavy)
        Canvas(found.origin()).draw(presenter.check(checked))
    return found


def _by_job(chosen: Chosen, request: ExplanationRequest) -> Explanation | None:
    found = work.Task.of(EXPLAIN, request, chosen, title=str(request.text)[:20]).result()
    if not isinstance(found, Explanation):
        return None
    widgets.warnings(found.notes)
    Canvas(found.origin()).draw(presenter.picture(found))
    if _wants_check(request.cut):
        Canvas(found.origin()).draw(presenter.check(found))
    return found


def _wants_check(count: int) -> bool:
    if count and address.get("check") != "yes":
        about = say(
            "Forbids these links and shows the tag that results, beside doing so for as many of the strongest "
            "attention links."
        )
        st.button(
            say("Cut the top {count} links", count=count),
            on_click=address.put,
            kwargs={"check": "yes"},
            help=about,
            icon=":material/content_cut:",
        )
    return bool(count) and address.get("check") == "yes"


def _edits(chosen: Chosen, request: EditsRequest) -> None:
    widgets.heading(say("What would change it?"))
    left, right = st.columns(2, gap="medium")
    with left:
        outcomes = st.container()
        about = say("Change the sentence, such as its case or one word, and press Enter.")
        edited = address.text(say("An edit of your own"), "edited", str(request.text), clears=("edit",), help=about)
        request = replace(request, edited=edited if edited != request.text and edited.strip() else None)
        found = _tried(chosen, request, "edits")
        with outcomes:
            original = marked(found.text, [entity.span for entity in found.entities], small=True, line=say("As it is"))
            Canvas(found.origin()).draw([original, *edits_presenter.outcomes(found)])
    if not found.edits:
        return
    with right:
        names = {edit: widgets.literal(edits_presenter.edit_title(edit)) for edit in found.edits}
        patchable = [edit for edit, own in found.edits.items() if not own.no_heads]
        usual = (
            OWN_EDIT
            if OWN_EDIT in names
            else max(patchable or names, key=lambda own: abs(found.edits[own].margin_change))
        )
        edit = address.choice(
            st.pills, say("The heads that carry the difference"), "edit", list(names), usual, name=names.__getitem__
        )
        one = (
            replace(request, edits=(), no_patching=False)
            if edit == OWN_EDIT
            else replace(request, edits=(edit,), edited=None, no_patching=False)
        )
        Canvas(found.origin()).draw(edits_presenter.carrying_heads(edit, _tried(chosen, one, "patching").edits[edit]))


def _tried(chosen: Chosen, request: EditsRequest, slot: str) -> NameEdits:
    inputs = chosen.inputs()
    found = widgets.remember(
        slot,
        (inputs.model.info, request),
        lambda: EDIT.run(request, inputs),
        turns.for_replaying(inputs.model, str(request.text)),
    )
    assert isinstance(found, NameEdits)
    return found
