"""What did the model find here, and where did it look?"""

import streamlit as st

from kattn_core.base.messages import Message
from kattn_core.dashboard import sentences, shell, widgets
from kattn_core.dashboard.views import attention, sentence

SECTIONS = {
    "scores": (Message("Baselines and kept mass"), sentence.baselines),
    "heads": (Message("Every head"), sentence.every_head),
    "correct": (Message("Correct the spans"), sentence.show_corrections),
    "link": (Message("Link any two stretches"), sentence.show_stretches),
}

with shell.page("sentence") as model:
    reading, picture = (st.container(), st.container()) if attention.is_wide() else st.columns([7, 4], gap="medium")
    with reading:
        shown = sentence.analysed(model, sentences.typed(corrects=True))
        sentence.tags(shown)
        head = sentence.focus(shown)
        sentence.scores(shown, head)
        section = widgets.optional_sections({key: name for key, (name, _) in SECTIONS.items()})
    with picture, st.container(key="picture"), shell.errors_shown():  # page.css moves it on a phone
        attention.show(shown, head)
    if section:
        with (
            st.container() if section in ("heads", "link") and not attention.is_wide() else reading,
            shell.errors_shown(),
        ):
            SECTIONS[section][1](shown, head)
    with st.container(key="after-picture"):
        sentence.notes(shown)
