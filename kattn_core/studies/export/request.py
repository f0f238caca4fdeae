"""Where an exported model goes, and what its card's figures are measured on."""

from dataclasses import dataclass

from kattn_core.base.request import Request, option


@dataclass(frozen=True, kw_only=True)
class ExportRequest(Request):
    out: str = option("", "a new or empty folder", required=True)
    data: str | None = option(
        None, "labelled sentences on which to measure each way of calling it, for its card (default: sample)"
    )
    limit: int | None = option(None, "measure on the first N of them", parse=int, within=(1, 10**9))
