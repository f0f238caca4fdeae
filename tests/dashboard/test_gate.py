"""The login, without a server."""

import asyncio
from http.cookies import SimpleCookie

import pytest
from browsing import ROOT
from starlette.responses import PlainTextResponse
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.util import patch_config_options
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from kattn_core.dashboard import gate, logins

pytestmark = pytest.mark.usefixtures("home")


def answer(app, query="", client="10.0.0.7", **headers):
    """Its status, and the cookies that it sets."""
    sent = []

    async def send(message):
        sent.append(message)

    pairs = [(name.replace("_", "-").encode(), value.encode()) for name, value in headers.items()]
    scope = {"type": "http", "method": "GET", "path": "/", "query_string": query.encode(), "headers": pairs}
    asyncio.run(app(scope | {"client": (client, 1)}, None, send))
    cookies = [SimpleCookie(value.decode()) for name, value in sent[0]["headers"] if name == b"set-cookie"]
    return sent[0]["status"], [morsel for cookie in cookies for morsel in cookie.values()]


def header_of(cookies):
    return "; ".join(f"{cookie.key}={cookie.value}" for cookie in cookies if cookie.value)


def test_under_a_base_path_no_cookie_for_the_whole_host_is_set_or_honoured():
    app, token = gate.Gate(PlainTextResponse("in")), f"token={logins.password('visitor')}"
    _, at_root = answer(app, token)
    assert {cookie["path"] for cookie in at_root} == {"/"} and answer(app, cookie=header_of(at_root))[0] == 200
    with patch_config_options({"server.baseUrlPath": "user/ann/kattn"}):
        assert answer(app, cookie=header_of(at_root))[0] == 401
        _, cookies = answer(app, token, cookie=header_of(at_root))
        assert [(cookie["path"], bool(cookie.value)) for cookie in cookies] == [
            ("/", False),
            ("/user/ann/kattn", True),
        ] * 2
        assert cookies[-1].value == at_root[-1].value  # the browser's own, by which it finds its work
        assert answer(app, cookie=header_of(cookies))[0] == 200
        assert [cookie["path"] for cookie in answer(app, "logout=1")[1]] == ["/user/ann/kattn"]


def test_behind_a_trusted_proxy_one_clients_typos_delay_no_other(monkeypatch):
    pauses = []

    async def pause(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(gate.asyncio, "sleep", pause)
    app = ProxyHeadersMiddleware(gate.Gate(None), "172.18.0.1")
    for student in (1, 1, 1, 2):
        answer(app, "token=typo", client="172.18.0.1", x_forwarded_for=f"10.0.0.{student}")
    assert pauses == [0.5, 1.0, 1.5, 0.5]


def test_with_no_headers_a_visitor_stays_one_and_nobody_gets_nothing(monkeypatch):
    """An AppTest has no socket, and so no headers, as when a connection has dropped."""
    monkeypatch.setenv("KATTN_ALLOW", "train")
    script = "import streamlit as st\nfrom kattn_core.dashboard.access import may, person\n"
    script += "st.session_state.said = person(), may('train'), may('paths')"
    for user, said in (({"person": "ann"}, ("ann", True, False)), ({"person": None}, ("", False, False))):
        app = AppTest.from_string(script, default_timeout=60)
        app.user = user
        assert app.run().session_state.said == said
    app = AppTest.from_file(str(ROOT / "pages/models.py"), default_timeout=120)
    app.user = {}
    assert "without its login" in app.run().error[0].value and not app.title
