"""From a mistake that recurs, to the sentences that it was learnt from, and on to their review."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import streamlit as st

from kattn_core.base.messages import Message, say
from kattn_core.dashboard import access, address, corpora, models, navigation, widgets, work
from kattn_core.dashboard.views import why
from kattn_core.evaluation.presenter import excerpt, how_often, precedents_in_words
from kattn_core.figures.tables import percent
from kattn_core.jobs import reviews, stored
from kattn_core.jobs.uploads import UPLOAD, find_upload
from kattn_core.store import holdings
from kattn_core.studies.explanation.schema import Explanation, ExplanationRequest
from kattn_core.studies.table import EXPLAIN, TRAIN
from kattn_core.text.places import Place, ShapeGroup

_MOST_SHAPES = 10


def chosen_shape(label: str, groups: Sequence[ShapeGroup], about: Message) -> ShapeGroup:
    """A button for each shape, and a few sentences of the chosen one. `about` may name its types and confidence."""
    shown = {group.shape: group for group in groups[:_MOST_SHAPES]}
    names = {key: widgets.literal(f"{group.name[:20]} ×{group.count:,}") for key, group in shown.items()}
    group = shown[address.choice(st.pills, label, "like", list(shown), name=names.__getitem__)]
    widgets.line(say(about.template, types=how_often(group.types), confidence=percent(group.confidence)))
    st.html("".join(excerpt(place).html for place in group.examples))
    return group


def link_to_precedents(model: str | None, place: Place, model_types: Mapping[str, str]) -> None:
    """Of the model's name there, or else the labelled one. `model_types` has its own name for a corpus's type."""
    span = (place.names or [place.span])[0]
    asked = replace(span, type=model_types.get(span.type, span.type))
    navigation.link_to_why(say("Where did it learn that?"), model, place.text, asked, "precedents")


def show_precedents(chosen: models.Chosen) -> None:
    model = chosen.load()
    model.require_tagging()
    if (question := why.about_a_name(model, with_rival=False)) is None:
        return
    if not address.matching("train_from", "train_data"):
        address.keep(train_data=_upload_trained_on(chosen.name))
    is_klue = model.checkpoint.record.get("data", {}).get("klue") and access.may("hub")
    with widgets.row():
        picker = corpora.Picker(None, say("What it was trained on"), "klue-train" if is_klue else "file", "train_")
    corpora.require_labels(corpus := picker.chosen())
    request = ExplanationRequest(**question.changed(), cut=0, steps=1, train_data=corpus.source)
    result = chosen.task(EXPLAIN, request, title=corpus.preview.name).result()
    if not isinstance(result, Explanation) or (found := result.precedents) is None:
        return
    widgets.line(precedents_in_words(found), kind="lead")
    widgets.warnings([found.source])
    for number, place in enumerate(found.examples):
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.html(excerpt(place).html)
            if corpus.source.startswith(UPLOAD) and st.button(say("Open in the review"), key=f"precedent:{number}"):
                _open_in_review(place, corpus.source)
    nearest = say("These are the places that the model reads most alike. They are no proof of cause.")
    widgets.note(nearest if found.examples else "", "" if widgets.is_warning(found.source) else found.source)


def _upload_trained_on(model: str) -> str | None:
    """The file that this visitor's run of training read, if it is still here."""
    sources = holdings.sources_of(f"model:{model}")
    runs = (job for job in work.jobs() if job.study is TRAIN and job.thing in sources)
    return next(filter(find_upload, (job.request.options.get("data", "") for job in runs)), None)


def _open_in_review(place: Place, source: str) -> None:
    """A file of reviewed sentences leads back to the review that it came from."""
    source = reviews.reviewed_source(access.person(), source) or source
    labelled = reviews.Decision(tuple(name.span for name in place.entities), id=place.id, is_as_proposed=True)
    stored.require_room()
    with reviews.editing(access.person(), source) as review:
        review.decide(place.text, labelled, replace(review.decision(place.text) or labelled, state="open"))
    navigation.go("tag", section="review", **corpora.address_of(source))
