"""Answering a job that stopped to ask about rows without labels."""

import streamlit as st

from kattn_core.dashboard import address, widgets
from kattn_core.evaluation.empty_rows import ANSWERS, is_question
from kattn_core.jobs.queue import Job


def ask(job: Job | None) -> bool:
    """Whether the job waits for an answer. If so, shows its question with a button for each answer."""
    if job is None or job.state != "failed" or not is_question(job.error):
        return False
    st.warning(widgets.literal(job.error or ""))
    with widgets.row():
        for answer, label in ANSWERS.items():
            if st.button(widgets.literal(label), type="primary" if answer == "skip" else "secondary"):
                address.put(empty_rows=answer)
                st.rerun()
    return True
