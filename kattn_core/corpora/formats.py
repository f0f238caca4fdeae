"""Telling a file's format by its content, once, and handing it to that format's reader."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora import brat, inline, json_files, records, subtitles, tables, token_rows, workbooks
from kattn_core.corpora.archives import File, blocks, gunzipped, members
from kattn_core.corpora.lines import decoded, head, with_plain_newlines
from kattn_core.corpora.notes import FilePart, printable
from kattn_core.corpora.options import AS_TEXT
from kattn_core.corpora.reader import CorpusReader

_LONE_ANNOTATIONS = Message("brat's annotations need their text. Give the .txt file of the same name with the .ann.")
_PACKED = {"parquet": json_files.read_parquet, "xlsx": workbooks.read}
_SUFFIXES = {".json": "json", ".jsonl": "json", ".conllu": "conllu", ".conll": "conll"}
_OTHER_FILES = {
    rb"\xd0\xcf\x11\xe0": Message(
        "it is an old Excel, Word or Hangul document, or has a password. Save it as xlsx or text."
    ),
    rb"%PDF-|\{\\rtf": Message("it is a PDF or a rich-text document. Save its text as plain text."),
    rb"\x1f\x8b|BZh9|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!|(?s:.{257}ustar[\0 ])": Message(
        "it is an archive that kattn doesn't open, or is packed twice. Unpack it first."
    ),
    rb"\xff\xff\xff\xff|ARROW1": Message("it is an Arrow file. Give the folder that `datasets` saved, unpacked."),
    rb"\x80[\x02-\x05]": Message("it is a Python pickle, which kattn never loads. Save the data as JSON Lines."),
    rb"x[\x9c\xda\x01]": Message(
        "it is a spaCy DocBin, or other zlib data. Export it as JSON Lines, with doc.to_json() for each document."
    ),
    rb"version https://git-lfs": Message("it is a Git LFS pointer, not the data. Fetch the file with git lfs pull."),
}
_OTHER_TEXTS = {
    r"(?i)\s*<(?:\?xml|!doctype|html)": Message(
        "it is a web page or XML. Export its sentences as JSON Lines. {advice}", advice=AS_TEXT
    ),
    r"\W*(?:FORMAT=WebAnno|webanno\.custom|de\.tudarmstadt)": Message(
        "it is WebAnno TSV, which kattn doesn't read. Export it from INCEpTION or WebAnno as CoNLL 2002."
    ),
    r"\s*\d+\|t\|": Message("it is in PubTator's layout, which kattn doesn't read. Convert it to brat or JSON Lines."),
}


def read_file(file: File, reader: CorpusReader, *, may_be_empty: bool) -> Iterator[None]:
    """Yields each time that `reader` has gained the file, or a batch of a large one."""
    reader.begin(FilePart(printable(file.name)))
    file = replace(file, load=cache(file.load))
    if reader.streams and _can_stream(file, reader):
        yield from _read_text(partial(_decoded_blocks, file, reader, reader.streamed_bytes), reader)
        return
    data = gunzipped(file.load())
    refuse_other_files(data)
    format = reader.options.format or {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}.get(data[:4])
    if members(data) is not None:
        raise InputError("it is a zip inside a zip, or under another name. Unpack it first.")
    if file.name.endswith(".ann") and not data.strip():
        raise InputError(_LONE_ANNOTATIONS)
    if may_be_empty and not data.strip(b"\xef\xbb\xbf\r\n\t "):
        reader.skip(Message("Skipped {count:,} empty file{count:/s} ({place})."))
    elif format in _PACKED:
        reader.formats.append(format)
        _PACKED[format](data, reader)
        yield
    elif (text := decoded(data, reader)).strip():
        yield from _read_text(lambda: [(0, text)], reader)
    else:
        raise InputError("it is empty. Give a file with at least one sentence.")


def _can_stream(file: File, reader: CorpusReader) -> bool:
    """Not a small file, nor one whose format or encoding has to be read whole."""
    first, *more = list(islice(blocks(file), 2)) or [b""]
    if not more or b"\0" in first or reader.options.format in _PACKED:  # packed data, or UTF-16
        return False
    refuse_other_files(first)
    text = decoded(first, reader)
    if not (top := head(with_plain_newlines(text), 2)):
        return False
    format, _ = _format_of(text, reader)
    if format in records.FORMATS:
        return all(line.lstrip()[0] == "{" and line.rstrip()[-1] == "}" for line in top)
    return format in ("csv", "text", "inline") and not inline.is_exact(top[0])


def _decoded_blocks(file: File, reader: CorpusReader, bytes_before: int) -> Iterator[tuple[int, str]]:
    reader.streamed_bytes = bytes_before
    lines = 0
    for block in blocks(file):
        text = decoded(block, reader, lines)
        reader.streamed_bytes += len(block)
        yield lines, text
        lines += with_plain_newlines(text).count("\n")


def _read_text(texts: Callable[[], Iterable[tuple[int, str]]], reader: CorpusReader) -> Iterator[None]:
    """`texts` gives the file from its start, whole or in blocks, each after the number of lines before it."""
    _, top = next(iter(texts()))
    format, rows = _format_of(top, reader)
    reader.formats.append(format)
    if format == "brat":
        raise InputError(_LONE_ANNOTATIONS)
    if format == "csv":
        yield from tables.read(lambda: (text for _, text in texts()), reader)
        return
    for lines_before, raw_text in texts():
        text = with_plain_newlines(raw_text)
        if format in records.FORMATS:
            json_files.read(text, reader, lines_before)
        elif format in token_rows.FORMATS:
            token_rows.FORMATS[format][1](rows or text, reader)
        elif format == "subtitles":
            subtitles.read(text, reader)
        elif text.strip():
            inline.read_lines(text, reader, lines_before)
        yield


def refuse_other_files(data: bytes) -> None:
    for start, refusal in _OTHER_FILES.items():
        if re.match(start, data):
            raise InputError(refusal)


def _format_of(raw_text: str, reader: CorpusReader) -> tuple[str, str | None]:
    """Its format, and if it has a token on each row, those rows."""
    text = with_plain_newlines(raw_text)
    format = reader.options.format or _self_declared(text)
    rows = token_rows.tidied(text, reader) if format in (None, *token_rows.FORMATS) else None
    return format or (rows and token_rows.format_of(rows)) or _damaged(text) or _unstructured(raw_text, reader), rows


def _self_declared(text: str) -> str | None:
    for start, refusal in _OTHER_TEXTS.items():
        if re.match(start, text[:1000]):
            raise InputError(refusal)
    if inline.is_exact(head(text, 1)[0]):
        return "inline"
    if brat.recognises(text[:1000]):
        return "brat"
    if subtitles.recognises(text):
        return "subtitles"
    return "json" if json_files.recognises(text) else None


def _damaged(text: str) -> str | None:
    """A file too damaged to show its format must fail as that format, not pass as plain text."""
    top = head(text, 8)
    if top[0].startswith(("# sent_id", "# text =", "# newdoc")):
        return "conllu"
    if any("HEAD" in line and "DEPREL" in line for line in top):
        return "klue-dp"
    return "klue" if top[0].startswith("## ") and any("\t" in line for line in top) else None


def _unstructured(text: str, reader: CorpusReader) -> str:
    if tables.recognises(text, reader):
        return "csv"
    return "text" if inline.mark_types(head(text)) else _SUFFIXES.get(reader.suffix, "text")
