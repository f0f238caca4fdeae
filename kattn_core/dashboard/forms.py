"""A request's settings as widgets. Only those with a label are ever read from an address."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from kattn_core.base.messages import say
from kattn_core.base.request import Request
from kattn_core.dashboard import address, widgets


def settings(
    kind: type[Request], *names: str, defaults: Mapping[str, str] | None = None, **more: Any
) -> dict[str, str | None]:
    """A widget for each of `names`. Gives their texts, for `from_text`, which says what is wrong with one."""
    return {name: _setting(kind, name, (defaults or {}).get(name), **more) for name in names}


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


def _setting(kind: type[Request], name: str, usual: str | None, **more: Any) -> str | None:
    option, default = kind.options()[name], kind.default(name)
    label, key, about = widgets.literal(option.label or name), option.address or name, widgets.literal(option.help)
    if isinstance(default, bool):
        return "yes" if address.switch(label, key, default, help=about) else "no"
    usual = usual or ("" if default is None else option.write(default))
    if option.choices:
        unset = {"auto": option.unset} if option.unset else {}
        chosen = widgets.menu(label, key, unset | dict(option.choices), default=usual, help=about, **more)
        return None if chosen in unset else chosen
    return address.text(label, key, usual, help=about, placeholder=option.example, **more).strip() or None
