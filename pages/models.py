"""Which model am I using, how good is it, how do I get another, and what is running or stored?"""

import streamlit as st

from kattn_core.base.messages import Message
from kattn_core.dashboard import navigation, shell, widgets
from kattn_core.dashboard.views import checkpoints, storage

SECTIONS = {
    "overview": (Message("Figures"), checkpoints.overview),
    "add": (Message("Add a model"), checkpoints.add),
    "jobs": (Message("Jobs"), storage.jobs),
    "stored": (Message("Stored"), storage.stored_items),
}

if st.query_params.get("section") in ("tag", "review", "test", "train"):  # links that people have kept
    navigation.go("tag", **st.query_params)

with shell.page("models") as model:
    section = widgets.sections({key: name for key, (name, _) in SECTIONS.items()})
    SECTIONS[section][1](model)
