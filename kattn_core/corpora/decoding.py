"""Bytes to text: gzip, encodings, and files that are no text at all."""

import codecs
import gzip
import io
import re
import zlib

from kattn_core.corpora import limits
from kattn_core.corpora.reading import Reading, shown
from kattn_core.errors import first_line

ENCODINGS = ("utf-8", "cp949", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "johab", "cp1252")
_ALIASES = {"euc_kr": "cp949", "utf-8-sig": "utf-8"}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_OTHER_FILES = {
    b"\xd0\xcf\x11\xe0": "an old Excel, Word or Hangul document, or one with a password. Save it as xlsx or text",
    b"%PDF-": "a PDF. Copy its text into a text file",
    b"{\\rtf": "a rich-text document. Save it as plain text",
    b"\x1f\x8b": "compressed twice. Unpack it first",
    b"BZh9": "a bzip2 archive. Unpack it first",
    b"\xfd7zXZ": "an xz archive. Unpack it first",
    b"7z\xbc\xaf": "a 7z archive. Unpack it first",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive. Unpack it first",
    b"\xff\xff\xff\xff": "an Arrow file. Give the folder that holds it",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Fetch the file with git lfs pull",
}
_CONTROL = re.compile("[\x00-\x06]")
_STRAY_MARK = re.compile("\n\ufeff+(?![\t ])")  # before a tab or space it is a row's own character
_SAMPLE_BYTES = 100_000
_REMEDY = "Save it as UTF-8, or name its encoding (--encoding)."


def unpacked(data: bytes, reading: Reading) -> bytes:
    if data.startswith(b"\x1f\x8b"):
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
                size = 0
                while chunk := file.read(limits.MEGABYTE):  # measure first, so that a bomb takes no memory
                    size += len(chunk)
                    if size > limits.MAX_UNPACKED_BYTES:
                        break
                else:
                    file.rewind()
                    data = file.read()
        except (OSError, EOFError, zlib.error) as error:
            raise reading.error("", f"the gzip file is damaged ({first_line(error)}). Fetch it again.") from error
        reading.check_size(size)
    for start, what in _OTHER_FILES.items():
        if data.startswith(start):
            raise reading.error("", f"it is {what}.")
    return data


def decoded(data: bytes, reading: Reading) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), None)
    chosen = _chosen(reading)
    if marked and chosen and not chosen.startswith(marked):
        raise reading.error("", f"it starts with the mark of {marked}, not {chosen}. Set the encoding to {marked}.")
    encoding = marked or chosen or _guess(data, reading)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        bad = data[error.start : error.end].hex(" ")
        raise reading.error(
            f"line {line}", f"the bytes {bad} are not {encoding}: the file is damaged or in another encoding. {_REMEDY}"
        ) from error
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise reading.error(f"line {line}", f"read as {encoding}, it holds the control code {control[0]!r}. {_REMEDY}")
    text, marks = _STRAY_MARK.subn("\n", text.lstrip("\ufeff").removesuffix("\x1a"))
    reading.count("", "Removed {byte order mark} left where files were joined", marks)
    return text, encoding


def _chosen(reading: Reading) -> str | None:
    if not (name := reading.options.encoding):
        return None
    reading.used_options.add("encoding")
    try:
        name = codecs.lookup(name).name
    except (LookupError, ValueError):
        name = ""
    if (name := _ALIASES.get(name, name)) not in ENCODINGS:
        raise reading.error("", f"{shown(reading.options.encoding)} is no encoding here. Use {', '.join(ENCODINGS)}.")
    return name


def _guess(data: bytes, reading: Reading) -> str:
    # Start where the first non-ASCII byte is, since ASCII fits nearly every encoding.
    first = re.search(rb"[\x00\x80-\xff]", data)
    start = first.start() // 2 * 2 if first else 0
    sample = data[start : start + _SAMPLE_BYTES]
    if b"\0" not in sample:
        as_utf8 = sample.decode("utf-8", "replace")
        faults = as_utf8.count("\ufffd") - sample.count("\ufffd".encode())
        # Mostly sound UTF-8 is damaged UTF-8, however well it might pass for CP949.
        if faults * 2 <= sum(character > "\x7f" for character in as_utf8) - faults:
            return "utf-8"
    for encoding in ("utf-16-le", "utf-16-be") if b"\0" in sample else ("cp949", "utf-16-le", "utf-16-be"):
        if _reads_as_korean(sample.decode(encoding, "replace"), encoding):
            reading.note(f"The file is not UTF-8; its text reads as {encoding}.")
            return encoding
    return "utf-8"  # which fails, and names the line


def _reads_as_korean(text: str, encoding: str) -> bool:
    """Nearly any bytes decode to something, but only the right encoding gives the 2,350 everyday syllables."""
    letters = [character for character in text if character > "\x7f" and (character.isalpha() or character == "\ufffd")]
    everyday = sum("가" <= letter <= "힣" and len(letter.encode("euc_kr")) == 2 for letter in letters)
    if encoding == "cp949":
        return everyday >= 0.7 * len(letters) and (bool(letters) or not text.isascii())
    decomposed = sum("\u1100" <= letter <= "\u11ff" for letter in letters)
    return everyday + decomposed >= 0.7 * len(letters) and not _CONTROL.search(text)
