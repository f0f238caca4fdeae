"""The one call that every page starts with: the login check, the heading, the model in use, and errors."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from kattn_core.dashboard import access, address, models, widgets, work
from kattn_core.dashboard.navigation import choose_language
from kattn_core.errors import explain
from kattn_core.figures.markup import STYLE
from kattn_core.wording import LANGUAGES, say

_PAGE_STYLE = """<style>
[data-testid=stMainBlockContainer]{padding:4.2rem 2.5rem 4rem;max-width:96rem}
[data-testid=stMainBlockContainer] h1{font-size:1.6rem;padding:0}
[data-testid=stMainBlockContainer] h2{font-size:1.2rem;padding:.4rem 0 .7rem}
[data-testid=stVerticalBlock]{gap:.7rem}
</style>"""


@contextmanager
def page(name: str) -> Iterator[str]:
    """Yields the name of the model in use. Nothing is loaded yet, so the page's frame shows at once."""
    choose_language()
    st.set_page_config(page_title=f"{say(f'page.{name}.title')} · kattn", page_icon="🔎", layout="wide")
    if access.role() is None:
        st.error(say("login.bypassed"))
        st.stop()
    st.html(STYLE + _PAGE_STYLE)
    model = None
    with errors_shown():
        heading, chooser, settings = st.columns([7, 2.4, 1.3], vertical_alignment="center")
        heading.title(say(f"page.{name}.question"), anchor=False)
        with settings, st.popover(say("shell.settings"), width="stretch"):
            _settings()
        with chooser:
            model = models.chooser()
        widgets.note(models.described(model))
    if model is None:
        st.stop()
    with errors_shown():
        yield model


@contextmanager
def errors_shown() -> Iterator[None]:
    """One message in place of the rest of the block, and never a traceback."""
    try:
        yield
    except Exception as error:
        if (message := explain(error)) is None:
            logging.exception("A page failed")
        widgets.error(message or say("shell.fault", kind=type(error).__name__))


def _settings() -> None:
    current = st.session_state["language"]
    address.choice(
        st.radio, "Language · 언어", "lang", list(LANGUAGES), current, name=LANGUAGES.__getitem__, horizontal=True
    )
    kinds = ("svg", "png")
    st.session_state["figure_format"] = st.radio(
        say("shell.figure_format"),
        kinds,
        kinds.index(st.session_state.get("figure_format", "svg")),
        format_func=str.upper,
        horizontal=True,
        help=say("help.figure_format"),
        key="figure_format_switch",
    )
    work.list_active()
