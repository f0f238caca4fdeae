"""Widgets whose state is the page's address, so that a link shares what is on screen."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import streamlit as st

from kattn_core.wording import language

T = TypeVar("T")
Number = TypeVar("Number", int, float)


def get(key: str) -> str | None:
    return st.query_params.get(key)


def put(**values: object) -> None:
    """None removes a key."""
    for key, value in values.items():
        if value is None:
            st.query_params.pop(key, None)
        elif get(key) != str(value):
            st.query_params[key] = str(value)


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
    more |= {"required": True} if widget == st.segmented_control else {}
    names = {text: name(option) for text, option in by_text.items()}
    widget(label, list(by_text), format_func=names.__getitem__, **_bound(key, value, clears, names=names), **more)
    return by_text[str(value)]


def several(label: str, key: str, options: Sequence[str], default: Sequence[str] = (), **more: Any) -> list[str]:
    value = [item for item in (default if get(key) is None else str(get(key)).split(",")) if item in options]
    st.multiselect(label, options, **_bound(key, value, write=",".join), **more)
    return value


def text(label: str, key: str, default: str = "", clears: Sequence[str] = (), **more: Any) -> str:
    """Sent on Enter, not on each key, which would break Korean input in the middle of a syllable."""
    value = default if (given := get(key)) is None else given
    st.text_input(label, **_bound(key, value, clears), **more)
    return value


def number(
    label: str, key: str, default: Number, low: Number, high: Number, clears: Sequence[str] = (), **more: Any
) -> Number:
    try:
        value = min(high, max(low, type(default)(get(key) or default)))
    except ValueError:
        value = default
    st.number_input(label, low, high, **_bound(key, value, clears), **more)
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
    st.slider(label, low, high, **_bound(key, (first, last), write="{0[0]}-{0[1]}".format), **more)
    return first, last


def _bound(
    key: str, value: Any, clears: Sequence[str] = (), write: Callable[[Any], str] = str, names: object = None
) -> dict[str, Any]:
    # The browser remembers a choice by its label, so new labels need a new widget.
    slot = f"address:{key}:{language.get()}:{hash(str(names))}"
    if st.session_state.get(slot) != value:
        st.session_state[slot] = value

    def changed() -> None:
        put(**dict.fromkeys(clears), **{key: write(st.session_state[slot])})

    return {"key": slot, "on_change": changed}
