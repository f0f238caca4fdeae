"""Why the model gave one answer, and what would change it."""

from dataclasses import replace
from functools import partial

import streamlit as st

from kattn_core.attention import STEPS
from kattn_core.base.wording import say
from kattn_core.dashboard import address, blocks, forms, sentences, shell, turns, widgets
from kattn_core.dashboard.blocks import Canvas
from kattn_core.dashboard.models import Chosen
from kattn_core.dashboard.views import why_question
from kattn_core.figures.blocks import Download, Notes
from kattn_core.studies.edits import presenter as edits_presenter
from kattn_core.studies.edits.request import OWN_EDIT, EditsRequest, edit_title
from kattn_core.studies.edits.result import AnswerEdits
from kattn_core.studies.explanation import presenter
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.studies.explanation.result import Explanation
from kattn_core.studies.table import EXPLAIN
from kattn_core.tasks.table import Question

MOST_TOKENS_HERE = 200  # a longer input's explanation would hold up the server's other visitors, and is a job


def show(in_use: Chosen) -> None:
    chosen = why_question.answering(in_use)
    model = chosen.load()
    from kattn_core.tasks.asking import task_of

    is_name = task_of(model) == "name"
    question = why_question.about_a_name(model) if is_name else why_question.about_another_answer(model)
    if question is None:
        widgets.line(say("The model found no entity here. Ask why under Another span or type."))
        return
    settings = ("cut", "steps", "patterns", "min_distance") if is_name else ("cut", "steps")
    picture, checking = st.container(), st.container()
    with checking, widgets.row():
        button = st.container(width="content")
        texts = forms.study_settings(ExplanationRequest, *settings)
    request = ExplanationRequest.from_text(texts, **question.changed())
    with picture:
        if (result := explanation(chosen, replace(request, cut=0))) is None:
            return
        widgets.warnings(result.notes)
        Canvas(result.origin()).draw(presenter.picture(result))
    with button:
        is_wanted = _wants_check(request.cut)
    with checking:
        if is_wanted and (checked := explanation(chosen, request, "check")):
            Canvas(result.origin()).draw(presenter.check(checked))
    Canvas(result.origin()).draw([Notes(result.notes)])
    _edits(chosen, question, is_name)
    blocks.methods(result)


def explanation(chosen: Chosen, request: ExplanationRequest, slot: str = "explanation") -> Explanation | None:
    """None while it is a job under way."""
    model, texts = chosen.load(), [text for text in (request.text, request.second) if text]
    from kattn_core.studies.explanation.run import explain

    result: object
    if sum(map(model.tokenizer.count, texts)) * request.steps <= MOST_TOKENS_HERE * STEPS:
        estimate = partial(turns.for_explaining, steps=request.steps)
        result = sentences.studied(slot, explain, model, None, request, texts=texts, estimate=estimate)
    else:
        result = chosen.task(EXPLAIN, request, title=texts[0][:20]).result()
    return result if isinstance(result, Explanation) else None


def _wants_check(count: int) -> bool:
    if count and address.get("check") != "yes":
        about = say("Shows the answer without these links, beside the answer without as many of the strongest ones.")
        st.button(
            say("Cut the top {count} links", count=count),
            on_click=address.put,
            kwargs={"check": "yes"},
            help=about,
            icon=":material/content_cut:",
        )
    return bool(count) and address.get("check") == "yes"


def _edits(chosen: Chosen, question: Question, is_name: bool) -> None:
    widgets.heading(say("What would change it?"))
    widgets.note(say("The margin is how far the answer leads its rivals."))
    left, right = st.columns(2, gap="medium")
    unedited, tried = EditsRequest(**question.changed(), no_patching=True), {}
    with left:
        if is_name:
            built_in = edits_tried(chosen, unedited, "edits")
            outcomes = [edits_presenter.original(built_in), *edits_presenter.outcomes(built_in)]
            Canvas(built_in.origin()).draw([*outcomes, Download("edits", "CSV", built_in.rows)])
            tried = {edit: (replace(unedited, edits=(edit,)), outcome) for edit, outcome in built_in.edits.items()}
        with shell.errors_shown():  # a bad edit of the user's leaves the others standing
            if (request := _users_edit(unedited)).has_own_edit:
                users = edits_tried(chosen, request, "own edit")
                original = [] if is_name else [edits_presenter.original(users)]
                Canvas(users.origin()).draw([*original, *edits_presenter.outcomes(users)])
                tried[OWN_EDIT] = request, users.edits[OWN_EDIT]
    with right:
        if OWN_EDIT in tried and not edits_presenter.has_heads(tried[OWN_EDIT][1]):
            Canvas(users.origin()).draw(edits_presenter.carrying_heads(users, OWN_EDIT))
        offered = sorted(
            (edit for edit, (_, outcome) in tried.items() if edits_presenter.has_heads(outcome)),
            key=lambda edit: (edit != OWN_EDIT, -abs(tried[edit][1].margin_change)),
        )
        if offered:
            names = {edit: widgets.literal(edit_title(edit)) for edit in offered}
            label = say("The heads that carry the difference")
            edit = address.choice(st.pills, label, "edit", offered, name=names.__getitem__)
            patched = edits_tried(chosen, replace(tried[edit][0], no_patching=False), "patching")
            Canvas(patched.origin()).draw(edits_presenter.carrying_heads(patched, edit))


def _users_edit(request: EditsRequest) -> EditsRequest:
    about = say("Change the text, such as one word or the order of some, and press Enter.")
    edited = address.text(say("An edit of your own"), "edited", str(request.text), ("edit",), help=about)
    second = request.second and address.text(
        say("And of the second text"), "edited_second", request.second, ("edit",), box=st.text_area
    )
    return replace(
        request,
        edits=(),
        edited=edited if edited.strip() and edited != request.text else None,
        edited_second=second if second and second.strip() and second != request.second else None,
    )


def edits_tried(chosen: Chosen, request: EditsRequest, slot: str) -> AnswerEdits:
    model = chosen.load()
    from kattn_core.studies.edits.run import edit

    versions = ((request.text, request.edited), (request.second, request.edited_second))
    longest = [max(text, edited or text, key=model.tokenizer.count) for text, edited in versions if text]
    estimate = turns.for_replaying if request.no_patching else turns.for_explaining
    result = sentences.studied(slot, edit, model, None, request, texts=longest, estimate=estimate)
    assert isinstance(result, AnswerEdits)
    return result
