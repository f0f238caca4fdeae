"""Reading a corpus and nothing more, to show what was read."""

from collections.abc import Iterator
from dataclasses import dataclass

from kattn_core.base.arrays import Json
from kattn_core.base.messages import Message, say
from kattn_core.base.request import Request, option
from kattn_core.base.result import Origin, Result
from kattn_core.figures.blocks import Block, Notes, Text
from kattn_core.figures.markup import marked
from kattn_core.loading.study import as_messages, provenance_of
from kattn_core.text.sentence import Corpus, ListedSentence


@dataclass(frozen=True, kw_only=True)
class CorpusRequest(Request):
    show: int | None = option(None, "list only the first N sentences, but count all", parse=int, within=(0, 10**9))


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


def describe(corpus: Corpus, request: CorpusRequest) -> CorpusResult:
    """As its file has it, and not as a model would read it."""
    return CorpusResult(
        sentences=tuple(map(ListedSentence.of, corpus.sentences[: request.show])),
        name=corpus.name,
        format=corpus.format,
        encoding=corpus.encoding,
        labelled=corpus.labelled,
        trees=corpus.has_trees,
        types=corpus.types,
        count=len(corpus),
        characters=sum(len(sentence.text) for sentence in corpus),
        entities=sum(len(sentence.spans or ()) for sentence in corpus),
        notes=as_messages(corpus.notes),
        provenance=provenance_of([corpus]),
    )


def present(result: CorpusResult) -> Iterator[Block]:
    yield Text(facts(result))
    for sentence in result.sentences[:5]:
        yield marked(sentence.text, [entity.span for entity in sentence.entities], small=True)
    yield Notes(result.notes)


def facts(result: CorpusResult) -> str:
    labels = say("no entity labels")
    if result.labelled:
        types = ", ".join([*result.types[:20], "…"] if len(result.types) > 20 else result.types)
        labels = say("{count:,} entit{count:y/ies} ({types})", count=result.entities, types=types)
    parts = [
        result.name,
        result.format,
        result.encoding,
        say("{count:,} sentence{count:/s}", count=result.count),
        labels,
    ]
    if result.trees:
        parts.append(say("dependency trees"))
    return " · ".join(filter(None, parts))
