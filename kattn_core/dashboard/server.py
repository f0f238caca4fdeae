"""Setting up Streamlit's server, the same way for `kattn app` and for `streamlit run app.py`."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import streamlit as st
from starlette.middleware import Middleware
from streamlit import config
from threadpoolctl import ThreadpoolController

from kattn_core.base.processes import share_the_cores
from kattn_core.dashboard.access import PERSON_HEADER, PERSON_KEY
from kattn_core.dashboard.frontend import FONT_ROUTE
from kattn_core.dashboard.gate import Gate
from kattn_core.dashboard.memory import keep_memory_down
from kattn_core.dashboard.models import warm_up
from kattn_core.dashboard.navigation import navigate
from kattn_core.dashboard.welcome import welcoming
from kattn_core.jobs.launch import keep_workers_running
from kattn_core.store.storage import bundled


def run(host: str, port: int | None, base_path: str, open_browser: bool) -> None:
    sys.argv = [str(bundled("app.py"))]  # Streamlit reads the .streamlit/config.toml beside the program
    options: dict[str, Any] = {"server.address": host, "server.baseUrlPath": base_path.strip("/")}
    options |= ({"server.port": port} if port else {}) | ({} if open_browser else {"server.headless": True})
    st.App(navigate, **app_options()).run(config=options)


def app_options() -> dict[str, Any]:
    return {"middleware": [Middleware(Gate)], "routes": [FONT_ROUTE], "lifespan": _lifespan}


@asynccontextmanager
async def _lifespan(app: Any) -> AsyncIterator[None]:
    # Not in config.toml, which a server that was started without the gate would read too.
    config.set_option("server.trustedUserHeaders", {PERSON_HEADER: PERSON_KEY})
    share_the_cores()
    warm_up()
    keep_workers_running()
    keep_memory_down()
    # numpy's own BLAS: its idle threads spin, which costs a page more than they save on matrices this small.
    ThreadpoolController().select(prefix="libscipy_openblas").limit(limits=1)
    with welcoming():
        yield
