"""Where a trained model is, and how good."""

from collections.abc import Iterator

from kattn_core.base.wording import Message, flag, say
from kattn_core.evaluation.presenter import quality
from kattn_core.figures.blocks import Block, Notes, Text
from kattn_core.figures.cells import number
from kattn_core.model.info import short_name
from kattn_core.training.result import Trained


def present(result: Trained) -> Iterator[Block]:
    yield headline(result)
    yield from quality(result)
    yield Notes([*result.notes, flag(f"Saved in {result.path}.", Message("It is listed with the other models."))])


def headline(result: Trained) -> Text:
    values = {
        "name": short_name(result.name),
        "f1": number(result.entity_f1),
        "count": result.sentences,
        "data": result.data,
    }
    return Text(
        say("{name} is ready, with an entity F1 of {f1} on {count:,} sentence{count:/s} of {data}.", **values), "lead"
    )
