"""Why the model gave one answer, and what would change it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from kattn_core.attention import STEPS
from kattn_core.base.messages import Message, say
from kattn_core.dashboard import address, blocks, forms, links, sentences, shell, turns, widgets
from kattn_core.dashboard.blocks import Canvas
from kattn_core.dashboard.models import Chosen
from kattn_core.dashboard.views import why_reply
from kattn_core.figures.blocks import Download, Notes
from kattn_core.figures.style import type_label
from kattn_core.store.storage import digest
from kattn_core.studies.edits import presenter as edits_presenter
from kattn_core.studies.edits.schema import OWN_EDIT, AnswerEdits, EditsRequest, edit_title
from kattn_core.studies.explanation import presenter, sources
from kattn_core.studies.explanation.schema import Explanation, ExplanationRequest
from kattn_core.studies.sentence.presenter import entity_names
from kattn_core.studies.table import EXPLAIN
from kattn_core.tasks.table import TASKS, Question, parse_mask, parse_span
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.sentence import Span, check_spans, entities_of, write_spans
from kattn_core.text.types import klue_name

if TYPE_CHECKING:
    from kattn_core.model.model import Model

_ABOUT_THE_TEXT = (*sentences.OUTCOMES, "answer", "against", "mask")
_BOXES = {
    "mask": (Message("A sentence with ▢ or ___ for the hidden word"), None),
    "next": (Message("The start of a text"), None),
    "class": (Message("Text"), Message("A second text, if the model reads pairs")),
    "answer": (Message("Question"), Message("Passage")),
    "similar": (Message("Query"), None),
}
MOST_TOKENS_HERE = 200  # a longer input's explanation would hold up the server's other visitors, and is a job


def _answering(chosen: Chosen) -> Chosen:
    """The model in use; or for a masked word, the one that it was tuned from, which still has that head."""
    model = chosen.load()
    base = model.checkpoint.base
    tasks = [model.task or "mask"]
    if model.task not in (None, "mask") and not model.info.causal and base in links.listed_models():
        tasks.append("mask")
    if model.chats:
        tasks.append("reply")
        address.keep(task="next" if address.get("text") else "reply")
    address.pin("task", tasks, sparing=("model", "section"))  # another kind of model's question means nothing here
    if model.task == "class":  # nothing says whether it reads pairs, so it gets no second text that was for another
        address.pin("classifier", [digest(chosen.name)[:6]], sparing=("model", "section", "task", "text"))
    if len(tasks) == 1:
        return chosen
    names = {task: TASKS[task].title for task in tasks}
    about = say("A masked word is put to {base}, the model that this one was tuned from.", base=base)
    clears = ("text", "span", *_ABOUT_THE_TEXT, *why_reply.ABOUT_A_CHAT)
    task = widgets.switch(say("Ask about"), "task", names, clears=clears, help=None if model.chats else about)
    return replace(chosen, name=str(base)) if task == "mask" else chosen


def about_a_name(model: "Model", with_rival: bool = True) -> Question | None:
    """None if there is no name to ask about."""
    from kattn_core.tasks.names.predict import tag

    text = sentences.typed().text
    tokens, memory = sentences.tokens_of(model, text), turns.for_reading(model, text)
    predicted = widgets.remember("entities", (model.info, text), lambda: tag(model, [tokens])[0].spans, memory)
    with widgets.row():
        if (span := _name(text, predicted, model.types)) is None:
            widgets.line(say("The model found no entity here. Ask why under Another span or type."))
            return None
        rivals = {kind: type_label(kind) for kind in model.types} | {OUTSIDE: say("no name")}
        against = _rival(say("Why this type, and not…"), rivals, span.type) if with_rival else None
    return Question(text=text, span=span, against=against, keep_paragraphs=True)


def _about_another_answer(model: "Model") -> Question:
    from kattn_core.tasks.asking import example_for

    example, (first_label, second_label) = example_for(model), _BOXES[str(model.task)]
    usual = example if address.get("text") in (None, example.text) else Question()
    clears = sentences.OUTCOMES if model.task == "similar" else _ABOUT_THE_TEXT  # a rival passage outlasts the query
    with widgets.row():
        text = address.text(widgets.literal(first_label), "text", str(example.text), clears)
        st.button(say("Example"), on_click=address.put, args=("text", "second", *_ABOUT_THE_TEXT))
    if model.task == "similar":
        return _with_passages(text, str(example.second))
    second = None
    if second_label:
        is_passage = model.task == "answer"
        default = (example if is_passage else usual).second or ""
        box = st.text_area if is_passage else st.text_input
        second = address.text(widgets.literal(second_label), "second", default, _ABOUT_THE_TEXT, box=box).strip()
    with widgets.row():
        answer, against = _classes(model) if model.task == "class" else _typed_answers(usual)
    mask = parse_mask(written) if model.task == "mask" and (written := address.get("mask")) else None
    return Question(text=text, second=second or None, mask=mask, answer=answer, against=against)


def _with_passages(query: str, example: str) -> Question:
    box = partial(address.text, clears=sentences.OUTCOMES, box=st.text_area, height=68)
    left, right = st.columns(2)
    with left:
        passage = box(say("Passage"), "second", example)
    with right:
        other = box(say("Another passage, to see why one ranks higher"), "against")
    return Question(text=query, second=passage.strip() or None, against=other.strip() or None)


def _typed_answers(usual: Question) -> tuple[str | None, str | None]:
    box = partial(address.text, clears=sentences.OUTCOMES, width=240)
    answer = box(say("Why this answer…"), "answer", usual.answer or "", placeholder=say("the model's own"))
    against = box(say("…and not this?"), "against", usual.against or "", placeholder=say("any other"))
    return answer.rstrip() or None, against.rstrip() or None


def _classes(model: "Model") -> tuple[str | None, str | None]:
    from kattn_core.tasks.text_class import class_names

    if len(labels := {label: label for label in class_names(model)}) == 1:
        return None, None
    choices, clears = {None: say("the model's own")} | labels, (*sentences.OUTCOMES, "against")
    answer = widgets.menu(say("Why this answer…"), "answer", choices, clears=clears, width=240)
    return answer, _rival(say("…and not this?"), labels, answer) if answer else None


def _rival(label: str, choices: Mapping[str, str], answer: str) -> str | None:
    others = {choice: name for choice, name in choices.items() if choice != answer}
    return widgets.menu(label, "against", {None: say("any other")} | others, clears=sentences.OUTCOMES, width=200)


def _name(text: str, predicted: Sequence[Span], types: Sequence[str]) -> Span | None:
    asked = check_spans(text, [parse_span(written)]) if (written := address.get("span")) else ()
    synonyms = {klue_name(kind): kind for kind in types}
    if asked and asked[0].type not in types and klue_name(asked[0].type) in synonyms:  # a corpus's PER is our PS
        asked = (replace(asked[0], type=synonyms[klue_name(asked[0].type)]),)
        address.put(span=write_spans(asked))
    spans, chosen = {write_spans([span]): span for span in sorted({*predicted, *asked})}, None
    if spans:
        names = dict(zip(spans, entity_names(entities_of(text, list(spans.values()))), strict=True))
        for written in (write_spans([span]) for span in asked if span not in predicted):
            names[written] = say("{name}, not the model's", name=names[written])
        chosen = spans[widgets.switch_or_menu(say("Name"), "span", names, clears=_ABOUT_THE_TEXT)]
    with st.popover(say("Another span or type")):
        widgets.note(say("A tag that the model didn't give can be explained too."))
        if new := sentences.span_form(text, types, say("Explain"), "other span"):
            address.put(*_ABOUT_THE_TEXT, span=write_spans([new]))
            st.rerun()
    return chosen


def show(in_use: Chosen) -> None:
    chosen = _answering(in_use)
    model = chosen.load()
    from kattn_core.tasks.asking import task_of

    task = task_of(model, of_a_reply=address.get("task") == "reply")
    ask = {"name": about_a_name, "reply": why_reply.question}.get(task, _about_another_answer)
    if (question := ask(model)) is None:
        return
    settings = {"name": ("cut", "steps", "patterns", "min_distance"), "reply": ("steps",)}.get(task, ("cut", "steps"))
    picture, checking = st.container(), st.container()
    with checking, widgets.row():
        place = st.container(width="content")
        texts = forms.study_settings(ExplanationRequest, *settings)
    request = ExplanationRequest.from_text(texts, **question.changed())
    with picture:
        if (result := explanation(chosen, replace(request, cut=0))) is None:
            return
        widgets.warnings(result.notes)
        Canvas(result.origin()).draw(presenter.picture(result))
    if request.cut and address.get("check") == "yes":
        with checking:
            if checked := explanation(chosen, request, "check"):
                Canvas(result.origin()).draw(presenter.check(checked))
    elif request.reply and sources.top_sentence(result):
        about = say("Deletes the top sentence, and lets the model write again.")
        place.button(say("Test it"), help=about, icon=":material/science:", on_click=partial(address.put, check="yes"))
    elif request.cut and not request.reply:
        label = say("Cut the top {count} links", count=request.cut)
        about = say("Shows the answer without these links, beside the answer without as many of the strongest ones.")
        place.button(label, help=about, icon=":material/content_cut:", on_click=partial(address.put, check="yes"))
    Canvas(result.origin()).draw([Notes(result.notes)])
    _edits(chosen, question)
    blocks.methods(result)


def explanation(chosen: Chosen, request: ExplanationRequest, slot: str = "explanation") -> Explanation | None:
    """None while it is a job under way."""
    model, given = chosen.load(), (request.text, request.second, request.system, request.answer, request.against)
    texts = [text for text in given if text]
    from kattn_core.studies.explanation.run import explain

    result: object
    if sum(map(model.tokenizer.count, texts)) * request.step_count <= MOST_TOKENS_HERE * STEPS:
        estimate = partial(turns.for_explaining, steps=request.step_count)
        result = sentences.studied(slot, explain, model, None, request, texts=texts, estimate=estimate)
    else:
        result = chosen.task(EXPLAIN, request, title=texts[0][:20]).result()
    return result if isinstance(result, Explanation) else None


def _edits(chosen: Chosen, question: Question) -> None:
    widgets.heading(say("What would change it?"))
    if is_name := question.span is not None:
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
    box = st.text_area if "\n" in str(request.text) else st.text_input
    edited = address.text(say("An edit of your own"), "edited", str(request.text), ("edit",), box, help=about)
    label = say("And of the documents") if request.reply else say("And of the second text")
    second = request.second and address.text(label, "edited_second", request.second, ("edit",), st.text_area)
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
