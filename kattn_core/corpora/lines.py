"""Numbered lines, and the blocks of them that blank lines set apart."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter

from kattn_core.corpora.limits import Limits

Line = tuple[int, str]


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
