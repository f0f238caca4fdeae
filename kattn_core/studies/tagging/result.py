"""A tagged file."""

from dataclasses import dataclass

from kattn_core.base.arrays import Json
from kattn_core.base.result import Origin, Result
from kattn_core.base.wording import Message
from kattn_core.model.info import short_name
from kattn_core.text.sentence import ListedSentence


@dataclass(frozen=True)
class TaggingResult(Result):
    """`types` counts the entities by type, and `first` holds the file's first sentences."""

    path: str
    sentences: int
    entities: int
    types: dict[str, int]
    first: tuple[ListedSentence, ...]
    model: str
    data: str
    notes: tuple[Message, ...]

    def made_from(self) -> Origin:
        return Origin(short_name(self.model), self.data, self.sentences)

    def rows(self) -> list[Json]:
        return [{"type": kind, "entities": count} for kind, count in self.types.items()]
