"""How a user corrects a wrong guess. It imports no reader, so that the command's help opens at once."""

from dataclasses import dataclass

from kattn_core.base.errors import InputError
from kattn_core.base.request import Request, option
from kattn_core.base.wording import Message, flag
from kattn_core.text.bio import bio_labels, parse_tag

FORMATS = (
    *("parquet", "xlsx", "label-studio", "nikl", "gliner", "datasets-dp", "datasets", "doccano", "json", "conllu"),
    *("klue-dp", "klue", "conll", "brat", "csv", "inline", "text", "wrapped", "subtitles"),
)
ENCODINGS = ("utf-8", "cp949", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "johab", "cp1252")
OFFSET_UNITS = ("code points", "composed", "utf-16", "crlf as one", "graphemes", "inclusive", "from 1")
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
_AUTOMATIC = Message("Automatic")
AS_TEXT = Message("If it is plain sentences, set {option} to text.", option=FORMAT)
ORDER_CHOICES = Message(
    "Give {orders}, or the tags from number 0 up with commas between, such as O,B-PS,I-PS.",
    orders=", ".join(KLUE_ORDERS),
)


class LabelOrderNeeded(InputError):
    """The tags are numbers, and nothing says which tag each number stands for."""


@dataclass(frozen=True)
class ReadOptions(Request):
    """Whatever is None is worked out from the content."""

    format: str | None = option(
        None,
        Message("The file's format, if it is recognised wrongly."),
        Message("Format"),
        suggestions=FORMATS,
        unset=_AUTOMATIC,
    )
    encoding: str | None = option(
        None,
        Message("The file's encoding, if it is recognised wrongly."),
        Message("Encoding"),
        suggestions=ENCODINGS,
        unset=_AUTOMATIC,
    )
    text_column: str | None = option(
        None, Message("The column or key that holds the sentences."), Message("Text column")
    )
    label_order: str | None = option(
        None,
        Message("The order of numbered tags in the data: klue-hub, klue-baseline, or the tags with commas between."),
        Message("Label order"),
    )
    keep_paragraphs: bool = option(
        False, Message("Don't split unlabelled paragraphs into sentences."), Message("Keep paragraphs whole")
    )
    offsets: str | None = option(
        None,
        Message("What the spans' offsets count, if not what their tool does."),
        Message("Offsets count"),
        suggestions=OFFSET_UNITS,
        unset=_AUTOMATIC,
    )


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
