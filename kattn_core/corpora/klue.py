"""KLUE-NER's layout: a character and its tag on each row, under a `## id<tab>sentence` line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kattn_core.corpora.inline import unmark
from kattn_core.corpora.lines import Block, Line, blocks, head
from kattn_core.corpora.reading import Reading, shown
from kattn_core.corpora.tagged import NUMBER, add_tagged, is_character, joined, located, tag_name
from kattn_core.text.bio import parse_tag

_PREAMBLE = re.compile(r"## *(?:토큰|문장 구분자|주석|[컬칼]럼명)")
_HEADER = re.compile(r"##([^\t]*)\t(.*)|## *(\S+) *(.*)")
_ROW = re.compile(r"(\t(?=\t)|[^\t]{0,4}?)[\t ]+(\S+)\s*")
_BRACKETS = re.compile(r":\w[\w.\-/]{0,60}>|[<>]")


@dataclass(frozen=True)
class Header:
    place: str
    id: str = ""
    text: str = ""


def is_comment(line: str) -> bool:
    return line.startswith(("##", " ##"))


def header_of(block: Block, reading: Reading) -> Header:
    """The block's `##` line. One that no rows follow means that a sentence is missing."""
    found = [
        (n, match)
        for n, line in block.comments
        if not _PREAMBLE.match(line) and (match := _HEADER.match(line.lstrip()))
    ]
    for number, match in found[:-1] if block.rows else found:
        if (match[2] or "").strip():
            raise reading.error(f"line {number}", "no rows follow this sentence. Restore them, or remove the line.")
    if not found:
        return Header(block.place)
    number, match = found[-1]
    return Header(f"line {number}", (match[1] or match[3] or "").strip(), (match[2] or match[4] or "").rstrip("\t"))


def recognises(text: str) -> bool:
    rows = [line for line in head(text) if not is_comment(line)]
    split = [_ROW.fullmatch(row) for row in rows if "\t" in row.rstrip() or " " in row.rstrip()]
    sound = [row for row in split if row and is_character(row[1]) and (parse_tag(row[2]) or NUMBER.fullmatch(row[2]))]
    # Words of one syllable are common, so without KLUE's own `##` lines every row must be a character.
    share = 0.8 if text.lstrip().startswith("## ") else 1
    return bool(sound) and len(sound) >= share * len(split) and len(sound) * 2 >= len(rows)


def read(text: str, reading: Reading) -> None:
    known: dict[str, tuple[str, str]] = {}  # a file has few distinct rows
    has_spaces = False
    for header, rows, is_last in _sentences(text, reading):
        for number, row in rows:
            if row not in known:
                known[row] = _parse(f"line {number}", row, reading)
        characters, tags = zip(*[known[row] for _, row in rows], strict=True)
        sentence, offsets = joined(characters, "")
        if header.text and _words(header.text) != _words(sentence) and header.text != sentence:
            written = unmark(header.text).text
            if " " not in characters and (found := located(characters, written)):
                reading.count(header.place, "Took the spaces of {sentence} from the ## line, as the rows have none")
                sentence, offsets = written, found
            else:
                _report_difference(header, rows, sentence, is_last, reading)
        has_spaces = has_spaces or " " in sentence
        add_tagged(header.place, sentence, offsets, tags, header.id, reading)
    if not has_spaces:
        reading.note("No row is a space, so the text has none. If each row is a word, set the format to conll.")


def _sentences(text: str, reading: Reading) -> Iterator[tuple[Header, list[Line], bool]]:
    """Each sentence's header and rows, and whether it is the last. Empty rows inside a sentence don't end it."""
    header = Header("")
    rows: list[Line] = []
    length = 0
    for block in blocks(text, is_comment):
        if not block.comments and header.text and len(rows) < (length := length or len(unmark(header.text).text)):
            rows += block.rows
            continue
        if rows:
            yield header, rows, False
        header, rows, length = header_of(block, reading), block.rows, 0
    if rows:
        yield header, rows, True


def _parse(place: str, row: str, reading: Reading) -> tuple[str, str]:
    match = _ROW.fullmatch(row)
    if not match and row not in ("I", "-") and parse_tag(row):
        reading.note("Read rows that hold only a tag as spaces that an editor stripped.")
        return " ", row
    if not match or not is_character(match[1]):
        raise reading.error(
            place, f"{shown(row)} is not a character and its tag. Write one character, a tab, and a tag such as O."
        )
    if not match[1] and not row.startswith(" "):
        reading.note("Read rows that hold only a tag as spaces that an editor stripped.")
    return match[1] or " ", tag_name(place, match[2], reading)


def _words(text: str) -> list[str]:
    return _BRACKETS.sub("", text).split()


def _report_difference(header: Header, rows: Sequence[Line], sentence: str, is_last: bool, reading: Reading) -> None:
    written = unmark(header.text).text
    for (number, row), character in zip(rows, written, strict=False):
        if row == character == "O":  # the letter, not a stripped space
            raise reading.error(f"line {number}", "'O' has no tag. Add a tab and a tag such as O.")
    if is_last and written.startswith(sentence):
        raise reading.error(
            f"line {rows[-1][0]}", "the rows stop in the middle of a sentence: the file is cut short. Fetch it again."
        )
    reading.count(header.place, "Followed the rows in {sentence} whose ## line says something else")
