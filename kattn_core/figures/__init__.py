"""Figures, tables and HTML from plain arrays and rows. Users' text is escaped here, and nothing knows Streamlit."""
