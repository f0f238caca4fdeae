"""Tokens, and the cookies of those who have logged in. All are signed with the secret in KATTN_HOME."""

import hashlib
import hmac
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from streamlit import config

from kattn_core.store.holdings import OWNER
from kattn_core.store.storage import atomically, home

VISITOR = "visitor"
_PASSWORD_VARIABLES = {OWNER: "KATTN_OWNER_PASSWORD", VISITOR: "KATTN_PASSWORD"}


@dataclass(frozen=True)
class Login:
    """`browser` outlives a login, so that a visitor who logs in again finds their work."""

    role: str
    id: str
    browser: str

    @staticmethod
    def new(role: str, cookies: Mapping[str, str]) -> "Login":
        return Login(role, secrets.token_hex(16), cookies.get(browser_cookie()) or secrets.token_hex(16))

    @staticmethod
    def held_in(cookies: Mapping[str, str]) -> "Login | None":
        role, _, rest = cookies.get(login_cookie(), "").partition(".")
        login = Login(role, rest.partition(".")[0], cookies.get(browser_cookie(), ""))
        is_ours = role in _PASSWORD_VARIABLES and same(cookies[login_cookie()], login.cookies()[login_cookie()])
        return login if is_ours and not login.has_ended() else None

    @property
    def person(self) -> str:
        return OWNER if self.role == OWNER else hashlib.sha256(self.browser.encode()).hexdigest()[:32]

    def cookies(self) -> dict[str, str]:
        """The password and the base path are signed too, so a change of either logs everyone out."""
        signature = signed(f"login {self.role} {self.id} {self.browser} {password(self.role)}{base_path()}")
        return {login_cookie(): f"{self.role}.{self.id}.{signature}", browser_cookie(): self.browser}

    def end(self) -> None:
        """Only logouts are stored, so that the owner can log in on a full disk, to make room."""
        (home("logouts") / self.id).touch()

    def has_ended(self) -> bool:
        return (home() / "logouts" / self.id).exists()


def password(role: str) -> str:
    """The one that the owner set, or else a token that stays the same across restarts."""
    return os.environ.get(_PASSWORD_VARIABLES[role]) or signed("owner's token" if role == OWNER else "token")[:32]


def password_variable(role: str) -> str | None:
    """The setting that takes the place of this role's token, if one does."""
    return variable if os.environ.get(variable := _PASSWORD_VARIABLES[role]) else None


def role_of(given: str) -> str | None:
    return next((role for role in _PASSWORD_VARIABLES if same(given, password(role))), None)


def base_path() -> str:
    """As in "/kattn", or empty."""
    return f"/{config.get_option('server.baseUrlPath').strip('/')}".rstrip("/")


def login_cookie() -> str:
    """A browser sends a host's cookies to all its ports, so each KATTN_HOME has names of its own."""
    return f"kattn-{signed('name')[:8]}"


def browser_cookie() -> str:
    return f"{login_cookie()}-browser"


def same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode(errors="replace"))


def signed(purpose: str) -> str:
    return hmac.new(_secret(home() / "secret"), purpose.encode(errors="replace"), "sha256").hexdigest()


@cache
def _secret(path: Path) -> bytes:
    if not path.exists() or len(path.read_bytes().strip()) < 16:  # an empty one would give everyone the same token
        with atomically(path) as temporary:
            temporary.touch(mode=0o600)
            temporary.write_text(secrets.token_hex(32), encoding="utf-8")
    return path.read_bytes()
