"""A corpus in one line, and its first sentences."""

from collections.abc import Iterator

from kattn_core.base.wording import say
from kattn_core.figures.blocks import Block, Notes, Text
from kattn_core.figures.markup import marked
from kattn_core.studies.corpus.result import CorpusResult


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
