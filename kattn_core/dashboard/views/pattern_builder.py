"""Choosing further patterns, and building one with no code."""

import streamlit as st

from kattn_core.base.wording import say, worded
from kattn_core.dashboard import address, widgets
from kattn_core.patterns.catalogue import BUILT_IN, PAPER_PATTERNS, REVERSED, Patterns, named, title_of
from kattn_core.patterns.roles import ROLES


def further_patterns() -> str | None:
    """The names of those besides the paper's, as a request reads them."""
    chosen = [name for name in Patterns.of(address.get("patterns") or "") if name not in PAPER_PATTERNS]
    offered = [
        *(name for name in BUILT_IN if name not in PAPER_PATTERNS),
        "alignment" + REVERSED,
        "cohesion" + REVERSED,
    ]
    with st.popover(say("More patterns")):
        names = {name: worded(title_of(name)) for name in (*offered, *chosen)}
        chosen = address.several(say("Also scan"), "patterns", names, placeholder=say("None"), width=420)
        with st.form("build a pattern", border=False), widgets.row():
            roles = {role: worded(label) for role, label in ROLES.items()}
            who = st.selectbox(say("Who looks"), list(roles), 2, format_func=roles.__getitem__, width=160)
            what = st.selectbox(say("At what"), list(roles), 4, format_func=roles.__getitem__, width=160)
            is_added = st.form_submit_button(say("Add"), type="primary")
        widgets.note(say("Tokens are a name's own, or those just before and after it."))
        if is_added and named(f"{who}_to_{what}") is None:
            st.warning(say("That would be a token looking at itself. Choose two different ones."))
        elif is_added:
            address.put(patterns=",".join(dict.fromkeys([*chosen, f"{who}_to_{what}"])))
            st.rerun()
    return ",".join(chosen) or None
