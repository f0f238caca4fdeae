"""Correcting a sentence's spans, and taking the corrections away as a file."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from kattn_core.base.arrays import Head
from kattn_core.base.wording import say
from kattn_core.corpora.writers import write_sentences
from kattn_core.dashboard import address, sentences, turns, widgets
from kattn_core.dashboard.views.sentence import Shown
from kattn_core.studies.sentence.presenter import entity_names
from kattn_core.studies.tagging.request import FORMS, SUFFIXES
from kattn_core.text.sentence import Sentence, Span
from kattn_core.text.typed import check_spans, parse_spans, write_spans

if TYPE_CHECKING:
    from kattn_core.model.model import Model

_USUAL_TYPES = ("PS", "LC", "OG", "DT", "TI", "QT")


def show(shown: Shown, head: Head) -> None:
    spans, model, key = shown.spans, shown.forward.model, shown.typed.spans_key()

    def use(wanted: Sequence[Span] | None) -> None:
        address.put("entity", **{key: None if wanted is None else write_spans(wanted)})
        st.rerun()

    widgets.note(say("Type words of the sentence to mark them as an entity. They replace any span that they overlap."))
    types = model.types or sorted({*_USUAL_TYPES, *(span.type for span in spans)})
    if new := sentences.span_form(shown.result.text, types, say("Add span"), "add span"):
        use([*(span for span in spans if not span.overlaps(new)), new])
    # Choosing and removing are two steps, so that a double click can't take the next span too.
    with st.form(f"remove spans:{write_spans(spans)}", border=False), widgets.row():
        names = dict(zip(spans, map(widgets.literal, entity_names(shown.result.entities)), strict=True))
        unwanted = (
            st.pills(say("Spans to remove"), spans, selection_mode="multi", format_func=names.__getitem__)
            if spans
            else []
        )
        removes = st.form_submit_button(say("Remove"), disabled=not spans)
        resets = st.form_submit_button(
            say("Back to the model's spans"), type="tertiary", disabled=address.get(key) is None
        )
    if resets or (removes and unwanted):
        use(None if resets else [span for span in spans if span not in unwanted])
    corrected = [address.get(shown.typed.spans_key(number)) for number in range(len(shown.typed.parts))]
    with widgets.row():
        for form, label in FORMS.items():
            content = partial(_written, model, shown.typed.parts, corrected, form)
            widgets.file(label, f"corrected{SUFFIXES[form]}", content, "text/plain")


def _written(model: "Model", texts: Sequence[str], corrected: Sequence[str | None], form: str) -> str:
    """Every sentence of the text, with its corrected spans or else the model's. A user's own span is certain."""
    from kattn_core.tasks.names.predict import tag

    parts, confidences = [], []
    for text, written in zip(texts, corrected, strict=True):
        with turns.unseen_turn(turns.for_reading(model, text)):
            tagged = tag(model, [model.tokenizer(text)])[0] if model.tags else None
        predicted = {span: tagged.confidence(span) for span in tagged.spans} if tagged else {}
        spans = tuple(predicted) if written is None else check_spans(text, parse_spans(written))
        parts.append(Sentence(text, spans))
        confidences.append([predicted.get(span, 1.0) for span in spans])
    return write_sentences(parts, form, confidences)
