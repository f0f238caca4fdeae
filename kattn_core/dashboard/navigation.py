"""The pages, and links between them."""

from typing import Any

import streamlit as st

from kattn_core.dashboard import address
from kattn_core.storage import bundled
from kattn_core.wording import LANGUAGES, language, say

PAGES = ("sentence", "corpus", "heads", "compare", "basics", "models")


def navigate() -> None:
    choose_language()
    st.navigation([_page(name) for name in PAGES], position="top").run()


def choose_language() -> None:
    """The visitor's own choice, or else their browser's."""
    browser = "ko" if (st.context.locale or "").startswith("ko") else "en"
    chosen = address.get("lang") or st.session_state.get("language", browser)
    st.session_state["language"] = chosen if chosen in LANGUAGES else browser
    language.set(st.session_state["language"])


def link(name: str, label: str, **state: object) -> None:
    """A link to a page with its address filled in."""
    query = {key: str(value) for key, value in state.items() if value is not None}
    st.page_link(_page(name), label=label, icon=":material/arrow_forward:", query_params=query)


def _page(name: str) -> Any:
    return st.Page(bundled("pages") / f"{name}.py", title=say(f"page.{name}.title"), default=name == PAGES[0])
