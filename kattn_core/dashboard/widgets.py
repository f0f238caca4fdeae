"""Showing text, tables and figures. Users' text goes through these, and stays text."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import pandas as pd
import streamlit as st

from kattn_core.arrays import Head
from kattn_core.dashboard import address
from kattn_core.figures import markup
from kattn_core.figures.rows import raw_rows
from kattn_core.progress import Clock, Progress, Step, duration
from kattn_core.studies.tables import to_csv
from kattn_core.wording import language, say, translate

T = TypeVar("T")


def literal(text: str) -> str:
    """`text` for a widget that reads Markdown. A word joiner keeps Streamlit's own `:name:` marks from matching."""
    return re.sub(r":(?=\w)", ":\u2060", re.sub(r"([\\`*_{}\[\]()<>#+!|~$&-])", r"\\\1", text))


def line(*texts: str, kind: str = "line") -> None:
    if shown := [text for text in texts if text]:
        st.html(markup.paragraphs(shown, kind))


def note(*texts: str) -> None:
    line(*texts, kind="note")


def notes(messages: Iterable[str]) -> None:
    """The notes of a result, with any warning made loud."""
    messages = list(dict.fromkeys(messages))
    warnings(messages)
    note(*(translate(message) for message in messages if not message.startswith("Warning")))


def warnings(messages: Iterable[str]) -> None:
    for message in messages:
        if message.startswith("Warning"):
            st.warning(literal(translate(message)))


def error(message: str) -> None:
    st.error(literal(translate(message)))


def table(rows: Sequence[Mapping[str, object]], name: str, chosen: Collection[int] = ()) -> None:
    if rows:
        st.html(markup.table(rows, chosen))
        download(name, lambda: pd.DataFrame(raw_rows(rows)))


def download(name: str, frame: Callable[[], pd.DataFrame], label: str | None = None) -> None:
    """A CSV that is built only when it is asked for."""
    file(label or say("widget.csv"), f"{name}.csv", lambda: to_csv(frame()), "text/csv", type="tertiary")


def file(label: str, name: str, content: Callable[[], bytes | str], mime: str, **more: Any) -> None:
    code = language.get()

    def in_language() -> bytes | str:  # runs in another thread
        language.set(code)
        return content()

    more |= {"key": f"download:{name}", "on_click": "ignore", "icon": ":material/download:"}
    st.download_button(label, in_language, f"kattn-{name}", mime, **more)


def figure(drawn: Any, name: str, on_cell: Callable[[Head], None] | None = None) -> None:
    """A Plotly figure whose toolbar saves it. `on_cell` gets the layer and head of a clicked cell."""
    kind = st.session_state.get("figure_format", "svg")
    saving = {"format": kind, "filename": f"kattn-{name}", "scale": 1 if kind == "svg" else 3}
    config = {"displaylogo": False, "modeBarButtons": [["toImage"]], "toImageButtonOptions": saving}
    if on_cell is None:
        st.plotly_chart(drawn, config=config, key=f"figure:{name}")
        return
    # A new key after each click forgets the selection, so the same cell can be clicked again.
    clicks = st.session_state.get(f"clicks:{name}", 0)
    key = f"figure:{name}:{clicks}"

    def clicked() -> None:
        for point in st.session_state[key].selection.points[:1]:
            st.session_state[f"clicks:{name}"] = clicks + 1
            on_cell((int(point["y"]), int(point["x"])))

    st.plotly_chart(drawn, config=config, key=key, on_select=clicked, selection_mode="points")


def switch(label: str, key: str, options: Sequence[str], group: str, **more: Any) -> str:
    """A row of buttons for the catalogue's `group`."""
    return address.choice(st.segmented_control, label, key, options, name=lambda item: say(f"{group}.{item}"), **more)


def sections(options: Sequence[str], group: str, **more: Any) -> str:
    """Like tabs, but only the chosen one is computed, and a frame in it is never drawn hidden."""
    return switch(say("sentence.more"), "section", options, group, label_visibility="collapsed", **more)


def menu(label: str, key: str, options: Sequence[str], group: str, **more: Any) -> str:
    return address.choice(st.selectbox, label, key, options, name=lambda item: say(f"{group}.{item}"), **more)


def launcher(label: str, key: str, names: Mapping[str, str], act: Callable[[str], None], **more: Any) -> None:
    """A select box that acts on the choice and then empties itself."""

    def picked() -> None:
        if choice := st.session_state[key]:
            act(choice)
        st.session_state[key] = None

    st.selectbox(label, list(names), None, format_func=names.__getitem__, key=key, on_change=picked, **more)


def head_picker(layers: int, heads: int, default: Head, columns: Sequence[Any]) -> Head:
    with columns[0]:
        layer = address.choice(
            st.selectbox, say("figure.layer"), "layer", range(layers), default[0], help=say("help.layer")
        )
    with columns[1]:
        head = address.choice(st.selectbox, say("figure.head"), "head", range(heads), default[1], help=say("help.head"))
    return layer, head


def remember(slot: str, key: object, compute: Callable[[], T]) -> T:
    """One value a slot for this visitor alone, computed again only when `key` changes."""
    kept = st.session_state.get(f"remembered:{slot}")
    if kept is None or kept[0] != key:
        with st.spinner(say("widget.working")):
            kept = st.session_state[f"remembered:{slot}"] = key, compute()
    value: T = kept[1]
    return value


def progress_text(stage: str, done: int, total: int, seconds_left: float | None) -> str:
    text = f"{translate(stage)}: {done / max(1, total):.0%}"
    return literal(
        text if seconds_left is None else say("widget.time_left", text=text, left=translate(duration(seconds_left)))
    )


@contextmanager
def progress_bar() -> Iterator[Progress]:
    place, clock = st.empty(), Clock()

    def show(step: Step) -> None:
        text = progress_text(step.stage, step.done, step.total, clock.seconds_left(step))
        place.progress(min(1.0, step.done / max(1, step.total)), text)

    yield show
    place.empty()
