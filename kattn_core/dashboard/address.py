"""Widgets whose state is the page's address, so that a link shares what is on screen."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from kattn_core.wording import language

T = TypeVar("T")
Number = TypeVar("Number", int, float)
_TRAIL_LENGTH = 20


def get(key: str) -> str | None:
    return _trail()[-1].get(key)


def put(**values: object) -> None:
    """None removes a key. All changes make one step in the browser's history."""
    trail = _trail()
    wanted = {key: str(value) for key, value in (trail[-1] | values).items() if value is not None}
    if wanted != trail[-1]:
        trail[:] = [*trail[-_TRAIL_LENGTH:], wanted]
        st.query_params.from_dict(wanted)


def choice(
    widget: Callable[..., Any],
    label: str,
    key: str,
    options: Sequence[T],
    default: T | None = None,
    *,
    name: Callable[[T], str] = str,
    clears: Sequence[str] = (),
    **more: Any,
) -> T:
    """One of `options`, through a select box or the like. A change removes the keys in `clears` from the address."""
    by_text = {str(option): option for option in options}
    fallback = str(default) if default in options else str(options[0])
    value = wanted if (wanted := get(key)) in by_text else fallback
    is_row = widget == st.segmented_control
    more |= {"default": value, "required": True} if is_row else {"index": list(by_text).index(str(value))}
    names = {text: name(option) for text, option in by_text.items()}
    widget(label, list(by_text), format_func=names.__getitem__, **_bound(key, value, clears, names=names), **more)
    return by_text[str(value)]


def several(label: str, key: str, options: Sequence[str], default: Sequence[str] = (), **more: Any) -> list[str]:
    value = [item for item in (default if get(key) is None else str(get(key)).split(",")) if item in options]
    st.multiselect(label, options, value, **_bound(key, value, write=",".join), **more)
    return value


def text(label: str, key: str, default: str = "", clears: Sequence[str] = (), **more: Any) -> str:
    """Sent on Enter, not on each key, which would break Korean input in the middle of a syllable."""
    value = default if (given := get(key)) is None else given
    st.text_input(label, value, **_bound(key, value, clears), **more)
    return value


def number(
    label: str, key: str, default: Number, low: Number, high: Number, clears: Sequence[str] = (), **more: Any
) -> Number:
    try:
        value = min(high, max(low, type(default)(get(key) or default)))
    except ValueError:
        value = default
    st.number_input(label, low, high, value, **_bound(key, value, clears), **more)
    return value


def interval(
    label: str, key: str, low: int, high: int, default: tuple[int, int] | None = None, **more: Any
) -> tuple[int, int]:
    """An inclusive range, written as `4-7`."""
    if low >= high:
        return low, high
    try:
        first, last = sorted(min(high, max(low, int(end))) for end in str(get(key)).split("-"))
    except ValueError:
        first, last = default or (low, high)
    st.slider(label, low, high, (first, last), **_bound(key, (first, last), write="{0[0]}-{0[1]}".format), **more)
    return first, last


def _bound(
    key: str, value: Any, clears: Sequence[str] = (), write: Callable[[Any], str] = str, names: object = None
) -> dict[str, Any]:
    """A widget's key and callback. Give it `value` as its default too, for when the browser draws it afresh."""
    # The browser remembers a choice by its label, so new labels need a new widget.
    slot = f"address:{key}:{language.get()}:{hash(str(names))}"
    state, known = st.session_state, st.session_state.setdefault("address:known", {})

    def changed() -> None:
        entered = state[slot]
        put(**dict.fromkeys(clears), **{key: write(entered)})
        known[key] = slot, entered

    # A request that comes hard on the heels of another cuts its callbacks short, and Streamlit never repeats them.
    if slot in state and known.get(key, [None])[0] == slot and known[key][1] != state[slot]:
        changed()
        st.rerun()
    if state.get(slot, value) != value:
        state[slot] = value
    known[key] = slot, value
    return {"key": slot, "on_change": changed}


def _trail() -> list[dict[str, str]]:
    """The addresses that this page has lately had, ending with the present one.

    Each request brings the browser's address, which lags behind ours while the server is busy. So one that we have
    left already is put right, unless the visitor went back to it.
    """
    run, given = get_script_run_ctx(), st.query_params.to_dict()
    assert run is not None
    page, kept = st.session_state.get("address:trail", (None, []))
    trail: list[dict[str, str]] = kept
    if page != run.page_script_hash or given not in trail or (run.is_history_navigation and given != trail[-1]):
        trail = [given]
        st.session_state["address:trail"] = run.page_script_hash, trail
    elif given != trail[-1]:
        st.query_params.from_dict(trail[-1])
    return trail
