"""Who is asking, and what they may do."""

import os

import streamlit as st

from kattn_core.base.messages import Message
from kattn_core.store.holdings import OWNER

# The gate sets this header, and drops any that a client sends. Streamlit copies it to `st.user` as the socket opens.
PERSON_HEADER, PERSON_KEY = "x-kattn-person", "person"
WAY_IN = Message(
    "If you are the owner, log out under Settings, and log in with the owner's link that the server printed at its "
    "start, or with KATTN_OWNER_PASSWORD. KATTN_ALLOW lets visitors do it too."
)


def person() -> str:
    """The owner, or a visitor's browser, even after their connection has dropped. Empty if the gate was bypassed."""
    return str(st.user.get(PERSON_KEY) or "")


def is_owner() -> bool:
    return person() == OWNER


def may(action: str) -> bool:
    """`action` is "train", "hub", "paths" or "delete". The owner can allow visitors the first two, in KATTN_ALLOW."""
    allowed = {word.strip() for word in os.environ.get("KATTN_ALLOW", "").split(",")} & {"train", "hub"}
    return is_owner() or (bool(person()) and action in allowed)
