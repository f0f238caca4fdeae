"""Widgets whose state is the page's address, so that a link shares what is on screen.

Streamlit's own binding (`bind="query-params"`) writes a choice's label there, which changes with the language.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from typing import Any, TypeVar
from uuid import uuid4

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from kattn_core.base.arrays import Head
from kattn_core.base.messages import language

T = TypeVar("T")
PREFERENCES = ("lang", "tagging", "key")  # a change of these is no step for Back
_TRAIL_LENGTH = 50


@dataclass(frozen=True)
class _Binding:
    """A widget's key in the session, its value and labels, and how a new value goes into the address."""

    slot: str
    value: Any
    names: object
    write: Callable[[Any], str]
    clears: Sequence[str]


def get(key: str) -> str | None:
    return _trail()[-1].get(key)


def matching(*keys: str) -> dict[str, str]:
    """What the address holds under these keys, which may end in *."""
    return {key: text for key, text in _trail()[-1].items() if any(fnmatch(key, glob) for glob in keys)}


def put(*clears: str, **values: object) -> None:
    """None removes a key, as does a match in `clears`, which may end in *. All make one step in the history."""
    st.session_state["address:choices"] = choices_made() + 1
    _write(clears, values)


def choices_made() -> int:
    """Counts each `put`, as by a button or a form, after which an open popover closes. A widget's change is none."""
    return int(st.session_state.get("address:choices", 0))


def _write(clears: Sequence[str], values: Mapping[str, object]) -> None:
    trail = _trail()
    kept = {key: text for key, text in trail[-1].items() if not any(fnmatch(key, glob) for glob in clears)}
    wanted = {key: str(value) for key, value in {**kept, **values}.items() if value is not None}
    if wanted != trail[-1]:
        trail[:] = [*trail[-_TRAIL_LENGTH:], wanted]
        st.query_params.from_dict(wanted)


def keep(**values: object) -> None:
    """Pin defaults that could otherwise change unasked."""
    _write((), {key: value for key, value in values.items() if get(key) is None})


def pin(key: str, fitting: Sequence[str], sparing: Sequence[str]) -> None:
    """Record what the page's choices are for. If that is none of `fitting`, they all go, but for `sparing`."""
    if get(key) not in (None, *fitting):
        _write(["*"], {name: get(name) for name in (*sparing, *PREFERENCES)})
    keep(**{key: fitting[0]})


def carried(key: str, default: str | None = None) -> str | None:
    """A preference, which goes with the visitor to every page, and stays in the address through a reload."""
    value = st.session_state[f"carried:{key}"] = get(key) or st.session_state.get(f"carried:{key}")
    keep(**{key: value})
    return value or default


def follow(*keys: str, applies: Callable[[dict[str, str]], bool] = bool) -> None:
    """What the address holds under these keys goes on to a page that is opened from the menu, if it `applies` there.

    A link, or Back, says all that it means, and gets nothing.
    """
    offered = st.session_state["address:offered"]
    if keys in offered and applies(offered[keys]):
        _write((), offered[keys])
    if present := matching(*keys):
        offered.pop(keys, None)
        st.session_state["address:following"][keys] = present


def following(*keys: str) -> dict[str, str]:
    """What `follow` last found under these keys."""
    return dict(st.session_state["address:following"].get(keys, {}))


def begin_run() -> None:
    """Put what the visitor has changed in any widget into the address, before anything reads it.

    Callbacks would do, but a request that comes hard on the heels of another cuts them short for good.
    """
    _trail()
    bindings, state = _bindings(), st.session_state
    for key, binding in list(bindings.items()):
        if (entered := state.get(binding.slot, binding.value)) != binding.value:
            _write(binding.clears, {key: binding.write(entered)})
            bindings[key] = replace(binding, value=entered)


def end_run(**values: object) -> None:
    _write((), values)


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
    """One of `options`, of which None may be one. A change removes the keys in `clears` from the address.

    A choice that is no longer offered leaves the address, so that it can't come back later.
    """
    by_text = {"" if option is None else str(option): option for option in options}
    fallback = str(default) if default is not None and default in options else next(iter(by_text))
    if get(key) not in (None, *by_text):
        _write([key], {})
    value = fallback if (wanted := get(key)) is None else wanted
    names = {text: name(option) for text, option in by_text.items()}
    if widget in (st.segmented_control, st.pills):  # in a row of buttons, None is when none is pressed
        more |= {"default": value or None, "required": names.pop("", None) is None}
    else:
        more["index"] = list(names).index(value)
    slot = _bound(key, more.get("default", value), clears, lambda chosen: chosen or "", names)
    widget(label, list(names), format_func=names.__getitem__, key=slot, **more)
    return by_text[value]


def several(label: str, key: str, names: dict[str, str], **more: Any) -> list[str]:
    value = [item for item in (get(key) or "").split(",") if item in names]
    slot = _bound(key, value, write=",".join, names=names)
    st.multiselect(label, list(names), value, format_func=names.__getitem__, key=slot, **more)
    return value


def text(
    label: str, key: str, default: str = "", clears: Sequence[str] = (), box: Any = st.text_input, **more: Any
) -> str:
    """Sent on Enter or on leaving the box, not on each key, which would break Korean input in mid-syllable.

    Numbers are typed here too: a number box keeps a value that is out of range to itself, and gives the old one.
    """
    value = default if (given := get(key)) is None else given
    box(label, value, key=_bound(key, value, clears), **more)
    return value


def switch(label: str, key: str, default: bool = False, **more: Any) -> bool:
    value = default if get(key) is None else get(key) == "yes"
    st.checkbox(label, value, key=_bound(key, value, write=lambda is_on: "yes" if is_on else "no"), **more)
    return value


def page(key: str, count: int, page_size: int) -> slice:
    """Which of `count` items to show."""
    pages = math.ceil(count / page_size)
    number = max(1, min(pages, whole_number(key, 1)))
    if pages > 1:
        st.pagination(pages, default=number, key=_bound(key, number, names=pages))
    return slice((number - 1) * page_size, number * page_size)


def head(layers: int, heads: int) -> Head | None:
    """The one that the address names, if a model of this shape has it."""
    layer, head = whole_number("layer", -1), whole_number("head", -1)
    return (layer, head) if layer in range(layers) and head in range(heads) else None


def whole_number(key: str, default: int) -> int:
    given = (get(key) or "").strip().replace(",", "")  # as in 1,000
    return int(given) if given.isdecimal() and len(given) < 10 else default


def interval(label: str, key: str, low: int, high: int, **more: Any) -> tuple[int, int]:
    """An inclusive range, written as `4-7`."""
    if low >= high:
        return low, high
    try:
        first, last = sorted(min(high, max(low, int(end))) for end in str(get(key)).split("-"))
    except ValueError:
        first, last = low, high
    slot = _bound(key, (first, last), write="{0[0]}-{0[1]}".format, names=(label, low, high))
    st.slider(label, low, high, (first, last), key=slot, **more)
    return first, last


def _bound(
    key: str, value: Any, clears: Sequence[str] = (), write: Callable[[Any], str] = str, names: object = None
) -> str:
    """A widget's key. Give it `value` as its default.

    A value or labels that the browser doesn't have yet get a new widget. The old one would go on sending its own: the
    browser remembers a choice by its label, and a widget in a closed popover can't be set.
    """
    known, names = _bindings().get(key), (language.get(), names)
    slot = known.slot if known and (known.value, known.names) == (value, names) else f"address:{key}:{uuid4().hex}"
    _bindings()[key] = _Binding(slot, value, names, write, clears)
    return slot


def _bindings() -> dict[str, _Binding]:
    bindings: dict[str, _Binding] = st.session_state.setdefault("address:bindings", {})
    return bindings


def _trail() -> list[dict[str, str]]:
    """The addresses that this page has lately had, ending with the present one.

    Each request brings the browser's address, which lags behind ours while the server is busy. So one that we have
    left already is put right, unless the visitor went back to it.
    """
    run, given = get_script_run_ctx(), st.query_params.to_dict()
    assert run is not None
    script, kept = st.session_state.get("address:trail", (None, []))
    trail: list[dict[str, str]] = kept
    if script != run.page_script_hash or given not in trail or (run.is_history_navigation and given != trail[-1]):
        trail = [given]
        following = st.session_state.setdefault("address:following", {})
        st.session_state["address:offered"] = {} if given or run.is_history_navigation else dict(following)
        st.session_state["address:trail"] = run.page_script_hash, trail
    elif given != trail[-1]:
        st.query_params.from_dict(trail[-1])
    return trail
