"""What was read from a corpus."""

from dataclasses import dataclass

from kattn_core.base.arrays import Json
from kattn_core.base.result import Origin, Result
from kattn_core.base.wording import Message
from kattn_core.text.sentence import ListedSentence


@dataclass(frozen=True)
class CorpusResult(Result):
    """`count`, `characters` and `entities` cover the whole corpus, even where `sentences` holds only its first."""

    sentences: tuple[ListedSentence, ...]
    name: str
    format: str
    encoding: str
    labelled: bool
    trees: bool
    types: tuple[str, ...]
    count: int
    characters: int
    entities: int
    notes: tuple[Message, ...]

    def made_from(self) -> Origin:
        return Origin("")

    def rows(self) -> list[Json]:
        return [{"id": sentence.id, "text": sentence.text} for sentence in self.sentences]
