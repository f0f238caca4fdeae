"""The pages, and links between them."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from kattn_core.base.messages import LANGUAGES, Message, language, worded
from kattn_core.dashboard import widgets
from kattn_core.store.storage import bundled
from kattn_core.text.sentence import Span, write_spans

# Each page's title, and the question that it answers.
PAGES = {
    "sentence": (Message("Sentence"), Message("What did the model find, and where did it look?")),
    "basics": (Message("Basics"), Message("How does a Transformer read a Korean name?")),
    "why": (Message("Why"), Message("Why this answer, and what would change it?")),
    "corpus": (Message("Corpus"), Message("Which heads carry each pattern, and is it real?")),
    "heads": (Message("Heads"), Message("What does each head do, and does the model need it?")),
    "compare": (Message("Compare"), Message("What did fine-tuning change, and do others agree?")),
    "tag": (Message("Tag"), Message("What names are in my files, and how do I mend mistakes?")),
    "models": (Message("Models"), Message("How good is this model, and how do I get another?")),
}
_MOST_CHARACTERS = 1500  # in a link


def navigate() -> None:
    choose_language()
    st.session_state["language of the menu"] = language.get()
    st.navigation([_page(name) for name in PAGES], position="top").run()


def choose_language() -> None:
    """The visitor's own choice, or else their browser's."""
    browser = "ko" if (st.context.locale or "").startswith("ko") else "en"
    chosen = st.query_params.get("lang") or st.session_state.get("carried:lang")
    language.set(chosen if chosen in LANGUAGES else browser)


def link(name: str, label: str, **state: object) -> None:
    """A link to a page with its address filled in."""
    query = {key: str(value) for key, value in state.items() if value is not None}
    st.page_link(_page(name), label=widgets.literal(label), icon=":material/arrow_forward:", query_params=query)


def go(name: str, /, **state: str) -> None:
    """Leave for a page, with its address filled in."""
    st.switch_page(_page(name), query_params=state)


def link_to_why(label: str, model: str | None, text: str, span: Span, section: str | None = None) -> None:
    text, span, _ = excerpt(text, span, ())
    link("why", label, model=model, section=section, text=text, span=write_spans([span]))


def excerpt(text: str, focus: Span, spans: Sequence[Span]) -> tuple[str, Span, list[Span]]:
    """A sentence whole, but of a document only the part around the `focus`, with the spans that lie in it."""
    start = max(0, min(focus.start - _MOST_CHARACTERS // 2, len(text) - _MOST_CHARACTERS))
    end = max(start + _MOST_CHARACTERS, focus.end)
    inside = [
        Span(span.start - start, span.end - start, span.type)
        for span in (focus, *spans)
        if start <= span.start and span.end <= end
    ]
    return text[start:end], inside[0], inside[1:]


def _page(name: str) -> Any:
    return st.Page(bundled("pages") / f"{name}.py", title=worded(PAGES[name][0]), default=name == "sentence")
