"""The Streamlit entry: `streamlit run app.py`."""

import streamlit as st

from kattn_core.dashboard.navigation import navigate
from kattn_core.dashboard.server import app_options

app = st.App(navigate, **app_options())
