"""How a user corrects a wrong guess, and how much the readers take."""

from dataclasses import dataclass

from kattn_core.base.messages import InputError, Message, flag
from kattn_core.base.request import Request, option
from kattn_core.text.bio import bio_labels, parse_tag

MEGABYTE = 2**20
MAX_UPLOAD_BYTES = 32 * MEGABYTE
MAX_JSON_DEPTH = 100
MAX_SHEET_CELLS = 20_000_000
MAX_DOCUMENT_CHARACTERS = 1_000_000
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


@dataclass(frozen=True)
class Limits:
    """Memory follows the number of things read more than their bytes, so those are limited too."""

    unpacked_bytes: int
    records: int
    values: int

    def check_bytes(self, size: int) -> None:
        if size > self.unpacked_bytes:
            raise InputError(
                "it holds more than the limit of {most} MB. Split it into smaller files.",
                most=self.unpacked_bytes // MEGABYTE,
            )

    def check_records(self, count: int) -> None:
        if count > self.records:
            raise InputError("it has more than the limit of {most:,} sentences or rows. Split it.", most=self.records)

    def check_values(self, count: int) -> None:
        if count > self.values:
            raise InputError("it has more than the limit of {most:,} cells or values. Split it.", most=self.values)


UPLOAD = Limits(MAX_UPLOAD_BYTES, records=250_000, values=3_500_000)
# What 400 MB can hold, so that only the size binds.
ON_DISK = Limits(400 * MEGABYTE, records=200 * MEGABYTE, values=400 * MEGABYTE)


def check_length(text: str, most: int = MAX_DOCUMENT_CHARACTERS) -> None:
    if len(text) > most:
        raise InputError(
            "the text has {count:,} characters, and the limit is {most:,}. Cut it into shorter ones.",
            count=len(text),
            most=most,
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
