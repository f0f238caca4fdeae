"""Which model to download."""

from dataclasses import dataclass

from kattn_core.base.request import Request, option


@dataclass(frozen=True, kw_only=True)
class DownloadRequest(Request):
    name: str = option("", "a hub name")
