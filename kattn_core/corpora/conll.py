"""CoNLL columns: a token and its tag on each row, among any other columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from kattn_core.corpora.lines import Block, blocks, head
from kattn_core.corpora.reading import AS_TEXT, Reading, shown
from kattn_core.corpora.tagged import NUMBER, add_tagged, located, spaced_as_written, tag_name
from kattn_core.text.bio import parse_tag

_COMMENT = re.compile(r"#[ #]|-DOCSTART-|[;$][^\t]+$")
_ID = re.compile(r"#+ *(?:sent_id|id) *[=:] *(.+)|## *(\S+)\t")
_TEXT = re.compile(r"(?:#+ *(?:text|sentence) *[=:] *|## *\S+\t)(.+)")
_COUNTER = re.compile(r"(?i)(?:sentence|sent|s|문장)?[ :_#-]{0,3}\d+")
_LONG_SENTENCE = 300


@dataclass(frozen=True)
class Columns:
    """Where the token and the tag stand among `width` cells."""

    has_tabs: bool
    width: int
    token: int
    tag: int

    def is_comment(self, line: str) -> bool:
        if not _COMMENT.match(line):
            return False
        cells = _cells(line, self.has_tabs)
        is_row = len(cells) == self.width and _is_tag(cells[self.tag]) and " " not in cells[0]
        return not is_row or line.startswith("-DOCSTART-")


def find_columns(text: str, share: float = 0.5) -> Columns | None:
    """The columns, if at least `share` of the first rows hold a token and a tag."""
    sample = [line for line in head(text, 3000) if not _COMMENT.match(line)] or head(text)
    has_tabs = sum("\t" in line.strip() for line in sample) * 2 >= len(sample)
    rows = [_cells(line, has_tabs) for line in sample]
    widths = Counter(len(row) for row in rows if 1 < len(row) < 30)
    if not widths:
        return None
    width = widths.most_common(1)[0][0]
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    tag = _tag_column(columns, share * len(rows), has_tabs)
    if tag is None:
        return None
    others = [index for index in range(width) if index != tag]
    token = next((index for index in others if not _is_counter(columns[index])), others[0])
    if share and any(_is_prose(columns[index]) for index in others[: others.index(token) + 1]):
        return None
    has_entities = any(parse_tag(cell) not in (None, ("O", "")) for cell in columns[tag])
    if share and not has_entities and any(map(_is_prose, columns)):  # sentences beside O and X, or beside scores
        return None
    return Columns(has_tabs, width, token, tag)


def read(text: str, reading: Reading) -> None:
    columns = _chosen_columns(text, reading)
    found = [block for block in blocks(text, columns.is_comment) if block.rows]
    sentences = [part for block in found for part in _cut(block, columns, len(found) == 1, reading)]
    if len(sentences) == 1 and len(sentences[0].rows) > _LONG_SENTENCE:
        reading.note("No blank line parts the rows, so they were read as one sentence.")
    parsed = [(block, [_parse(*row, columns, reading) for row in block.rows]) for block in sentences]
    has_spaces = sum(any(token == " " for token, _ in rows) for _, rows in parsed) * 2 >= len(parsed)
    for block, rows in parsed:
        tokens, tags = zip(*rows, strict=True)
        if not has_spaces and " " in tokens:
            raise reading.error(f"line {block.rows[tokens.index(' ')][0]}", "the row has no token. Add or remove it.")
        comments = [comment for _, comment in block.comments]
        written = [match[1].strip() for match in map(_TEXT.match, comments) if match]
        written += [bare for comment in comments if located(tokens, bare := comment.lstrip("#;").strip())]
        id = next((match[1] or match[2] for match in map(_ID.match, comments) if match), "")
        sentence, offsets = spaced_as_written(block.place, tokens, written, has_spaces, reading)
        add_tagged(block.place, sentence, offsets, tags, id.strip(), reading)


def _cells(line: str, has_tabs: bool) -> list[str]:
    if has_tabs:
        return [cell.strip(" ") for cell in line.rstrip("\t ").split("\t")]
    return [cell for cell in line.replace("\t", " ").split(" ") if cell]


def _is_tag(cell: str) -> bool:
    return bool(parse_tag(cell) or NUMBER.fullmatch(cell))


def _is_prose(cells: Sequence[str]) -> bool:
    return sum(" " in cell and not _COUNTER.fullmatch(cell) for cell in cells) * 2 >= len(cells)


def _is_counter(cells: Sequence[str]) -> bool:
    """Numbers of tokens or ids of sentences, which stand before the token."""
    if sum(not cell or bool(_COUNTER.fullmatch(cell)) for cell in cells) >= 0.8 * len(cells):
        return True
    return len(cells) > 3 and sum(before == cell for before, cell in pairwise(cells)) * 2 >= len(cells)


def _tag_column(columns: Sequence[Sequence[str]], least: float, has_tabs: bool) -> int | None:
    """Of the columns of tags, the one with most entities, phrase chunks apart."""
    ranked = []
    for index, cells in enumerate(columns):
        tags = [tag for tag in map(parse_tag, cells) if tag]
        types = [kind for _, kind in tags if kind]
        is_last = index == len(columns) - 1
        is_plainly_outside = ("O" in cells or (has_tabs and "-" in cells)) and (is_last or has_tabs)
        if tags and len(tags) >= least and (types or is_plainly_outside):
            ranked.append(("NP" not in types, len(types), index))
    if ranked:
        return max(ranked)[-1]
    numbers = [cell for cell in columns[-1] if NUMBER.fullmatch(cell) and len(cell) < 4]
    return len(columns) - 1 if numbers and len(numbers) >= least and (has_tabs or len(columns) == 2) else None


def _chosen_columns(text: str, reading: Reading) -> Columns:
    columns = find_columns(text) or find_columns(text, share=0)
    if columns is None:
        raise reading.error("", f"no column holds tags such as O and B-PS. Add them, or {AS_TEXT}.")
    if chosen := reading.options.text_column:
        if not NUMBER.fullmatch(chosen) or not 0 < int(chosen) <= columns.width:
            raise reading.error("", f"it has no column {shown(chosen)}. Give a number from 1 to {columns.width}.")
        reading.used_options.add("text_column")
        columns = Columns(columns.has_tabs, columns.width, int(chosen) - 1, columns.tag)
    if columns.width > 2:
        reading.note(f"Took tokens from column {columns.token + 1} and tags from column {columns.tag + 1}.")
    return columns


def _cut(block: Block, columns: Columns, is_whole_file: bool, reading: Reading) -> Iterator[Block]:
    """Where a first column counts tokens or names sentences, it marks the breaks that blank lines don't."""
    if 0 in (columns.token, columns.tag):
        yield block
        return
    marks = [(_cells(row, columns.has_tabs) or [""])[0] for _, row in block.rows]
    steps = [int(b) - int(a) for a, b in pairwise(marks) if NUMBER.fullmatch(a) and NUMBER.fullmatch(b)]
    counts_tokens = steps.count(1) * 2 > len(marks) - 1 or not is_whole_file
    part, before = Block(block.comments), marks[0]
    for row, mark in zip(block.rows, marks, strict=True):
        restarts = mark == marks[0] and mark in ("0", "1")
        if mark and mark != before and (restarts or not counts_tokens):
            reading.count(f"line {row[0]}", "Began {sentence} where the first column, not a blank line, marks one")
            yield part
            part = Block()
        part.rows.append(row)
        before = mark or before
    yield part


def _parse(number: int, row: str, columns: Columns, reading: Reading) -> tuple[str, str]:
    cells = _cells(row, columns.has_tabs)
    if len(cells) != columns.width:
        raise reading.error(
            f"line {number}",
            f"{shown(row)} doesn't have the {columns.width} columns of the other rows. Give it a token and a tag.",
        )
    is_space = not cells[columns.token].strip() or (columns.width > 3 and set(cells[:-1]) == {"_"})
    return " " if is_space else cells[columns.token], tag_name(f"line {number}", cells[columns.tag], reading)
