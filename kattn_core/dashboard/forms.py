"""A request's settings as widgets. Only those with a label are ever read from an address."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from kattn_core.base.messages import say, worded
from kattn_core.base.request import Request
from kattn_core.dashboard import address, widgets


def settings(kind: type[Request], *names: str, **more: Any) -> dict[str, str | None]:
    """A widget for each of `names`. Gives their texts, for `from_text`, which says what is wrong with one."""
    return {name: setting(kind, name, **more) for name in names}


def study_settings(kind: type[Request], *names: str) -> dict[str, str | None]:
    """Behind one button; by default all that have a label."""
    with st.popover(say("Settings of the study")):
        return settings(kind, *names or labelled(kind), width=340)


def labelled(kind: type[Request]) -> list[str]:
    return [name for name, option in kind.options().items() if option.label]


def given(kind: type[Request], *names: str) -> dict[str, str | None]:
    """The same texts from the address alone, for what is computed before its widgets are drawn."""
    texts = {name: address.get(kind.options()[name].address or name) or None for name in names}
    choices = {name: kind.options()[name].choices for name in names}
    return {name: text if text in (choices[name] or [text]) else None for name, text in texts.items()}


def setting(kind: type[Request], name: str, usual: str | None = None, **more: Any) -> str | None:
    """One widget, which starts at `usual` or else at the request's default."""
    option, default = kind.options()[name], kind.default(name)
    label, key, about = widgets.literal(option.label or name), option.address or name, widgets.literal(option.help)
    if isinstance(default, bool):
        return "yes" if address.switch(label, key, default, help=about) else "no"
    usual = usual or ("" if default is None else option.write(default))
    if option.choices:
        choices: dict[str | None, str] = {None: option.unset} if option.unset else {}
        return widgets.menu(label, key, choices | dict(option.choices), default=usual, help=about, **more)
    return address.text(label, key, usual, help=about, placeholder=option.example, **more).strip() or None


def field(kind: type[Request], name: str, value: Any, choices: Mapping[str, str] | None = None, **more: Any) -> Any:
    """A setting in a form, for what is stored and not kept in the address. None if it is left empty."""
    option = kind.options()[name]
    label, more = worded(option.label or name), {"help": widgets.literal(option.help), **more}
    if isinstance(value, bool):
        return st.checkbox(label, value, **more)
    more.setdefault("placeholder", say("Automatic"))
    if names := choices or option.choices or {word: word for word in option.suggestions}:
        place = list(names).index(value) if value in names else None
        return st.selectbox(label, names, place, lambda key: worded(names.get(key) or key), **more)
    return st.text_input(label, value or "", **more).strip() or None
