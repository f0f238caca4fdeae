"""How many entities were found, and the first sentences."""

from collections.abc import Iterator

from kattn_core.base.messages import Message, flag, say
from kattn_core.base.request import STANDARD_OUTPUT
from kattn_core.figures.blocks import Block, Notes, Text
from kattn_core.figures.markup import marked
from kattn_core.studies.tagging.schema import TaggingResult


def present(result: TaggingResult) -> Iterator[Block]:
    types = ", ".join(f"{kind} {count:,}" for kind, count in result.types.items())
    yield Text(say("{count:,} entit{count:y/ies} ({types})", count=result.entities, types=types or "–"), "lead")
    for sentence in result.first:
        yield marked(sentence.text, [entity.span for entity in sentence.entities], small=True)
    yield Notes([*_next_step(result.path), *result.notes])


def _next_step(path: str) -> Iterator[Message]:
    if path == STANDARD_OUTPUT:
        return
    is_table = path.lower().endswith((".csv", ".tsv", ".xlsx"))
    on_page = (
        Message("The file has a row for each name, with the other columns of the row that it is in.")
        if is_table
        else Message("Correct the file in doccano or an editor, then test or train on it.")
    )
    yield flag(f"Saved in {path}.", on_page)
    if path.lower().endswith(".conll"):
        yield Message("doccano takes CoNLL only under a name that ends in .txt, such as tagged.conll.txt.")
