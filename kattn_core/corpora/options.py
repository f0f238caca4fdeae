"""How a user corrects a wrong guess."""

from dataclasses import dataclass

from kattn_core.errors import InputError
from kattn_core.text.bio import bio_labels, parse_tag

KLUE_ORDERS = {
    "klue-hub": tuple(bio_labels(["DT", "LC", "OG", "PS", "QT", "TI"])),
    "klue-baseline": tuple(bio_labels(["PS", "LC", "OG", "DT", "TI", "QT"])),
}
ORDER_CHOICES = f"{', '.join(KLUE_ORDERS)}, or the tags from number 0 up with commas between, such as O,B-PS,I-PS"


class LabelOrderNeeded(InputError):
    """The tags are numbers, and nothing says which tag each number stands for."""


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is None is worked out from the content."""

    format: str | None = None
    encoding: str | None = None
    text_column: str | None = None
    label_order: str | None = None
    keep_paragraphs: bool = False


DEFAULTS = ReadOptions()


def label_order(value: str) -> tuple[str, ...]:
    """The tags from number 0 up, given a key of `KLUE_ORDERS` or a list with commas."""
    if order := KLUE_ORDERS.get(value.strip().lower()):
        return order
    tags = tuple(tag.strip() for tag in value.split(","))
    for tag in tags:
        if parse_tag(tag) is None:
            raise InputError(f"{tag[:40]!r} in the label order is no tag. Give {ORDER_CHOICES}.")
        if tags.count(tag) > 1:
            raise InputError(f"{tag[:40]!r} is in the label order twice. Name each tag once.")
    return tags
