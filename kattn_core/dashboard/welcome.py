"""Letting the owner in at the start: the links that the server prints, and a browser that is already logged in."""

import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape

from streamlit import config
from streamlit.web.server.server_util import get_url

from kattn_core.dashboard import logins
from kattn_core.store.holdings import OWNER
from kattn_core.store.storage import home

_INVITATIONS = {
    OWNER: "kattn is running. The owner, who sees everything and may add, train and delete, logs in at:",
    logins.VISITOR: "Visitors, who see only their own work and what the owner publishes, log in at:",
}


@contextmanager
def welcoming() -> Iterator[None]:
    """Other accounts can read a browser's arguments, so it gets a file in KATTN_HOME that leads on to the link."""
    for role, invitation in _INVITATIONS.items():
        variable = logins.password_variable(role)
        print(
            f"{invitation}\n  {_link(role)}{f' with the password in {variable}' if variable else ''}", file=sys.stderr
        )
    sys.stderr.flush()
    page = home() / f"open-{config.get_option('server.port')}.html"
    if not config.get_option("server.headless"):
        with suppress(OSError):  # on a full disk, the printed link has to do
            page.touch(mode=0o600)
            page.write_text(f'<meta http-equiv="refresh" content="0;url={escape(_link(OWNER))}">', encoding="utf-8")
            threading.Thread(target=webbrowser.open, args=(page.resolve().as_uri(),), daemon=True).start()
    try:
        yield
    finally:
        page.unlink(missing_ok=True)


def _link(role: str) -> str:
    # By number, since "localhost" may also mean ::1, where another account could be listening on the same port.
    host = config.get_option("server.address") or "0.0.0.0"
    host = {"0.0.0.0": "127.0.0.1", "localhost": "127.0.0.1", "::": "::1"}.get(host, host)
    address = get_url(f"[{host}]" if ":" in host else host)
    return f"{address}/" if logins.password_variable(role) else f"{address}/?token={logins.password(role)}"
