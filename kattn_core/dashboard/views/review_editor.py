"""The sentence under review. The browser edits it and moves on at once; the server saves each action in turn."""

from dataclasses import asdict, replace
from pathlib import Path

import streamlit as st

from kattn_core.base.arrays import Json
from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message, language, say, worded
from kattn_core.dashboard import access
from kattn_core.figures.style import type_colour, type_label
from kattn_core.jobs import reviews, stored
from kattn_core.jobs.inheriting import inherit
from kattn_core.jobs.reviews import Decision, Review
from kattn_core.studies.review.presenter import dispute, sureness
from kattn_core.studies.review.result import Ranking, in_order
from kattn_core.text.bio import parse_tag
from kattn_core.text.sentence import Span
from kattn_core.text.typed import check_spans
from kattn_core.text.types import broad_name

_SCRIPT, _STYLE = (Path(__file__).with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".js", ".css"))
_SENT_AHEAD = 10
_KEYED_TYPES = 8  # of the file's and the model's; any other is typed by name
_TABS_REMEMBERED = 20
_WORDS = {
    "accept": Message("Accept"),
    "later": Message("Later"),
    "remove": Message("Remove"),
    "undo": Message("Undo"),
    "why": Message("Why?"),
    "take": Message("Take the model's"),
    "newType": Message("New type, such as JOB"),
    "badType": Message("Name a type with letters and digits, such as JOB or 직업."),
    "progress": Message("{done} reviewed, {left} to go"),
    "saving": Message("Saving…"),
    "saved": Message("Saved"),
    "finished": Message("Every sentence has been reviewed."),
    "outline": Message("The outline is your selection, and starts where the doubt is greatest."),
    "mouse": Message("Drag over letters to mark a name or to fix its edges, then choose its type."),
    "next": Message("word or name"),
    "end": Message("move the end"),
    "start": Message("move the start"),
    "nameType": Message("new type"),
}


class Editor:
    """For this visitor's review of `source`."""

    def __init__(self, ranking: Ranking, order: str, source: str, model: str) -> None:
        self._ranking, self._order, self._source, self._key = ranking, order, source, f"review:{source}"
        self._model = model
        self._sentences = {sentence.text: sentence for sentence in in_order(ranking.sentences, order)}

    def show(self) -> Review:
        """The review as it stands after the browser's latest actions."""
        review = self._saved_actions()
        editor = st.components.v2.component(
            "review", html="<div class=review tabindex=0></div>", css=_STYLE, js=_SCRIPT
        )
        editor(key=self._key, data=self._data(review), on_sent_change=lambda: None)
        return review

    def _saved_actions(self) -> Review:
        review, sent = (
            reviews.open_review(access.person(), self._source),
            st.session_state.get(self._key, {}).get("sent"),
        )
        if not sent or sent["actions"][-1]["number"] <= review.answered.get(sent["tab"], 0):
            return review
        if not review.decisions:
            stored.require_room()
            inherit()
        with reviews.editing(access.person(), self._source) as review:
            answered = review.answered.pop(sent["tab"], 0)
            for action in sent["actions"]:
                if action["number"] > answered:
                    self._carry_out(action, review)
            others = list(review.answered.items())[-_TABS_REMEMBERED:]
            review.answered = dict([*others, (str(sent["tab"])[:40], int(sent["actions"][-1]["number"]))])
        return review

    def _carry_out(self, action: Json, review: Review) -> None:
        if action["kind"] == "undo":
            review.undo()
        elif action["kind"] in ("open", "later", "done"):
            text, new_type = action["text"], action.get("newType")
            if new_type and new_type not in self._ranking.types and parse_tag(f"B-{new_type}") is None:
                raise InputError(_WORDS["badType"])
            before = review.decisions.get(text) or self._proposed(text)
            spans = check_spans(text, (Span(**span) for span in action["spans"]))
            review.decide(text, before, replace(before, spans=spans, state=action["kind"]), new_type)

    def _proposed(self, text: str) -> Decision:
        sentence = self._sentences.get(text)  # another sample may have been chosen since
        return Decision(tuple(name.span for name in sentence.proposed), id=sentence.id) if sentence else Decision(())

    def _type(self, kind: str) -> Json:
        """`asked` is the model's own name for it, if it has one."""
        alike = [known for known in self._ranking.model_types if broad_name(known) == broad_name(kind)]
        asked = kind if kind in alike else next(iter(alike), None)
        return {"label": type_label(kind), "colour": type_colour(kind), "asked": asked}

    def _data(self, review: Review) -> Json:
        untouched = [text for text in self._sentences if text not in review.decisions]
        waiting = [*reversed(review.texts("open")), *untouched, *review.texts("later")]
        keyed = list(dict.fromkeys([*sorted(self._ranking.types[:_KEYED_TYPES]), *review.types]))
        every_type = dict.fromkeys([*keyed, *self._ranking.types])
        return {
            "sentences": [self._sentence(text, review) for text in waiting[:_SENT_AHEAD]],
            "done": len(review.texts("done")),
            "left": len(waiting),
            "canUndo": bool(review.undo_steps),
            "answered": review.answered,
            "keyed": keyed,
            "types": {kind: self._type(kind) for kind in every_type},
            "why": {"model": self._model, "lang": language.get()},
            "words": {name: worded(word) for name, word in _WORDS.items()},
        }

    def _sentence(self, text: str, review: Review) -> Json:
        spans = (review.decisions.get(text) or self._proposed(text)).spans
        shown: Json = {"text": text, "spans": list(map(asdict, spans)), "predicted": [], "disputes": [], "focus": 0}
        if (sentence := self._sentences.get(text)) is None:
            return shown | {"about": say("You began on this sentence earlier.")}
        disputed = [name.start for each in sentence.disagreements for name in (*each.labelled, *each.predicted)]
        return shown | {
            "about": sureness(sentence),
            "predicted": list(map(asdict, sentence.predicted)),
            "disputes": [asdict(each) | {"said": dispute(each)} for each in sentence.disagreements],
            "focus": disputed[0] if disputed and self._order == "disagreement" else sentence.least_sure,
        }
