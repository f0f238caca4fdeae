"""A downloaded model."""

from dataclasses import dataclass

from kattn_core.base.arrays import Json
from kattn_core.base.result import Origin, Result
from kattn_core.base.wording import Message


@dataclass(frozen=True)
class DownloadResult(Result):
    name: str
    revision: str
    notes: tuple[Message, ...] = ()

    def origin(self) -> Origin:
        return Origin(self.name)

    def rows(self) -> list[Json]:
        return [{"name": self.name, "revision": self.revision}]
