"""The Streamlit entry: `streamlit run app.py`."""

import streamlit as st

from kattn_core.dashboard.navigation import navigate
from kattn_core.dashboard.server import app_options

app = st.App(navigate, **app_options())

if __name__ == "__main__":  # run as a plain script, as Streamlit's AppTest does
    navigate()
