"""How does BERT work, on a Korean sentence of mine?"""

import streamlit as st

from kattn_core.dashboard import models, shell, widgets
from kattn_core.dashboard.views import basics

SECTIONS = {"pair": basics.pair, "mask": basics.mask, "query": basics.queries_and_keys}

with shell.page("basics") as model:
    topic, chooser = st.columns([3, 2], vertical_alignment="bottom")
    with topic:
        section = widgets.sections(list(SECTIONS), "basics.section")
    with chooser:
        base = basics.base_model(model)
    SECTIONS[section](models.language_model(base))
