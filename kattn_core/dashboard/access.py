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

from kattn_core.base.wording import Message
from kattn_core.store.storage import atomically, home

ROLES = ("owner", "visitor")
ROLE_HEADER = "x-kattn-role"  # set by the gate, which drops any that a client sends
OWNERS_LOGIN = Message(
    "If you are the owner, log out under Settings, and log in with the owner's token that the server printed at its "
    "start, or with KATTN_OWNER_PASSWORD."
)
WAY_IN = Message("{login} KATTN_ALLOW lets visitors do it too.", login=OWNERS_LOGIN)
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


def password(role: str = "visitor") -> str:
    """The one that the owner set, or else a token that stays the same across restarts."""
    if role == "owner":
        return os.environ.get("KATTN_OWNER_PASSWORD") or _signed("owner's token")[:32]
    return os.environ.get("KATTN_PASSWORD") or _signed("token")[:32]


def cookie(role: str = "visitor") -> tuple[str, str]:
    """The name and value that mark a browser as logged in. A new password logs out those who used the old one."""
    purpose = "owner's cookie" if role == "owner" else "cookie"
    return f"kattn-{_signed('name')[:8]}", _signed(f"{purpose} {password(role)}")


def greeting() -> str:
    owner = f"The owner, who may add, train and delete, logs in with: {password('owner')}"
    if os.environ.get("KATTN_OWNER_PASSWORD"):
        owner = "The owner, who may add, train and delete, logs in with the password in KATTN_OWNER_PASSWORD."
    if os.environ.get("KATTN_PASSWORD"):
        return f"kattn asks each browser once for the password in KATTN_PASSWORD.\n{owner}"
    if server_is_shared():
        return f"kattn asks each browser once for this token: {password()}\n{owner}"
    return f"kattn needs no login on this machine. Through a proxy, it asks for this token: {password()}\n{owner}"


def is_logged_in() -> bool:
    """As against being let in for using the server directly."""
    return cookie()[0] in st.context.cookies


def role() -> str | None:
    """The "owner" uses loopback directly or has the owner's password. None if the gate was bypassed."""
    headers = st.context.headers
    if ROLE_HEADER in headers:
        return headers[ROLE_HEADER]
    unserved = "host" not in headers  # under Streamlit's test harness
    return "owner" if unserved or (not server_is_shared() and is_direct(headers, "1.1")) else None


def may(action: str) -> bool:
    """`action` is "train", "hub", "paths" or "delete". The owner can allow visitors the first two, in KATTN_ALLOW."""
    allowed = {word.strip() for word in os.environ.get("KATTN_ALLOW", "").split(",")} & {"train", "hub"}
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
    if not path.exists() or len(path.read_bytes().strip()) < 16:  # an empty one would give everyone the same token
        with atomically(path) as temporary:
            temporary.touch(mode=0o600)
            temporary.write_text(secrets.token_hex(32), encoding="utf-8")
    return path.read_bytes()
