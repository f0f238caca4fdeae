"""Results as Plotly figures and HTML. Users' text is escaped here, and nothing here knows Streamlit."""
