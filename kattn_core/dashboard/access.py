"""Who has to log in, with what, and what a visitor may do."""

import hmac
import ipaddress
import os
import secrets
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st
from streamlit import config

from kattn_core.storage import atomically, home

ROLE_HEADER = "x-kattn-role"  # set by the gate, which drops any that a client sends
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip", "via")


def server_is_shared() -> bool:
    listens_outside = not _is_loopback(config.get_option("server.address") or "0.0.0.0")
    return bool(listens_outside or config.get_option("server.baseUrlPath") or os.environ.get("KATTN_PASSWORD"))


def is_direct(headers: Mapping[str, str], http_version: str) -> bool:
    """Whether a browser on this machine made the request itself. nginx adds no header unasked, but speaks HTTP/1.0."""
    addresses = [f"//{headers.get('host', '')}", *filter(None, [headers.get("origin")])]
    try:
        local = all(_is_loopback(urlsplit(address).hostname or "") for address in addresses)
    except ValueError:
        return False
    return local and http_version != "1.0" and not any(name in headers for name in _PROXY_HEADERS)


def password() -> str:
    """The owner's password, or else a token that stays the same across restarts."""
    return os.environ.get("KATTN_PASSWORD") or _signed("token")[:32]


def cookie() -> tuple[str, str]:
    """The name and value that mark a browser as logged in. A new password logs everyone out."""
    return f"kattn-{_signed('name')[:8]}", _signed(f"cookie {password()}")


def greeting() -> str:
    if os.environ.get("KATTN_PASSWORD"):
        return "kattn asks each browser once for the password in KATTN_PASSWORD."
    if server_is_shared():
        return f"kattn asks each browser once for this token: {password()}"
    return f"kattn needs no login on this machine. Through a proxy, it asks for this token: {password()}"


def role() -> str | None:
    """Direct use on loopback is the "owner", and a login makes a "visitor". None if the gate was bypassed."""
    headers = st.context.headers
    if ROLE_HEADER in headers:
        return headers[ROLE_HEADER]
    unserved = "host" not in headers  # under Streamlit's test harness
    return "owner" if unserved or (not server_is_shared() and is_direct(headers, "1.1")) else None


def may(action: str) -> bool:
    """`action` is "train", "hub" or "paths". The owner can allow visitors the first two, in KATTN_ALLOW."""
    allowed = {word.strip() for word in os.environ.get("KATTN_ALLOW", "").split(",")} - {"paths"}
    return role() == "owner" or action in allowed


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _signed(purpose: str) -> str:
    return hmac.new(_secret(home() / "secret"), purpose.encode(), "sha256").hexdigest()


@cache
def _secret(path: Path) -> bytes:
    if not path.exists():
        with atomically(path) as temporary:
            temporary.touch(mode=0o600)
            temporary.write_text(secrets.token_hex(32), encoding="utf-8")
    return path.read_bytes()
