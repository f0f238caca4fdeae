"""Who may open a stored thing: those who hold it, anyone who was sent a link to it, and everyone if it is published.

An address holds a signed key for each private thing on screen. So it opens that result, and no other one.
"""

from collections.abc import Iterable

import streamlit as st

from kattn_core.base.messages import InputError
from kattn_core.dashboard import access, address, logins
from kattn_core.jobs.queue import Order
from kattn_core.jobs.uploads import SAMPLE, UPLOAD
from kattn_core.loading import registry
from kattn_core.store import holdings

_KEY_DIGITS = 16


def begin_run() -> None:
    """A link's keys last for the visit, so that its result opens again after a look at another."""
    _keys_received().update((address.get("key") or "").split("."))
    st.session_state["keys on screen"] = []


def keys_on_screen() -> str | None:
    return ".".join(dict.fromkeys(st.session_state["keys on screen"])) or None


def openable(things: Iterable[str]) -> list[str]:
    things = list(things)
    held = set(holdings.seen_by(access.person(), things))
    return [thing for thing in things if thing in held or _key(thing) in _keys_received()]


def require(thing: str) -> None:
    """Call it before showing `thing`. One that is someone else's can't be told from one that isn't there."""
    if not openable([thing]):
        raise not_here()
    _show(thing)


def may_order(order: Order) -> bool:
    """Whether this person may open all that the job reads."""
    from_hub = [corpus for corpus in order.corpora if corpus != SAMPLE and not corpus.startswith(UPLOAD)]
    return len(openable(order.things)) == len(order.things) and (access.may("hub") or not from_hub)


def added_models() -> list[str]:
    """The owner's models are for everyone. One that a visitor trained is theirs."""
    return list(filter(_is_open_model, registry.names()))


def _is_open_model(name: str) -> bool:
    return access.is_owner() or not registry.is_private(name) or bool(openable([f"model:{name}"]))


def listed_models() -> list[str]:
    """The only models that an address can name."""
    names = added_models()
    relatives = [relative for name in names for relative in registry.relatives(name) if _is_open_model(relative)]
    return list(dict.fromkeys([*names, *relatives]))


def not_here() -> InputError:
    return InputError(
        "This is not among your files and results: it was deleted, or is someone else's. A link opens only the result "
        "that it was copied from. Ask for another link, or upload the file yourself."
    )


def _show(thing: str) -> None:
    """One who sees a thing only because it is published gets no key, which would still open it after Unpublish."""
    if access.is_owner() or access.person() in holdings.holders(thing) or _key(thing) in _keys_received():
        st.session_state["keys on screen"].append(_key(thing))


def _key(thing: str) -> str:
    return logins.signed(f"link to {thing}")[:_KEY_DIGITS]


def _keys_received() -> set[str]:
    keys: set[str] = st.session_state.setdefault("keys received", set())
    return keys
