"""The table of formats, and telling them apart by content."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from kattn_core.corpora import (
    conll,
    inline,
    json_files,
    klue,
    limits,
    parquet,
    tables,
    token_rows,
    trees,
    workbooks,
)
from kattn_core.corpora.decoding import decoded, unpacked
from kattn_core.corpora.fields import Record
from kattn_core.corpora.lines import head, with_plain_newlines
from kattn_core.corpora.options import DEFAULTS, ReadOptions
from kattn_core.corpora.reading import AS_TEXT, Reading, shown
from kattn_core.corpora.records import LAYOUTS, Layout
from kattn_core.text.sentence import Corpus

_OTHER_TAGS = re.compile(r"\S/(?:O|[BI]-[A-Z]+) \S|^\S+ (?:O|PS|LC|OG|DT|TI|QT|PER|LOC|ORG)$")
_MARKUP = re.compile(r"\s*<(?:\?xml|!doctype|html)", re.IGNORECASE)


class File:
    """One input, in each form that some format wants. A form is made when first asked for."""

    def __init__(self, data: bytes, reading: Reading) -> None:
        self.data = unpacked(data, reading)
        self.reading = reading
        self.encoding = ""

    @cached_property
    def raw_text(self) -> str:
        text, self.encoding = decoded(self.data, self.reading)
        if not text.strip():
            raise self.reading.error("", "it is empty. Give a file with at least one sentence.")
        if _MARKUP.match(text) and not self.reading.options.format:
            raise self.reading.error("", f"it is a web page or XML. Export its sentences, or {AS_TEXT}.")
        return text

    @cached_property
    def text(self) -> str:
        return with_plain_newlines(self.raw_text)

    @cached_property
    def token_rows(self) -> str:
        """Empty unless each row is a token."""
        return token_rows.tidied(self.text, self.reading) or ""

    @cached_property
    def records(self) -> list[Record]:
        return json_files.load(self.text, self.reading)


@dataclass(frozen=True)
class Format:
    recognises: Callable[[File], bool]
    read: Callable[[File], None]


def _binary(start: bytes, read: Callable[[bytes, Reading], None]) -> Format:
    return Format(lambda file: file.data.startswith(start), lambda file: read(file.data, file.reading))


def _json(layout: Layout) -> Format:
    return Format(
        lambda file: json_files.recognises(file.text) and layout.recognises(file.records),
        lambda file: layout.read(file.records, file.reading),
    )


def _rows(recognises: Callable[[str], object], read: Callable[[str, Reading], None]) -> Format:
    return Format(
        lambda file: bool(recognises(file.token_rows)), lambda file: read(file.token_rows or file.text, file.reading)
    )


def _lines(recognises: Callable[[str], bool]) -> Format:
    return Format(lambda file: recognises(file.text), lambda file: inline.read_lines(file.text, file.reading))


# The first that recognises a file reads it.
_FORMATS = {
    "parquet": _binary(b"PAR1", parquet.read),
    "xlsx": _binary(b"PK\x03\x04", workbooks.read),
    **{name: _json(layout) for name, layout in LAYOUTS.items()},
    "conllu": _rows(trees.is_conllu, trees.read_conllu),
    "klue-dp": _rows(trees.is_klue_dp, trees.read_klue_dp),
    "klue": _rows(klue.recognises, klue.read),
    "conll": _rows(bool, conll.read),
    "csv": Format(
        lambda file: tables.recognises(file.raw_text, file.reading),
        lambda file: tables.read(file.raw_text, file.reading),
    ),
    "inline": _lines(inline.has_marks),
    "text": _lines(lambda text: True),
}
FORMATS = tuple(_FORMATS)
_SUFFIXES = {".json": "json", ".jsonl": "json", ".conllu": "conllu", ".conll": "conll"}


def read_bytes(data: bytes, name: str, options: ReadOptions = DEFAULTS) -> Corpus:
    """Read an upload."""
    reading = Reading(re.split(r"[/\\]", name)[-1], options)
    if len(data) > limits.MAX_UPLOAD_BYTES:
        most = limits.MAX_UPLOAD_BYTES // limits.MEGABYTE
        raise reading.error("", f"it is larger than the upload limit of {most} MB. Compress it with gzip, or split it.")
    return read_content(data, reading)


def read_content(data: bytes, reading: Reading) -> Corpus:
    name = reading.options.format
    if name and name not in _FORMATS:
        raise reading.error("", f"{shown(name)} is no format. Use one of {', '.join(FORMATS)}.")
    file = File(data, reading)
    name = name or _recognised(file)
    _FORMATS[name].read(file)
    return reading.finish(name, file.encoding)


def _recognised(file: File) -> str:
    name = next(name for name, format in _FORMATS.items() if format.recognises(file))
    if name not in ("csv", "inline", "text"):
        return name
    # A file too damaged to show its format must fail as that format, not pass as plain text.
    top = head(file.text, 8)
    if top[0].startswith(("# sent_id", "# text =", "# newdoc")):
        return "conllu"
    if any("HEAD" in line and "DEPREL" in line for line in top):
        return "klue-dp"
    if top[0].startswith("## ") and any("\t" in line for line in top):
        return "klue"
    if name != "text":
        return name
    if sum(bool(_OTHER_TAGS.search(line)) for line in top) * 2 > len(top):
        raise file.reading.error(
            "",
            f"{shown(top[0])} looks tagged, in no known way. Write a token and a tag such as B-PS a row, or {AS_TEXT}.",
        )
    return _SUFFIXES.get(file.reading.suffix, name)
