"""The boxes in which the Why page's question is put, for each task."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import streamlit as st

from kattn_core.base.wording import Message, say
from kattn_core.dashboard import address, links, models, sentences, turns, widgets
from kattn_core.figures.style import type_label
from kattn_core.studies.sentence.presenter import entity_names
from kattn_core.tasks.table import TASKS, Question, parse_mask, parse_span
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.sentence import Span, entities_of
from kattn_core.text.typed import check_spans, write_spans
from kattn_core.text.types import klue_name

if TYPE_CHECKING:
    from kattn_core.model.model import Model

_OUTCOMES = ("check", "edit", "edited", "edited_second")
_ABOUT_THE_TEXT = (*_OUTCOMES, "answer", "against", "mask")
_BOXES = {
    "mask": (Message("A sentence with ▢ or ___ for the hidden word"), None),
    "next": (Message("The start of a text"), None),
    "class": (Message("Text"), Message("A second text, if the model reads pairs")),
    "answer": (Message("Question"), Message("Passage")),
}


def answering(chosen: models.Chosen) -> models.Chosen:
    """The model in use; or for a masked word, the one that it was tuned from, which still has that head."""
    model = chosen.load()
    base = model.checkpoint.base
    if model.task in (None, "mask") or model.info.causal or base not in links.listed_models():
        return chosen
    names = {task: TASKS[task].title for task in (str(model.task), "mask")}
    about = say("A masked word is put to {base}, the model that this one was tuned from.", base=base)
    task = widgets.switch(say("Ask about"), "task", names, clears=("text", "span", *_ABOUT_THE_TEXT), help=about)
    return replace(chosen, name=str(base)) if task == "mask" else chosen


def about_a_name(model: "Model") -> Question | None:
    """None if there is no name to ask about."""
    from kattn_core.tasks.names.predict import tag

    text = sentences.typed().text
    tokens, memory = sentences.tokens_of(model, text), turns.for_reading(model, text)
    predicted = widgets.remember("entities", (model.info, text), lambda: tag(model, [tokens])[0].spans, memory)
    with widgets.row():
        if (span := _name(text, predicted, model.types)) is None:
            return None
        rivals = {kind: type_label(kind) for kind in model.types} | {OUTSIDE: say("no name")}
        against = _rival(
            say("Why this type, and not…"), {kind: label for kind, label in rivals.items() if kind != span.type}
        )
    return Question(text=text, span=span, against=against, keep_paragraphs=True)


def about_another_answer(model: "Model") -> Question:
    from kattn_core.tasks.examples import example_for

    example, (first_label, second_label) = example_for(model), _BOXES[str(model.task)]
    usual = example if address.get("text") in (None, example.text) else Question()
    with widgets.row():
        text = address.text(widgets.literal(first_label), "text", str(example.text), _ABOUT_THE_TEXT)
        st.button(say("Example"), on_click=address.put, args=("text", "second", *_ABOUT_THE_TEXT))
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


def _typed_answers(usual: Question) -> tuple[str | None, str | None]:
    answer, against = (
        address.text(label, key, default or "", _OUTCOMES, placeholder=placeholder, width=240).rstrip()
        for label, key, default, placeholder in (
            (say("Why this answer…"), "answer", usual.answer, say("the model's own")),
            (say("…and not this?"), "against", usual.against, say("any other")),
        )
    )
    return answer or None, against or None


def _classes(model: "Model") -> tuple[str | None, str | None]:
    from kattn_core.tasks.text_class import class_names

    if len(labels := {label: label for label in class_names(model)}) == 1:
        return None, None
    choices = {"": say("the model's own"), **labels}
    answer = widgets.menu(say("Why this answer…"), "answer", choices, clears=(*_OUTCOMES, "against"), width=240)
    return answer or None, _rival(
        say("…and not this?"), {label: label for label in labels if label != answer}
    ) if answer else None


def _rival(label: str, choices: Mapping[str, str]) -> str | None:
    choices = {"": say("any other"), **choices}
    return widgets.menu(label, "against", choices, clears=_OUTCOMES, width=200) or None


def _name(text: str, predicted: Sequence[Span], types: Sequence[str]) -> Span | None:
    asked = check_spans(text, [parse_span(written)]) if (written := address.get("span")) else ()
    synonyms = {klue_name(kind): kind for kind in types}
    if asked and asked[0].type not in types and klue_name(asked[0].type) in synonyms:  # a corpus's PER is our PS
        asked = (replace(asked[0], type=synonyms[klue_name(asked[0].type)]),)
        address.put(span=write_spans(asked))
    spans, chosen = {write_spans([span]): span for span in sorted({*predicted, *asked})}, None
    if spans:
        names = dict(zip(spans, entity_names(entities_of(text, list(spans.values()))), strict=True))
        chosen = spans[widgets.switch_or_menu(say("Name"), "span", names, clears=_ABOUT_THE_TEXT)]
    with st.popover(say("Another span or type")):
        widgets.note(say("A tag that the model didn't give can be explained too."))
        if new := sentences.span_form(text, types, say("Explain"), "other span"):
            address.put(*_ABOUT_THE_TEXT, span=write_spans([new]))
            st.rerun()
    return chosen
