"""The login. It stands before every address of the server: pages, the web socket, uploads and downloads."""

import asyncio
from collections import Counter, defaultdict
from html import escape
from urllib.parse import parse_qs, quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kattn_core.base.messages import language, say
from kattn_core.dashboard import logins
from kattn_core.dashboard.access import PERSON_HEADER
from kattn_core.dashboard.logins import Login
from kattn_core.store.holdings import OWNER

_YEAR = 365 * 24 * 3600
_LONGEST_PAUSE = 8.0
_MAX_FORM_BYTES = 4096
_REFUSAL = {"type": "websocket.close", "code": 1008}
_TRY_A_COOKIE = """document.cookie = "kattn-trial=1; SameSite=Lax; max-age=1";
document.getElementById("no-cookies").hidden = document.cookie.includes("kattn-trial=");"""


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._failures: Counter[str] = Counter()
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == f"{logins.base_path()}/_stcore/health":
            return await self._app(scope, receive, send)
        connection = HTTPConnection(scope)
        login = Login.held_in(connection.cookies)
        changes_login = scope["type"] == "http" and {"token", "logout"} & connection.query_params.keys()
        if login and not changes_login:
            return await self._let_in(login, scope, receive, send)
        if scope["type"] == "websocket":
            return await send(_REFUSAL)
        response = await self._log_in_or_out(Request(scope, receive), login)
        return await response(scope, receive, send)

    async def _let_in(self, login: Login, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_until_logout() -> Message:
            message = await receive()
            if message["type"] == "websocket.receive" and login.has_ended():
                await send(_REFUSAL)
                return {**_REFUSAL, "type": "websocket.disconnect"}
            return message

        async def send_unkept(message: Message) -> None:
            """Back would draw a kept page with no request, and so with no login form."""
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("content-type", "").startswith("text/html"):
                    headers["cache-control"] = "no-store"
            await send(message)

        name = PERSON_HEADER.encode()
        headers = [*(pair for pair in scope["headers"] if pair[0] != name), (name, login.person.encode())]
        await self._app({**scope, "headers": headers}, receive_until_logout, send_unkept)

    async def _log_in_or_out(self, request: Request, earlier: Login | None) -> Response:
        # A bare query keeps the browser at its own address, whatever a proxy has done to the path.
        query = [(key, value) for key, value in request.query_params.multi_items() if key not in ("token", "logout")]
        response = RedirectResponse(f"?{urlencode(query)}", status_code=303)
        path = quote(logins.base_path()) or "/"  # the host's other apps must not get the cookies
        if "logout" in request.query_params:
            if earlier:
                earlier.end()
            response.delete_cookie(logins.login_cookie(), path=path)
            return response
        given = await _posted_password(request) if request.method == "POST" else request.query_params.get("token")
        role = None if given is None else await self._role_of(request.client.host if request.client else "", given)
        if role is None:
            return _form(request, failed=given is not None)
        if earlier and earlier.role != role:
            earlier.end()
        login = earlier if earlier and earlier.role == role else Login.new(role, request.cookies)
        secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        for name, value in login.cookies().items():
            if path != "/":
                response.delete_cookie(name)  # one for the whole host would be read in its place
            response.set_cookie(name, value, max_age=_YEAR, path=path, httponly=True, samesite="lax", secure=secure)
        return response

    async def _role_of(self, client: str, given: str) -> str | None:
        """One client's tries take turns, so that guessing in parallel is no faster."""
        async with self._turns[client]:
            role = logins.role_of(given)
            if role is None:
                self._failures[client] += 1
                await asyncio.sleep(min(_LONGEST_PAUSE, 0.5 * self._failures[client]))
            elif role == OWNER:  # a visitor's own password must not buy quick guesses at the owner's
                self._failures.pop(client, None)
            return role


async def _posted_password(request: Request) -> str | None:
    body = b""
    async for part in request.stream():
        body += part
        if len(body) > _MAX_FORM_BYTES:
            return None
    return next(iter(parse_qs(body.decode(errors="replace")).get("password", [])), None)


def _form(request: Request, failed: bool) -> Response:
    code = "ko" if request.headers.get("accept-language", "").startswith("ko") else "en"
    language.set(code)  # for this request's task alone
    ask = say(
        "Open the link that the server printed at its start, or enter the token at its end. If the owner set a "
        "password, enter that."
    )
    label, refusal = say("Token or password"), say("That is not the token or the password. Ask the server's owner.")
    alert = f'<p role="alert" style="color:#D55E00">{escape(refusal)}</p>' if failed else ""
    no_cookies = say("The browser won't keep a login here, inside another site's page or with cookies blocked.")
    page = f"""<!doctype html><html lang="{code}"><meta charset="utf-8"><title>kattn</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<body style="font:16px sans-serif;max-width:26em;margin:15vh auto;padding:0 1em"><h1>kattn</h1><p>{escape(ask)}</p>
<form method="post" style="display:flex;gap:.5em">
<input name="password" type="password" aria-label="{escape(label)}" placeholder="{escape(label)}" autofocus required
 style="flex:1;padding:.5em;font:inherit">
<button style="padding:.5em 1em;font:inherit">{escape(say("Log in"))}</button></form>
{alert}<p id="no-cookies" hidden>{escape(no_cookies)}
<a href="" target="_blank">{escape(say("Open kattn in a tab of its own"))}</a></p>
<script>{_TRY_A_COOKIE}</script></body></html>"""
    return HTMLResponse(page, status_code=401, headers={"Cache-Control": "no-store"})
