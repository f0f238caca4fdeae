"""How many entities were found, and the first sentences."""

from collections.abc import Iterator

from kattn_core.base.wording import Message, flag, say
from kattn_core.figures.blocks import Block, Notes, Text
from kattn_core.figures.markup import marked
from kattn_core.studies.tagging.result import TaggingResult


def present(result: TaggingResult) -> Iterator[Block]:
    types = ", ".join(f"{kind} {count:,}" for kind, count in result.types.items())
    yield Text(say("{count:,} entit{count:y/ies} ({types})", count=result.entities, types=types or "–"), "lead")
    for sentence in result.first:
        yield marked(sentence.text, [entity.span for entity in sentence.entities], small=True)
    where = flag(
        f"Saved in {result.path}.", Message("Correct the file in doccano or an editor, then test or train on it.")
    )
    yield Notes([where, *result.notes])
