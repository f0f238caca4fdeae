"""Reviewing a file's names sentence by sentence, and taking the reviewed ones away or on to training."""

from pathlib import PurePath

import streamlit as st

from kattn_core.base.wording import say
from kattn_core.dashboard import access, address, corpora, models, widgets, work
from kattn_core.dashboard.views.review_editor import Editor
from kattn_core.jobs import reviews, stored
from kattn_core.jobs.inheriting import inherit
from kattn_core.jobs.uploads import SAMPLE, UPLOAD
from kattn_core.studies.review.request import ORDERS, ReviewRequest
from kattn_core.studies.review.result import Ranking
from kattn_core.studies.table import REVIEW

_USUAL_COUNT = 2000


def show(chosen: models.Chosen) -> None:
    _back_from_training()
    controls = widgets.row()
    with controls:
        picker = corpora.Picker(_USUAL_COUNT)
    if (corpus := picker.chosen()) is None:
        return
    models.require_downloaded(chosen.name)
    button = None if corpus.is_sample else say("Review {count:,} sentence{count:/s}", count=corpus.count)
    if (ranking := work.Task.of(REVIEW, ReviewRequest(), chosen, corpus).result(button)) is None:
        return
    with controls:
        has_disputes = any(sentence.disagreements for sentence in ranking.sentences)
        order = widgets.switch(say("Order"), "review_order", ORDERS) if has_disputes else "doubt"
    review = Editor(ranking, order, corpus.source, chosen.name).show()
    if review.texts("done"):
        _take_away(review, ranking)
        _look_again(review, ranking)
    widgets.note(
        say("Each decision is saved as you make it. Only the sentences that you accept count as labelled."),
        *ranking.notes,
    )


def _back_from_training() -> None:
    """The Train form holds only the reviewed sentences, and the review goes on in the whole file."""
    if source := reviews.reviewed_source(access.person(), address.get("data") or ""):
        kind = SAMPLE if source == SAMPLE else "file" if source.startswith(UPLOAD) else "hub"
        address.put(*corpora.ABOUT_THE_CORPUS, **{"from": kind, "data": None if source == SAMPLE else source})


def _take_away(review: reviews.Review, ranking: Ranking) -> None:
    count, source = len(review.texts("done")), review.source
    name = f"reviewed-{count}-{PurePath(ranking.data).stem[:40]}.jsonl"
    with widgets.row():
        label = say("Train on the {count:,} reviewed sentence{count:/s}", count=count)
        trains = access.may("train") and st.button(label, key="train on reviewed", icon=":material/arrow_forward:")
        widgets.file(say("Download them"), name, review.as_file, "text/plain", key="reviewed", type="secondary")
        widgets.launcher(
            say("Open a reviewed sentence again"),
            "reopen",
            {text: text[:120] for text in reversed(review.texts("done"))},
            lambda text: _reopen(source, [text]),
            placeholder=say("Open a reviewed sentence again"),
            label_visibility="collapsed",
            width=380,
        )
    if trains:
        stored.require_room()
        inherit()
        upload = reviews.keep_for_training(access.person(), source, name)
        # A reviewed sentence with no name was looked at, and truly has none.
        form = {"section": "train", "train": "own", "from": "file", "data": upload, "empty_rows": "keep"}
        address.put(*corpora.ABOUT_THE_CORPUS, **form)
        st.rerun()


def _look_again(review: reviews.Review, ranking: Ranking) -> None:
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
        st.button(say("Look at them again"), on_click=_reopen, args=(review.source, earlier))


def _reopen(source: str, texts: list[str]) -> None:
    with reviews.editing(access.person(), source) as review:
        review.reopen([text for text in texts if text in review.decisions])
