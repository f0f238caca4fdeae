"""What did the model find here, and where did it look?"""

import streamlit as st

from kattn_core.dashboard import sentences, shell, widgets
from kattn_core.dashboard.views import attention, scans, sentence, spans
from kattn_core.wording import say

with shell.page("sentence") as model:
    shown = sentence.analysed(model, sentences.typed())
    sentence.tags(shown)

    st.header(say("sentence.patterns"), anchor=False)
    entity, head = sentence.focus(shown)
    sentence.heatmaps(shown.scored, entity, head)

    picture, details = attention.places()
    with details, shell.errors_shown():
        section = widgets.sections(("scores", "correct", "link"), "sentence.section")
        if section == "scores":
            sentence.score_table(shown.scored, entity, head)
        elif section == "correct":
            spans.corrections(shown)
        else:
            spans.stretches(shown, head)
    with picture:
        attention.show(shown, entity, head)
    scans.prepare_sample(model)
