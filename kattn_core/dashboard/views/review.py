"""Reviewing a file's names sentence by sentence, and taking the reviewed ones away or on to training."""

from functools import partial
from pathlib import PurePath

import streamlit as st

from kattn_core.base.wording import say
from kattn_core.dashboard import access, address, corpora, models, widgets
from kattn_core.dashboard.views.review_editor import Editor
from kattn_core.jobs import reviews, stored
from kattn_core.jobs.uploads import SAMPLE, UPLOAD
from kattn_core.studies.review.request import ORDERS, ReviewRequest
from kattn_core.studies.review.result import Ranking
from kattn_core.studies.table import REVIEW

_USUAL_COUNT = 2000
_REOPENING = "reopening"


def show(chosen: models.Chosen) -> None:
    _back_from_training()
    controls = widgets.row()
    with controls:
        picker = corpora.Picker(_USUAL_COUNT)
    if (corpus := picker.chosen()) is None:
        return
    button = None if corpus.is_sample else say("Review {count:,} sentence{count:/s}", count=corpus.count)
    if (ranking := chosen.result(REVIEW, ReviewRequest(), corpus, button)) is None:
        return
    with controls:
        has_disputes = any(sentence.disagreements for sentence in ranking.sentences)
        order = widgets.switch(say("Order"), "review_order", ORDERS) if has_disputes else "doubt"
    editor = Editor(ranking, order, corpus, chosen.name)
    editor.save_actions()
    with reviews.reading(access.person(), corpus.source) as review:
        editor.show(review)
        if review.count("done"):
            _take_away(review, ranking, corpus.source)
            _look_again(review, ranking, corpus.source)
    widgets.note(
        say("Each decision is saved as you make it. Only the sentences that you accept count as labelled."),
        *ranking.notes,
    )


def _back_from_training() -> None:
    """The Train form holds only the reviewed sentences, and the review goes on in the whole file."""
    if source := reviews.reviewed_source(access.person(), address.get("data") or ""):
        kind = SAMPLE if source == SAMPLE else "file" if source.startswith(UPLOAD) else "hub"
        address.put(*corpora.ABOUT_THE_CORPUS, **{"from": kind, "data": None if source == SAMPLE else source})


def _take_away(review: reviews.Review, ranking: Ranking, source: str) -> None:
    count = review.count("done")
    name = f"reviewed-{count}-{PurePath(ranking.data).stem[:40]}.jsonl"
    with widgets.row():
        label = say("Train on the {count:,} reviewed sentence{count:/s}", count=count)
        trains = access.may("train") and st.button(label, key="train on reviewed", icon=":material/arrow_forward:")
        content = partial(reviews.as_file, access.person(), source)
        widgets.file(say("Download them"), name, content, "text/plain", key="reviewed", type="secondary")
        # The list may be long, so it is sent only while it is open.
        with (reopening := st.popover(say("Open a reviewed sentence again"), key=_REOPENING, on_change="rerun")):
            if reopening.open:
                texts = {text: text[:120] for text in reversed(review.texts("done"))}
                widgets.launcher(say("Sentence"), "reopen", texts, lambda text: _reopen(source, [text]), width=560)
    if trains:
        stored.require_room()
        upload = reviews.keep_for_training(access.person(), source, name)
        # A reviewed sentence with no name was looked at, and truly has none.
        form = {"section": "train", "train": "own", "from": "file", "data": upload, "empty_rows": "keep"}
        address.put(*corpora.ABOUT_THE_CORPUS, **form)
        st.rerun()


def _look_again(review: reviews.Review, ranking: Ranking, source: str) -> None:
    """Training takes a name that isn't marked for no name, so a type added late must be looked for in the rest."""
    new_types = [kind for kind in review.types if kind not in ranking.types]
    if not new_types or not (earlier := review.done_before(new_types[-1])):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.line(
            say(
                "You accepted {count:,} sentence{count:/s} before adding {type}. Any {type} left unmarked there would "
                "be learnt as no name.",
                count=len(earlier),
                type=new_types[-1],
            )
        )
        st.button(say("Look at them again"), on_click=_reopen, args=(source, earlier))


def _reopen(source: str, texts: list[str]) -> None:
    with reviews.editing(access.person(), source) as review:
        review.reopen(texts)
    st.session_state[_REOPENING] = False
