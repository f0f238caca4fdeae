"""KLUE-NER's layout: a character and its tag on each row, under a `## id<tab>sentence` line."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora import tagged
from kattn_core.corpora.inline import Passage, unmark
from kattn_core.corpora.lines import Block, Line, blocks, head
from kattn_core.corpora.notes import at, shown
from kattn_core.corpora.options import FORMAT
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.tags import NUMBER, is_tag, tag_name
from kattn_core.text.bio import parse_tag

TAB = "\\t"  # as a row spells it, since a real one would make a third column
_PREAMBLE = re.compile(r"## *(?:토큰|문장 구분자|주석|[컬칼]럼명)")
_HEADER = re.compile(r"##([^\t]*)\t(.*)|## *(\S+) *(.*)")
_ROW = re.compile(r"(\t(?=\t)|[^\t]{0,4}?)[\t ]+(\S+|(?<=\t)[BI]-[\w ]+?)\s*")
_SYMBOL_FOR_SPACE = re.compile("(?<=[가-힣])[_▁^␣](?=[가-힣0-9])")
_SPACED = Message("Took the spaces of {count:,} sentence{count:/s} from the ## line ({place}).")
_BRACKETS = re.compile(r":\w[\w.\-/]{0,60}>|[<>]")


def _is_comment(line: str) -> bool:
    return line.startswith(("##", " ##"))


def header_of(block: Block) -> Passage:
    """The block's `##` line. One that no rows follow means that a sentence is missing."""
    comments = [(number, line) for number, line in block.comments if not _PREAMBLE.match(line)]
    headers = [(number, match) for number, line in comments if (match := _HEADER.match(line.lstrip()))]
    for number, match in headers[:-1] if block.rows else headers:
        if (match[2] or "").strip():
            raise InputError("no rows follow this sentence. Restore them, or remove the line.").at(number)
    if not headers:
        return Passage(block.number, "")
    number, match = headers[-1]
    return Passage(number, (match[2] or match[4] or "").rstrip("\t"), (match[1] or match[3] or "").strip())


def recognises(text: str) -> bool:
    rows = [line for line in head(text) if not _is_comment(line)]
    split = [_ROW.fullmatch(row) for row in rows if "\t" in row.rstrip() or " " in row.rstrip()]
    characters = [row for row in split if row and (tagged.is_character(row[1]) or row[1] == TAB)]
    sound = [row for row in characters if is_tag(row[2]) or NUMBER.fullmatch(row[2])]
    # Words of one syllable are common, so without KLUE's own `##` lines every row must be a character.
    share = 0.8 if text.lstrip().startswith("## ") else 1
    return bool(sound) and len(sound) >= share * len(split) and len(sound) * 2 >= len(rows)


def read(text: str, reader: CorpusReader) -> None:
    first = len(reader.sentences)
    tagged.add_tagged(_tagged(text, reader), reader)
    texts = [sentence.text for sentence in reader.sentences[first:]]
    if any(" " in text for text in texts):
        return
    if len(symbols := _SYMBOL_FOR_SPACE.findall("\n".join(texts))) > len(texts):
        raise InputError("the rows have {symbol} for a space. Write a space there.", symbol=shown(symbols[0]))
    reader.note(Message("No row is a space. If each row is a word, set {option} to conll.", option=FORMAT))


def _tagged(text: str, reader: CorpusReader) -> Iterator[tagged.TaggedTokens]:
    known: dict[str, tuple[str, str]] = {}  # a file has few distinct rows
    last_line = text.rstrip().count("\n") + 1
    for block in blocks(text, _is_comment, _goes_on, reader.limits):
        header, rows = header_of(block), block.rows
        if not rows:
            continue
        for number, row in rows:
            if row not in known:
                with at(number):
                    known[row] = _parse(row, reader)
        characters, tags = zip(*[known[row] for _, row in rows], strict=True)
        sentence, offsets = tagged.join_tokens(characters, "")
        if header.text and _words(header.text) != _words(sentence) and header.text != sentence:
            written = unmark(header.text).text
            if " " not in characters and (spaced := tagged.located(characters, written)):
                reader.count(_SPACED, header.number)
                sentence, offsets = written, spaced
            else:
                _check_whole(written, rows, sentence, rows[-1][0] == last_line)
                reader.count(tagged.ROWS_DIFFER, header.number)
        marks = None if header.text == sentence else tagged.marks_in([header.text])
        yield tagged.TaggedTokens(header.number, sentence, offsets, tags, header.id, marks)


def _goes_on(block: Block, _: str) -> bool:
    """An empty row ends no sentence that has fewer rows than its ## line has characters."""
    return any(len(block.rows) < _length(line) for _, line in block.comments[-1:])


@lru_cache(maxsize=1)
def _length(comment: str) -> int:
    match = None if _PREAMBLE.match(comment) else _HEADER.match(comment.lstrip())
    return len(unmark((match[2] or match[4] or "").rstrip("\t")).text) if match else 0


def _parse(row: str, reader: CorpusReader) -> tuple[str, str]:
    match = _ROW.fullmatch(row)
    is_bare_tag = not match and row not in ("I", "-") and parse_tag(row)
    if is_bare_tag or (match and not match[1] and not row.startswith(" ")):
        reader.note(Message("Read rows that hold only a tag as spaces that an editor stripped."))
        return " ", tag_name(row.strip(), reader)
    if not match or not (tagged.is_character(match[1]) or match[1] == TAB):
        raise InputError(
            "{row} is not a character and its tag. Write one character, a tab, and a tag such as O.", row=shown(row)
        )
    return match[1].replace(TAB, "\t") or " ", tag_name(match[2], reader)


def _words(text: str) -> list[str]:
    return _BRACKETS.sub("", text).split()


def _check_whole(written: str, rows: Sequence[Line], sentence: str, is_last: bool) -> None:
    for (number, row), character in zip(rows, written, strict=False):
        if row == character == "O":  # the letter, not a stripped space
            raise InputError("'O' has no tag. Add a tab and a tag such as O.").at(number)
    if is_last and written.startswith(sentence):
        last = rows[-1][0]
        raise InputError("the rows stop in the middle of a sentence: the file is cut short. Fetch it again.").at(last)
