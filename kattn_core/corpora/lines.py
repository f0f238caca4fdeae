"""Numbered lines, and the blocks of them that blank lines set apart."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from kattn_core.corpora.limits import Limits

Line = tuple[int, str]
_CHUNK = 2**16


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


def lines(text: str) -> Iterator[Line]:
    """Split a piece at a time, as a large file has millions of rows. `str.splitlines` would also cut at U+2028."""
    start, number = 0, 1
    while start < len(text):
        end = text.find("\n", start + _CHUNK)
        end = len(text) if end < 0 else end
        piece = text[start:end].split("\n")
        yield from enumerate(piece, number)
        start, number = end + 1, number + len(piece)


def head(text: str, count: int = 500) -> list[str]:
    """The first lines that aren't blank: enough to tell a format by."""
    return list(islice((line for _, line in lines(text) if line.strip()), count))


def blocks(text: str, is_comment: Callable[[str], bool], limits: Limits) -> Iterator[Block]:
    """A comment also ends the block before it, so a lost blank line joins no sentences."""
    block = Block()
    for line in lines(text):
        if not line[0] % 1000:
            limits.check_records(len(block.rows) + len(block.comments))
        is_blank = not line[1].strip()
        if not is_blank and not is_comment(line[1]):
            block.rows.append(line)
            continue
        if block.rows:
            yield block
            block = Block()
        if not is_blank:
            block.comments.append(line)
    if block.rows or block.comments:
        yield block
