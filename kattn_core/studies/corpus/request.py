"""How much of a corpus to give back."""

from dataclasses import dataclass

from kattn_core.base.request import Request, option


@dataclass(frozen=True, kw_only=True)
class CorpusRequest(Request):
    show: int | None = option(None, "list only the first N sentences, but count all", parse=int, within=(0, 10**9))
