"""A downloaded model."""

from dataclasses import dataclass

from kattn_core.arrays import Json
from kattn_core.figures.blocks import Origin
from kattn_core.studies.base import Result
from kattn_core.wording import Message


@dataclass(frozen=True)
class DownloadResult(Result):
    name: str
    revision: str
    notes: tuple[Message, ...] = ()

    def origin(self) -> Origin:
        return Origin(self.name)

    def rows(self) -> list[Json]:
        return [{"name": self.name, "revision": self.revision}]
