"""Showing text and files, and small controls. Users' text goes through these, and stays text."""

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from threading import Thread
from typing import Any, TypeVar

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import add_script_run_ctx, get_script_run_ctx

from kattn_core.base.arrays import Head
from kattn_core.base.messages import Message, language, say, worded
from kattn_core.dashboard import address, turns
from kattn_core.figures import markup

T = TypeVar("T")
_MOST_BUTTONS = 8


class Waiting(Exception):
    """The rest of the page needs something that is on its way, and its progress is on screen."""


def literal(text: str) -> str:
    """`text` for a widget that reads Markdown. A word joiner keeps Streamlit's own `:name:` marks from matching."""
    escaped = re.sub(r"([\\`*_{}\[\]()<>#+!|~$&-])", r"\\\1", worded(text))
    return re.sub(r"^(\d+)\.", r"\1\\.", re.sub(r":(?=\w)", ":\u2060", escaped))


def line(*texts: str, kind: str = "line") -> None:
    if shown := [worded(text) for text in texts if text]:
        st.html(markup.paragraphs(shown, kind))


def note(*texts: str) -> None:
    line(*texts, kind="note")


def heading(text: str) -> None:
    st.header(literal(text), anchor=False)


def is_warning(text: str) -> bool:
    return isinstance(text, Message) and text.level == "warning"


def warnings(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(filter(is_warning, messages)):
        st.warning(literal(message))


def file(label: str, name: str, content: Callable[[], str | bytes], key: str | None = None, **more: Any) -> None:
    """A download that is made only when it is asked for, in a thread of Streamlit's.

    Streamlit counts the file as nobody's, and so deletes it once any two runs have ended, other visitors' too.
    Added as this visitor's, the same file stays until their own page runs again.
    """
    saved_as, mime = f"kattn-{name}", "application/octet-stream"
    code, run = language.get(), get_script_run_ctx()

    def make() -> bytes:
        language.set(code)
        made = content()
        data = made.encode() if isinstance(made, str) else made
        add = runtime.get_instance().media_file_mgr.add  # it asks its thread whose the file is
        adding = add_script_run_ctx(Thread(target=add, args=(data, mime, f"made:{saved_as}", saved_as, True)), run)
        adding.start()
        adding.join()
        return data

    more = {"type": "tertiary", "on_click": "ignore", "icon": ":material/download:"} | more
    st.download_button(literal(label), make, saved_as, mime, key=f"download:{key or name}", **more)


def switch(label: str, key: str, names: Mapping[T, str], **more: Any) -> T:
    """A row of buttons."""
    return address.choice(st.segmented_control, label, key, list(names), name=lambda item: literal(names[item]), **more)


def sections(names: Mapping[T, str]) -> T:
    """Like tabs, but only the chosen one is computed, and a frame in it is never drawn hidden."""
    return switch(say("Section"), "section", names, label_visibility="collapsed")


def optional_sections(names: Mapping[str, str]) -> str | None:
    """The same, with none open at first."""
    return sections(dict[str | None, str]([(None, ""), *names.items()]))


def menu(label: str, key: str, names: Mapping[T, str], **more: Any) -> T:
    return address.choice(st.selectbox, label, key, list(names), name=lambda item: worded(names[item]), **more)


def switch_or_menu(label: str, key: str, names: Mapping[T, str], **more: Any) -> T:
    return (switch if len(names) <= _MOST_BUTTONS else menu)(label, key, names, **more)


def fresh_key(name: str) -> str:
    """For a widget whose value is an event, such as a click or a file, which `taken` reads once."""
    return f"{name}:{st.session_state.get(f'turn:{name}', 0)}"


def taken(name: str) -> Any:
    """What that widget was just given. It is then a new and empty one, which can't overrule the address later."""
    if given := st.session_state.get(fresh_key(name)):
        st.session_state[f"turn:{name}"] = st.session_state.get(f"turn:{name}", 0) + 1
    return given


def launcher(label: str, key: str, names: Mapping[str, str], act: Callable[[str], None], **more: Any) -> None:
    """A select box that acts on the choice and then empties itself."""

    def picked() -> None:
        if choice := taken(key):
            act(choice)

    shown = {value: worded(name) for value, name in names.items()}
    st.selectbox(label, list(shown), None, format_func=shown.__getitem__, key=fresh_key(key), on_change=picked, **more)


def head_picker(layers: int, heads: int, default: Head) -> Head:
    """Once shown, they stay until the visitor changes them."""
    about_layers = say("A Transformer is a stack of layers, counted from 0 at the input.")
    about_heads = say(
        "Each layer has several heads, counted from 0. Each head decides on its own where every token looks."
    )
    layer = address.choice(st.selectbox, say("Layer"), "layer", range(layers), default[0], help=about_layers, width=90)
    head = address.choice(st.selectbox, say("Head"), "head", range(heads), default[1], help=about_heads, width=90)
    address.keep(layer=layer, head=head)
    return layer, head


def query_picker(labels: Sequence[str], default: int, width: int) -> int:
    names = {index: f"{label}  ({index})" for index, label in enumerate(labels) if label}
    return menu(say("The token that looks"), "query", names, default=default, width=width)


def question(text: str, answers: Mapping[T, str], key: str = "") -> T | None:
    """The answer that was just pressed. The first is the likeliest."""
    st.warning(literal(text))
    with row():
        for number, (answer, label) in enumerate(answers.items()):
            if st.button(literal(label), f"answer:{key}:{number}", type="secondary" if number else "primary"):
                return answer
    return None


def row(**more: Any) -> Any:
    """Controls side by side, which wrap on a narrow screen."""
    return st.container(horizontal=True, vertical_alignment="bottom", **more)


def grid(count: int) -> list[Any]:
    """At least `count` places, in rows of two or three."""
    return [place for _ in range(0, count, 3) for place in st.columns(min(3, max(2, count)), gap="medium")]


def folded(title: str, key: str) -> Any:
    """An expander whose `open` says whether its content is worth making."""
    return st.expander(literal(title), key=f"folded:{key}", on_change="rerun")


def remember(slot: str, key: object, compute: Callable[[], T], memory: int = 0) -> T:
    """One value a slot for this visitor alone, computed again only when `key` changes.

    Work with a model gives its `memory`, as estimated by `turns`, and waits for its turn.
    """
    notice = st.empty()  # always, since a frame that moves on the page is drawn again
    kept = st.session_state.get(f"remembered:{slot}")
    if kept is None or kept[0] != key:
        with turns.turn(memory, notice), st.spinner(say("Working…")):
            kept = st.session_state[f"remembered:{slot}"] = key, compute()
    value: T = kept[1]
    return value


def bring_into_view(place: str) -> None:
    st.session_state["scroll"] = place, time.time()


def scroll_target(place: str) -> None:
    """Where `bring_into_view` scrolls to, once for each call."""
    wanted, when = st.session_state.get("scroll", ("", 0))
    script = f"<script>kattnScroll('{place}', {when})</script>" if wanted == place else ""
    st.html(f'<span id="kattn-{place}" class="kattn-target"></span>{script}', unsafe_allow_javascript=True)
