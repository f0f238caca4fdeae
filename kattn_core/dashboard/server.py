"""Setting up Streamlit's server, the same way for `kattn app` and for `streamlit run app.py`."""

import gc
import sys
import threading
import time
import webbrowser
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from html import escape
from typing import Any

import streamlit as st
from starlette.middleware import Middleware
from streamlit import config
from streamlit.web.server.server_util import get_url
from threadpoolctl import ThreadpoolController

from kattn_core.base.processes import give_back_memory, share_the_cores
from kattn_core.dashboard import logins
from kattn_core.dashboard.access import PERSON_HEADER, PERSON_KEY
from kattn_core.dashboard.gate import Gate
from kattn_core.dashboard.models import warm_up
from kattn_core.dashboard.navigation import navigate
from kattn_core.jobs.worker import keep_workers_running
from kattn_core.store.holdings import OWNER
from kattn_core.store.storage import bundled, home

_PAUSE_SECONDS = 120
_INVITATIONS = {
    OWNER: "kattn is running. The owner, who sees everything and may add, train and delete, logs in at:",
    logins.VISITOR: "Visitors, who see only their own work and what the owner publishes, log in at:",
}


def _keep_memory_down() -> None:
    """Streamlit would collect after every run, which with torch loaded holds up every visitor."""
    while True:
        time.sleep(_PAUSE_SECONDS)
        gc.collect()
        give_back_memory()


@contextmanager
def _welcoming() -> Iterator[None]:
    """Other accounts can read a browser's arguments, so it gets a file in KATTN_HOME that leads on to the link."""
    for role, invitation in _INVITATIONS.items():
        variable = logins.password_variable(role)
        password = f" with the password in {variable}" if variable else ""
        print(f"{invitation}\n  {_link(role)}{password}", file=sys.stderr, flush=True)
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


def run(host: str, port: int | None, base_path: str, open_browser: bool) -> None:
    sys.argv = [str(bundled("app.py"))]  # Streamlit reads the .streamlit/config.toml beside the program
    options: dict[str, Any] = {"server.address": host, "server.baseUrlPath": base_path.strip("/")}
    options |= ({"server.port": port} if port else {}) | ({} if open_browser else {"server.headless": True})
    st.App(navigate, **app_options()).run(config=options)


def app_options() -> dict[str, Any]:
    return {"middleware": [Middleware(Gate)], "lifespan": _lifespan}


@asynccontextmanager
async def _lifespan(app: Any) -> AsyncIterator[None]:
    # Not in config.toml, which a server that was started without the gate would read too.
    config.set_option("server.trustedUserHeaders", {PERSON_HEADER: PERSON_KEY})
    share_the_cores()
    # numpy's own BLAS: its idle threads spin, which costs a page more than they save on matrices this small.
    # Before any thread starts: an older threadpoolctl deadlocks with one that is loading torch.
    ThreadpoolController().select(prefix="libscipy_openblas").limit(limits=1)
    threading.Thread(target=warm_up, name="kattn-warm-up", daemon=True).start()
    keep_workers_running()
    threading.Thread(target=_keep_memory_down, name="kattn-memory", daemon=True).start()
    with _welcoming():
        yield
