"""Where an exported model is, and how to call it."""

from collections.abc import Iterator

from kattn_core.base.messages import say
from kattn_core.figures.blocks import Block, Notes, Rows, Table, Text
from kattn_core.figures.tables import interval
from kattn_core.studies.export.schema import Exported


def present(result: Exported) -> Iterator[Block]:
    yield Text(say("Exported to {path}. Its README.md gives the calls to use.", path=result.path), "lead")
    yield Table("ways", ways_table(result))
    yield Notes(result.notes)


def ways_table(result: Exported) -> Rows:
    return [
        {
            say("Called through"): way if way == "kattn" else f'pipeline, aggregation_strategy="{way}"',
            say("Entity F1, macro"): interval(f1, signed=False),
        }
        for way, f1 in result.entity_f1.items()
    ]
