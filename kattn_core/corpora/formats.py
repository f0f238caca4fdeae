"""Telling a file's format by its content, once, and handing it to that format's reader."""

import re

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora import brat, inline, json_files, parquet, records, subtitles, tables, token_rows, workbooks
from kattn_core.corpora.lines import decoded, head, with_plain_newlines
from kattn_core.corpora.options import AS_TEXT
from kattn_core.corpora.reader import CorpusReader

LONE_ANNOTATIONS = Message("brat's annotations need their text. Give the .txt file of the same name with the .ann.")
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


def refuse_other_files(data: bytes) -> None:
    for start, refusal in _OTHER_FILES.items():
        if re.match(start, data):
            raise InputError(refusal)


def format_of(raw_text: str, reader: CorpusReader) -> tuple[str, str | None]:
    """Its format, and if it has a token on each row, those rows."""
    text = with_plain_newlines(raw_text)
    format = reader.options.format or _self_declared(text)
    rows = token_rows.tidied(text, reader) if format in (None, *token_rows.FORMATS) else None
    return format or (rows and token_rows.format_of(rows)) or _damaged(text) or _unstructured(raw_text, reader), rows


def read_file(data: bytes, reader: CorpusReader) -> None:
    refuse_other_files(data)
    format = reader.options.format or {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}.get(data[:4])
    if format in ("parquet", "xlsx"):
        reader.formats.append(format)
        (parquet.read if format == "parquet" else workbooks.read)(data, reader)
        return
    raw_text = decoded(data, reader)
    if not raw_text.strip():
        raise InputError("it is empty. Give a file with at least one sentence.")
    format, rows = format_of(raw_text, reader)
    text = with_plain_newlines(raw_text)
    reader.formats.append(format)
    if format in records.FORMATS:
        json_files.read(text, reader)
    elif format in token_rows.FORMATS:
        token_rows.FORMATS[format][1](rows or text, reader)
    elif format == "csv":
        tables.read(raw_text, reader)
    elif format == "subtitles":
        subtitles.read(text, reader)
    elif format == "brat":
        raise InputError(LONE_ANNOTATIONS)
    else:
        inline.read_lines(text, reader)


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
