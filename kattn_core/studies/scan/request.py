"""What the merging of a scan's shards is asked for."""

from dataclasses import dataclass

from kattn_core.base.request import Request, option


@dataclass(frozen=True, kw_only=True)
class MergeRequest(Request):
    folders: tuple[str, ...] = option(
        (), "the folders of the shards", parse=lambda text: tuple(text.split("\n")), positional=True, repeats=True
    )
    out: str = option("", "the folder for the whole scan", required=True)
