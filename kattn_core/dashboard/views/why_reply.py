"""Writing to a chat model, watching it reply, and selecting the stretch to explain."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from kattn_core.base.messages import say
from kattn_core.dashboard import address, sentences, turns, widgets
from kattn_core.figures.markup import marked
from kattn_core.tasks.table import Question
from kattn_core.text.edits import occurrences

if TYPE_CHECKING:
    from kattn_core.model.model import Model

_OF_THE_STRETCH = ("occurrence", "against", *sentences.OUTCOMES)
_OF_THE_REPLY = ("written", "about", *_OF_THE_STRETCH)
ABOUT_A_CHAT = ("second", "system", *_OF_THE_REPLY)
_SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
_STYLE = """.kattn-reply{font-size:1.15rem;line-height:1.7;white-space:pre-wrap;overflow-wrap:anywhere;cursor:text;
padding:.5em .8em;border:1px solid #8886;border-radius:.5em}
.kattn-reply mark{color:inherit;background:#0072B233;border-bottom:3px solid #0072B2;padding:0}"""


def question(model: "Model") -> Question | None:
    """None until there is a reply."""
    from kattn_core.tasks.asking import example_for

    example, box = example_for(model, of_a_reply=True), partial(address.text, clears=_OF_THE_REPLY, box=st.text_area)
    usual = example.second if address.get("text") is None else None
    left, right = st.columns([3, 2])
    with left:
        documents = box(say("Documents, with an empty line between them"), "second", usual or "", height=170)
    with right:
        text = box(say("Message"), "text", str(example.text), height=170)
    address.keep(second=documents or None)  # they stay when only the message changes
    with st.expander(say("A system prompt, or a reply from elsewhere")):
        system, pasted = box(say("System prompt"), "system"), box(say("A reply that was written elsewhere"), "answer")
        usual_length = str(Question.default("reply_tokens"))
        length = address.text(say("The most tokens to write"), "reply_tokens", usual_length, _OF_THE_REPLY, width=240)
    given = {"second": documents.strip(), "system": system.strip(), "answer": pasted.strip(), "reply_tokens": length}
    asked = Question.from_text({name: each or None for name, each in given.items()}, text=text, reply=True)
    if asked.answer:
        return _about_a_stretch(asked, asked.answer)
    is_example = (asked.text, asked.second) == (example.text, example.second)
    if not is_example and address.get("written") != "yes":
        if st.button(say("Write the reply"), type="primary", icon=":material/edit:"):
            address.put(written="yes")
            st.rerun()
        return None
    memory = turns.for_reading(model, *(content for _, content in asked.turns()))
    reply, again = widgets.remember("reply", (model.info, asked), partial(_written, model, asked), memory)
    return _about_a_stretch(again, reply)


def _written(model: "Model", asked: Question) -> tuple[str, Question]:
    """The reply, and the question about it. That holds its text, unless the text would give other tokens."""
    from kattn_core.tasks.prompt import Prompt

    prompt, place = Prompt(model.answering, asked.turns()), st.empty()
    ids = prompt.write(asked.reply_tokens, lambda so_far: place.html(marked(f"{so_far}▌", []).html))
    place.empty()
    reply = prompt.decoded(ids)
    return reply, replace(asked, answer=reply) if ids and prompt.spelt(reply) == ids else asked


def _about_a_stretch(asked: Question, reply: str) -> Question:
    def select() -> None:
        if selected := st.session_state["reply"].get("selected"):
            address.put(*_OF_THE_STRETCH, about=selected["about"], occurrence=selected["occurrence"])

    about, occurrence = (address.get("about") or "").strip(), max(1, address.whole_number("occurrence", 1))
    starts = occurrences(about, reply)[occurrence - 1 :] if about else []
    start, end = (starts[0], starts[0] + len(about)) if starts else (0, 0)
    widgets.note(say("Select any stretch of the reply, to see what it rests on."))
    html = "<div class=kattn-reply></div>"
    selector = st.components.v2.component("reply", html=html, css=_STYLE, js=_SCRIPT, isolate_styles=False)
    parts = {"before": reply[:start], "asked": reply[start:end], "after": reply[end:]}
    selector(key="reply", data=parts, on_selected_change=select)
    with widgets.row():
        box = partial(address.text, width=240)
        box(say("Why these words…"), "about", clears=_OF_THE_STRETCH, placeholder=say("the whole reply"))
        against = box(say("…and not this?"), "against", clears=sentences.OUTCOMES, placeholder=say("any other"))
    return replace(asked, about=about or None, occurrence=occurrence if about else 1, against=against.strip() or None)
