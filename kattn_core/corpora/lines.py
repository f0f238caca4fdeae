"""Bytes to text, its numbered lines, and the blocks of them that blank lines set apart."""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter

from charset_normalizer import from_bytes
from charset_normalizer.utils import identify_sig_or_bom

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora.notes import shown
from kattn_core.corpora.options import ENCODING, ENCODINGS, Limits
from kattn_core.corpora.reader import HANGUL, CorpusReader

_ALIASES = {"euc_kr": "cp949", "utf-8-sig": "utf-8"}
_BYTE_ORDER_MARKS = {"utf_8": "utf-8", "utf_16": "utf-16", "utf_32": "utf-32"}
_CONTROL = re.compile("[\x00-\x06]")
_STRAY_MARK = re.compile("\n\ufeff+(?![\t ])")  # before a tab or space it is a row's own character
_WIDE_LETTER = re.compile(r"[^\W\d\x00-\x7f]")
_LATIN_WORD = re.compile(rb"[A-Za-z][\x80-\xff]|[\x80-\xff][A-Za-z]")
_SHORT_FILE = 200
_REMEDY = Message("Save it as UTF-8, or set {option}.", option=ENCODING)
Line = tuple[int, str]


def decoded(data: bytes, reader: CorpusReader, lines_before: int = 0) -> str:
    marked = _BYTE_ORDER_MARKS.get(identify_sig_or_bom(data)[0] or "")
    chosen = _chosen(reader)
    if marked and chosen and not chosen.startswith(marked):
        raise InputError("it starts with the mark of {name}. Set {option} to that.", name=marked, option=ENCODING)
    encoding = marked or chosen or reader.part.encoding or _detected(data, reader)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = lines_before + data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(
            "the bytes {bytes} are not {encoding}: the file is damaged or in another encoding. {advice}",
            bytes=data[error.start : error.end].hex(" "),
            encoding=encoding,
            advice=_REMEDY,
        ).at(line) from error
    if control := _CONTROL.search(text):
        line = lines_before + text.count("\n", 0, control.start()) + 1
        raise InputError("it holds the control code {code}. {advice}", code=shown(control[0]), advice=_REMEDY).at(line)
    reader.encodings.append(encoding)
    if not data.isascii():  # which shows no encoding
        reader.part.encoding = encoding
    return _STRAY_MARK.sub("\n", text.lstrip("\ufeff").removesuffix("\x1a"))


def _chosen(reader: CorpusReader) -> str | None:
    if not (given := reader.options.encoding):
        return None
    reader.used_options.add("encoding")
    try:
        name = codecs.lookup(given).name
    except (LookupError, ValueError):
        name = ""
    if (name := _ALIASES.get(name, name)) not in ENCODINGS:
        raise InputError("{name} is no encoding here. Use {names}.", name=shown(given), names=", ".join(ENCODINGS))
    return name


def _detected(data: bytes, reader: CorpusReader) -> str:
    is_utf8 = b"\0" not in data and data.decode(errors="replace").encode() == data
    # A few syllables of CP949 are sound UTF-8 too: 치킨 is ġŲ.
    is_doubtful = len(data) < _SHORT_FILE and not data.isascii() and not _LATIN_WORD.search(data)
    if is_utf8 and not (is_doubtful and not HANGUL.search(data.decode())):
        return "utf-8"
    candidates = ["utf_16_le", "utf_16_be"] if b"\0" in data else ["cp949"]
    matches = from_bytes(data, cp_isolation=candidates, threshold=1, preemptive_behaviour=False)
    if (korean := next((match for match in matches if _is_korean(str(match))), None)) is None:
        return "utf-8"  # if it isn't, that fails and names the line
    if is_utf8:
        raise InputError("it is too short to tell UTF-8 from CP949. Set {option}.", option=ENCODING)
    encoding = codecs.lookup(korean.encoding).name
    reader.note(Message("The file is not UTF-8; its text reads as {encoding}.", encoding=encoding))
    return encoding


def _is_korean(text: str) -> bool:
    """The detector passes Chinese and Japanese as CP949, but only Korean gives the 2,350 everyday syllables."""
    letters = [match[0] for match in islice(_WIDE_LETTER.finditer(text), 50_000)]
    korean = [letter for letter in letters if HANGUL.match(letter) and len(letter.encode("euc_kr", "ignore")) <= 2]
    return len(korean) >= 0.7 * len(letters) and "\ufffd" not in text


@dataclass
class Block:
    """A sentence's rows, and the comments above them."""

    comments: list[Line] = field(default_factory=list)
    rows: list[Line] = field(default_factory=list)

    @property
    def number(self) -> int:
        return (self.rows or self.comments[-1:])[0][0]


def with_plain_newlines(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def lines(text: str, before: int = 0) -> Iterator[Line]:
    """One at a time, as a large file has millions of rows. `str.splitlines` would also cut at U+2028."""
    return enumerate(map(itemgetter(0), re.finditer("(?m)^.*", text)), before + 1)


def head(text: str, count: int = 500) -> list[str]:
    """The first lines that aren't blank: enough to tell a format by."""
    return list(islice((line for _, line in lines(text) if line.strip()), count))


def blocks(
    text: str, is_comment: Callable[[str], bool], goes_on: Callable[[Block, str], bool], limits: Limits
) -> Iterator[Block]:
    """A block ends at a comment, or at a blank line unless it `goes_on` with the row after that."""
    block, is_after_blank = Block(), False
    for number, line in lines(text):
        if not number % 1000:
            limits.check_records(len(block.rows) + len(block.comments))
        if not line.strip():
            is_after_blank = True
            continue
        is_row = not is_comment(line)
        if block.rows and (not is_row or (is_after_blank and not goes_on(block, line))):
            yield block
            block = Block()
        (block.rows if is_row else block.comments).append((number, line))
        is_after_blank = False
    if block.rows or block.comments:
        yield block
