"""How much the readers take. KLUE-NER's train split is 10 MB, 21,000 sentences and 2.3 million values."""

from dataclasses import dataclass

from kattn_core.base.errors import InputError

MEGABYTE = 2**20
MAX_UPLOAD_BYTES = 32 * MEGABYTE
MAX_JSON_DEPTH = 100
MAX_SHEET_CELLS = 20_000_000
MAX_DOCUMENT_CHARACTERS = 1_000_000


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
