"""The one call that every page starts with: the login check, the heading, the model in use, and errors."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape

import streamlit as st

from kattn_core.base.messages import LANGUAGES, InputError, language, say, user_message, worded
from kattn_core.dashboard import access, address, forms, frontend, links, models, turns, widgets
from kattn_core.dashboard.navigation import PAGES, choose_language, link
from kattn_core.figures.markup import paragraphs
from kattn_core.jobs import queue
from kattn_core.loading import registry
from kattn_core.loading.options import ModelOptions
from kattn_core.model.info import distinct_names


@contextmanager
def page(name: str) -> Iterator[models.Chosen]:
    """Yields the model in use. Nothing is loaded yet, so the page's frame shows at once."""
    address.begin_run()
    turns.begin_run()
    links.begin_run()
    shows_models([])
    address.carried("lang")
    choose_language()
    if st.session_state.pop("language of the menu", language.get()) != language.get():
        st.rerun()  # the menu was drawn before the new choice was read
    title, question = PAGES[name]
    st.set_page_config(page_title=f"{worded(title)} · kattn", page_icon="🔎", layout="wide")
    if not access.person():
        st.error(
            say("This page was started without its login. Start the server with `kattn` or `streamlit run app.py`.")
        )
        st.stop()
    frontend.set_up()
    model, header = None, st.container(horizontal=True, vertical_alignment="center")
    with header.container(gap=None, key="heading"):
        st.title(worded(question), anchor=False)
        about = st.empty()
    with errors_shown():
        with header:
            try:
                model = models.chooser()
            finally:
                with st.popover(say("Settings")):
                    _settings(model)
        about.html(paragraphs([" ".join([models.described(model.name), *st.session_state.get("device", ["…"])[:1]])]))
        _check_state_files()
    if model is None:
        link("models", say("Add a model"), section="add", add=address.get("model"))
        st.stop()
    place_for_gpu = st.empty()
    with errors_shown():
        yield model
    address.end_run(key=links.keys_on_screen())
    with errors_shown():  # last, since it has to wait for torch
        device, *unused_gpu = st.session_state["device"] = models.device_lines()
        about.html(paragraphs([f"{_about_the_model(model)} {device}".strip()]))
        if unused_gpu:
            place_for_gpu.warning(widgets.literal(unused_gpu[0]))


def shows_models(names: Sequence[str]) -> None:
    """Say that the page shows saved work by these models, so that its header doesn't describe the one in the menu."""
    st.session_state["models on show"] = names


def _about_the_model(chosen: models.Chosen) -> str:
    shown = list(dict.fromkeys(st.session_state["models on show"]))
    if shown in ([], [chosen.name]):
        return models.described(chosen.name)
    names = ", ".join(distinct_names(shown))
    return say("What is shown here was made with {names}. The menu chooses the model for new work.", names=names)


@contextmanager
def errors_shown() -> Iterator[None]:
    """One message in place of the rest of the block, and never a traceback."""
    try:
        yield
    except widgets.Waiting:
        pass
    except Exception as error:
        if (message := user_message(error)) is None:
            logging.exception("A page failed")
        fault = say(
            "This view hit a fault in kattn ({kind}). Nothing was lost, and the server's log has the details.",
            kind=type(error).__name__,
        )
        st.error(widgets.literal(message or fault))


def _check_state_files() -> None:
    """A damaged one is named on every page, and blocks only what needs it."""
    for read in (registry.added, queue.active):
        try:
            read()
        except InputError as error:
            st.warning(widgets.literal(error.message))


def _settings(model: models.Chosen | None) -> None:
    widgets.switch("Language · 언어", "lang", LANGUAGES, default=language.get())
    if model:
        forms.setting(ModelOptions, "tagging", model.tagging, width=320)
    role = say("You are logged in as the owner.") if access.is_owner() else say("You are logged in as a visitor.")
    st.html(f'<p class="kattn-note">{escape(role)} <a href="?logout=1">{escape(say("Log out"))}</a></p>')
