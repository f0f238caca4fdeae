"""How a user corrects a wrong guess."""

from dataclasses import dataclass

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message, flag
from kattn_core.text.bio import bio_labels, parse_tag

KLUE_ORDERS = {
    "klue-hub": tuple(bio_labels(["DT", "LC", "OG", "PS", "QT", "TI"])),
    "klue-baseline": tuple(bio_labels(["PS", "LC", "OG", "DT", "TI", "QT"])),
}
FORMAT = flag("--format", Message("“Format”"))
ENCODING = flag("--encoding", Message("“Encoding”"))
TEXT_COLUMN = flag("--text-column", Message("“Text column”"))
LABEL_ORDER = flag("--label-order", Message("“Label order”"))
OFFSETS = flag("--offsets", Message("“Offsets count”"))
KEEP_PARAGRAPHS = flag("--keep-paragraphs", Message("“Keep paragraphs whole”"))
AS_TEXT = Message("If it is plain sentences, set {option} to text.", option=FORMAT)
ORDER_CHOICES = Message(
    "Give {orders}, or the tags from number 0 up with commas between, such as O,B-PS,I-PS.",
    orders=", ".join(KLUE_ORDERS),
)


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
    offsets: str | None = None


DEFAULTS = ReadOptions()


def label_order(value: str) -> tuple[str, ...]:
    """The tags from number 0 up, given a key of `KLUE_ORDERS` or a list with commas."""
    if order := KLUE_ORDERS.get(value.strip().lower()):
        return order
    tags = tuple(tag.strip() for tag in value.split(","))
    for tag in tags:
        if parse_tag(tag) is None:
            raise InputError("{tag} in the label order is no tag. {advice}", tag=repr(tag[:40]), advice=ORDER_CHOICES)
        if tags.count(tag) > 1:
            raise InputError("{tag} is in the label order twice. Name each tag once.", tag=repr(tag[:40]))
    return tags
