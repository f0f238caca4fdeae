"""What every page sends the browser besides its content: a style sheet, a script, and that script's words."""

import json
from pathlib import Path

import streamlit as st

from kattn_core.base.arrays import Json
from kattn_core.base.messages import Message, language, worded
from kattn_core.dashboard import address
from kattn_core.figures.markup import STYLE

_LOGO = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 66 28" width="66" height="28"><text y="21" fill="#2E86C1" '
    'font-family="sans-serif" font-size="22" font-weight="700">kattn</text></svg>'
)
_STYLE, _SCRIPT = (Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
# Streamlit's own, whose names change with each of its releases.
_CHART_SCRIPTS = [path.name for path in Path(st.__file__).parent.glob("static/static/js/PlotlyChart.*.js")]
# Exactly as Streamlit writes them.
_THEIR_WORDS = (
    Message("System"),
    Message("Light"),
    Message("Dark"),
    Message("Print"),
    Message("Record screen"),
    Message("Cancel recording"),
    Message("Stop recording"),
    Message("Made with Streamlit v"),
    Message("Stop"),
    Message("Stopping..."),
    Message("Connecting"),
    Message("Connection error"),
    Message("Press Enter to apply"),
    Message("Press Enter to submit form"),
    Message("Press Ctrl+Enter to apply"),
    Message("Press ⌘+Enter to apply"),
    Message("Select all"),
    Message("No results"),
    Message("Fullscreen"),
    Message("Close fullscreen"),
    Message("Copy to clipboard"),
    Message("Connecting to Streamlit server"),
    Message("Connection timed out."),
    Message("Connection failed with status {what}"),
    Message("Streamlit server is not responding. Are you connected to the internet?"),
    Message("Is Streamlit still running? If you accidentally stopped Streamlit, just restart it in your terminal:"),
    # For screen readers.
    *(Message("Main menu"), Message("App pages"), Message("App Logo"), Message("Navigate to home page")),
    *(Message("Open"), Message("Close"), Message("Clear value"), Message("Clear all"), Message("Help for {what}")),
    *(Message("Pagination"), Message("Previous page"), Message("Next page"), Message("Page {what}"), Message("Theme")),
    *(Message("Running..."), Message("Stop script"), Message("Add files"), Message("Remove {what}")),
    *(Message("{what} — start"), Message("{what} — end"), Message("file upload")),
)


def set_up() -> None:
    st.logo(_LOGO)
    st.html(f"{STYLE}<style>{_STYLE}</style>")
    words = {phrase: worded(phrase) for phrase in _THEIR_WORDS}
    settings: Json = {"language": language.get(), "words": words, "chartScripts": _CHART_SCRIPTS}
    settings |= {"noSteps": address.PREFERENCES, "choices": address.choices_made()}
    script = f"{_SCRIPT}kattnSetUp({json.dumps(settings)})"
    st.html(f'<span class="kattn-setup"></span><script>{script}</script>', unsafe_allow_javascript=True)
