"""Reviewing a file's names sentence by sentence, and taking the reviewed ones away or on to training."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path, PurePath

import streamlit as st

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, Message, language, say, worded
from kattn_core.dashboard import access, address, corpora, models, widgets
from kattn_core.dashboard.views import mistakes, rules
from kattn_core.figures.style import type_colour, type_label
from kattn_core.jobs import reviews, stored
from kattn_core.jobs.reviews import Decision, Review
from kattn_core.store.storage import digest
from kattn_core.studies.review.presenter import dispute, sureness
from kattn_core.studies.review.schema import ORDERS, Ranking, ReviewRequest, in_order
from kattn_core.studies.table import REVIEW
from kattn_core.text.bio import parse_tag
from kattn_core.text.mending import Rules, mended, rules_like, shape
from kattn_core.text.sentence import Span, check_spans
from kattn_core.text.types import broad_name

_SCRIPT, _STYLE = (Path(__file__).with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".js", ".css"))
_SENT_AHEAD = 10
_KEYED_TYPES = 8  # of the file's and the model's; any other is typed by name
_WORDS = {
    "accept": Message("Accept"),
    "later": Message("Later"),
    "remove": Message("Remove"),
    "undo": Message("Undo"),
    "why": Message("Why?"),
    "take": Message("Take the model's"),
    "newType": Message("New type, such as JOB"),
    "badType": Message("Name a type with letters and digits, such as JOB or 직업."),
    "rule": Message("rule"),
    "progress": Message("{done} reviewed, {left} to go"),
    "saving": Message("Saving…"),
    "offline": Message("Kept in this browser until the server is back"),
    "saved": Message("Saved"),
    "finished": Message("Every sentence has been reviewed."),
    "outline": Message("The outline is your selection, and starts where the doubt is greatest."),
    "mouse": Message("Drag over letters to mark a name or to fix its edges, then choose its type."),
    "next": Message("word or name"),
    "end": Message("move the end"),
    "start": Message("move the start"),
    "nameType": Message("new type"),
}
_USUAL_COUNT = 2000
_REOPENING = "reopening"


class _Editor:
    """For this visitor's review of a corpus.

    The browser keeps each action until it is answered, even over a reload. So that it keeps no text, an action names
    its sentence by a digest, which means something only to this person and corpus.
    """

    def __init__(self, ranking: Ranking, order: str, corpus: corpora.Choice, model: str) -> None:
        self._ranking, self._order, self._source, self._model = ranking, order, corpus.source, model
        self._sentences = {sentence.text: sentence for sentence in in_order(ranking.sentences, order)}
        self._focus: dict[str, int] = {}
        self._key = f"review-{digest([access.person(), corpus.source, corpus.sample, corpus.seed])}"
        self._actions = (st.session_state.get(self._key, {}).get("unanswered") or {}).get("actions", [])

    def save_actions(self) -> None:
        if not self._actions or st.session_state.get(f"saved:{self._key}") == self._actions:
            return
        with reviews.reading(access.person(), self._source) as review:
            if not review.undo_count:
                stored.require_room()
        refusals = []
        with reviews.editing(access.person(), self._source) as review:
            for action in self._actions:
                try:
                    if review.is_first_sight(str(action["id"])[:40]):
                        self._carry_out(action, review)
                except InputError as error:  # it is answered all the same, or it would hold up the rest for good
                    refusals.append(error.message)
        st.session_state[f"saved:{self._key}"] = self._actions
        for refusal in refusals:
            st.error(widgets.literal(refusal))

    def show_shapes(self, review: Review) -> None:
        """Those that no rule has mended yet. The chosen one's sentences come first, with its place selected."""
        ruled = {pattern for _, pattern in (rule.key for rule in review.rules)}
        groups = [group for group in self._ranking.shapes if group.shape not in ruled]
        if not groups:
            return
        about = Message("The model takes it for {types}, and is {confidence} sure on average.")
        examples = mistakes.chosen_shape(say("Shapes that recur with doubt"), groups, about).examples
        mistakes.link_to_precedents(self._model, examples[0], {})
        self._focus = {place.text: place.start for place in examples}
        self._sentences = {text: self._sentences[text] for text in self._focus} | self._sentences

    def show(self, review: Review) -> None:
        editor = st.components.v2.component(
            "review", html="<div class=review tabindex=0></div>", css=_STYLE, js=_SCRIPT
        )
        editor(key=self._key, data=self._data(review), on_unanswered_change=lambda: None)

    def _carry_out(self, action: Json, review: Review) -> None:
        if action["kind"] == "undo":
            review.undo()
        elif action["kind"] == "rule":
            self._make_rule(self._text_of(action["sentence"], review), action["offer"], review)
        elif action["kind"] in ("open", "later", "done"):
            text, new_type = self._text_of(action["sentence"], review), action.get("newType")
            if new_type and new_type not in self._ranking.types and parse_tag(f"B-{new_type}") is None:
                raise InputError(_WORDS["badType"])
            before = self._current(text, review, Rules(review.rules))
            spans = check_spans(text, (Span(**span) for span in action["spans"]))
            is_as_proposed = before.is_as_proposed and spans == before.spans and action["kind"] != "done"
            wanted = replace(before, spans=spans, state=action["kind"], is_as_proposed=is_as_proposed)
            review.decide(text, before, wanted, new_type)

    def _make_rule(self, text: str, offer: int, review: Review) -> None:
        """It mends the rest of this sentence too. Others change only in what is proposed, and stay unreviewed."""
        correction, decision = review.last_correction(text), review.decision(text)
        offered = dict(enumerate(rules_like(text, correction))) if correction else {}
        if decision is None or offer not in offered:
            raise InputError("That correction has changed since, so no rule was made. Make it again.")
        wanted = rules.with_rule(offered[offer], review.rules)
        spans = mended(decision.spans, rules.places_of_first(wanted, text))
        review.change_rules(wanted.listed, {text: replace(decision, spans=spans)})

    def _offers(self, text: str, review: Review) -> Iterator[Json]:
        if (correction := review.last_correction(text)) is None:
            return
        made, words = Rules(review.rules), shape(text[correction.start : correction.end])
        alike = (other for other in dict.fromkeys([text, *self._sentences]) if words in shape(other))
        decisions = {other: self._current(other, review, made) for other in alike}
        names = {other: now.spans for other, now in decisions.items() if now.is_as_proposed or other == text}
        for number, rule in enumerate(rules_like(text, correction)):
            if rule not in made.listed:
                yield rules.offer(rules.with_rule(rule, made.listed), names) | {"number": number}

    def _digest(self, text: str) -> str:
        return digest([access.person(), self._source, text])

    def _text_of(self, sentence: str, review: Review) -> str:
        for texts in (self._waiting(review), review.texts("done")):
            if found := next((text for text in texts if self._digest(text) == sentence), None):
                return found
        raise InputError("A decision that your browser had kept is about a sentence that this corpus no longer has.")

    def _waiting(self, review: Review) -> list[str]:
        begun, later = review.texts("open"), review.texts("later")
        decided = {*begun, *later, *review.texts("done")}
        return [*reversed(begun), *(text for text in self._sentences if text not in decided), *later]

    def _current(self, text: str, review: Review, made: Rules) -> Decision:
        """What the reviewer has marked, or else what is proposed, as the rules that they `made` mend it."""
        kept, sentence = review.decision(text), self._sentences.get(text)  # another sample may have been chosen since
        if sentence is None or (kept and not kept.is_as_proposed):
            return kept or Decision(())
        spans = mended((name.span for name in sentence.proposed), made.matches(text))
        return Decision(spans, id=sentence.id, is_as_proposed=True)

    def _type(self, kind: str) -> Json:
        """`asked` is the model's own name for it, if it has one."""
        alike = [known for known in self._ranking.model_types if broad_name(known) == broad_name(kind)]
        asked = kind if kind in alike else next(iter(alike), None)
        return {"label": type_label(kind), "colour": type_colour(kind), "asked": asked}

    def _data(self, review: Review) -> Json:
        waiting = self._waiting(review)
        keyed = list(dict.fromkeys([*sorted(self._ranking.types[:_KEYED_TYPES]), *review.types]))
        every_type = dict.fromkeys([*keyed, *self._ranking.types])
        return {
            "sentences": [self._sentence(text, review) for text in waiting[:_SENT_AHEAD]],
            "offers": list(self._offers(waiting[0], review)) if waiting else [],
            "done": review.count("done"),
            "left": len(waiting),
            "canUndo": bool(review.undo_count),
            "answered": [action["id"] for action in self._actions],
            "keptAs": f"kattn-{self._key}",
            "keyed": keyed,
            "types": {kind: self._type(kind) for kind in every_type},
            "why": {"model": self._model, "lang": language.get()},
            "words": {name: worded(word) for name, word in _WORDS.items()},
        }

    def _sentence(self, text: str, review: Review) -> Json:
        made = Rules(review.rules)
        spans, ruled = self._current(text, review, made).spans, list(map(asdict, made.matches(text)))
        shown: Json = {"text": text, "digest": self._digest(text), "spans": list(map(asdict, spans)), "ruled": ruled}
        if (sentence := self._sentences.get(text)) is None:
            about = say("You began on this sentence earlier.")
            return shown | {"about": about, "predicted": [], "disputes": [], "focus": 0}
        disputed = [name.start for each in sentence.disagreements for name in (*each.labelled, *each.predicted)]
        focus = disputed[0] if disputed and self._order == "disagreement" else sentence.least_sure
        return shown | {
            "about": sureness(sentence),
            "predicted": list(map(asdict, sentence.predicted)),
            "disputes": [asdict(each) | {"said": dispute(each)} for each in sentence.disagreements],
            "focus": self._focus.get(text, focus),
        }


def show(chosen: models.Chosen) -> None:
    _back_from_training()
    controls = widgets.row()
    with controls:
        picker, request = corpora.Picker(_USUAL_COUNT), ReviewRequest(rules=rules.picker())
    corpus = picker.chosen()
    if reviews.reviewed_source(access.person(), request.rules or "") == corpus.source:
        address.put("rules")  # they are a copy of its own, in which a rule that is removed here would live on
        st.rerun()
    button = None if corpus.is_sample else say("Review {count:,} sentence{count:/s}", count=corpus.count)
    ranking = chosen.result(REVIEW, request, corpus, button)
    with controls:
        has_disputes = any(sentence.disagreements for sentence in ranking.sentences)
        order = widgets.switch(say("Order"), "review_order", ORDERS) if has_disputes else "doubt"
    editor = _Editor(ranking, order, corpus, chosen.name)
    editor.save_actions()
    widgets.warnings(ranking.notes)
    with reviews.reading(access.person(), corpus.source) as review:
        with st.container():  # always, since an editor that moves on the page is drawn again
            editor.show_shapes(review)
        editor.show(review)
        if review.rules:
            rules.show_own(review.rules, corpus.source)
        if review.count("done"):
            _take_away(review, ranking, corpus.source)
            _look_again(review, ranking, corpus.source)
    widgets.note(
        say("Each decision is saved as you make it. Only the sentences that you accept count as labelled."),
        *(note for note in ranking.notes if not widgets.is_warning(note)),
    )


def _back_from_training() -> None:
    """The Train form holds only the reviewed sentences, and the review goes on in the whole file."""
    if source := reviews.reviewed_source(access.person(), address.get("data") or ""):
        address.put("data", *corpora.ABOUT_THE_CORPUS, **corpora.address_of(source))


def _take_away(review: Review, ranking: Ranking, source: str) -> None:
    count = review.count("done")
    name = f"reviewed-{count}-{PurePath(ranking.data).stem[:40]}.jsonl"
    with widgets.row():
        label = say("Train on the {count:,} reviewed sentence{count:/s}", count=count)
        trains = access.may("train") and st.button(label, key="train on reviewed", icon=":material/arrow_forward:")
        content = partial(reviews.as_file, access.person(), source)
        widgets.file(say("Download them"), name, content, key="reviewed", type="secondary")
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
        address.put(*corpora.ABOUT_THE_CORPUS, "rules", **form)  # no rule may overrule the reviewer
        st.rerun()


def _look_again(review: Review, ranking: Ranking, source: str) -> None:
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
