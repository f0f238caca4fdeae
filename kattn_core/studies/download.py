"""Downloading a model without loading it, as a job that every visitor can follow. It has no command."""

from collections.abc import Iterator
from dataclasses import dataclass

from kattn_core.base.arrays import Json
from kattn_core.base.messages import Message, Progress, say
from kattn_core.base.request import Request, option
from kattn_core.base.result import Origin, Result
from kattn_core.figures.blocks import Block, Text
from kattn_core.loading.finding import find


@dataclass(frozen=True, kw_only=True)
class DownloadRequest(Request):
    name: str = option("", "a hub name")


@dataclass(frozen=True)
class DownloadResult(Result):
    name: str
    revision: str
    notes: tuple[Message, ...] = ()

    def made_from(self) -> Origin:
        return Origin(self.name)

    def rows(self) -> list[Json]:
        return [{"name": self.name, "revision": self.revision}]


def download(request: DownloadRequest, progress: Progress) -> DownloadResult:
    return DownloadResult(request.name, find(request.name, progress).revision())


def present(result: DownloadResult) -> Iterator[Block]:
    yield Text(say("{name} was downloaded, at revision {revision}.", name=result.name, revision=result.revision))
