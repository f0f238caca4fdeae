"""CoNLL columns: a token and its tag on each row, among any other columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, pairwise

from kattn_core.base.messages import InputError, Message, warning
from kattn_core.corpora.inline import Unmarked, bare
from kattn_core.corpora.lines import Block, blocks, head
from kattn_core.corpora.notes import at, listed, shown
from kattn_core.corpora.options import AS_TEXT
from kattn_core.corpora.reader import HANGUL, CorpusReader
from kattn_core.corpora.tagged import TaggedTokens, add_tagged, aligned, is_character, marks_in, spacing_in
from kattn_core.corpora.tags import (
    NUMBER,
    SYNTAX_TYPES,
    TYPE_CODE,
    are_bare_types,
    are_entity_tags,
    is_tag,
    tag_name,
    with_roles,
)
from kattn_core.text.bio import parse_label

_COMMENT = re.compile(r"#[ #]|#\w+ ?=|-DOCSTART-|[;$][^\t]+$")
_ID = re.compile(r"#+ *(?:sent_id|id) *[=:] *(.+)|## *(\S+)\t")
_TEXT = re.compile(r"(?:#+ *(?i:text) *[=:] *|## *\S+\t|\$)(.+)")
_REMARK = re.compile(r"[#;]* *(?:\w+ *= *|\w+: )?(.*)")
_COUNTER = re.compile(r"(?i)(?:sentence|sent|s|문장)?[ :_#-]{0,3}\d+(?:[-.]\d+)?")
_MODEL_MARKS = frozenset({"<s>", "</s>", "[CLS]", "[SEP]"})
_LONG_SENTENCE = 300
_SAMPLE = 200
_BROKEN_BY_COLUMN = Message("Began {count:,} sentence{count:/s} where a column, not a blank line, marks one ({place}).")
_UNBROKEN = warning("Found no break in the hundreds of rows of {count:,} sentence{count:/s} ({place}).")
_LINES_DIFFER = warning("Followed the $ line in {count:,} sentence{count:/s} whose ; line differs ({place}).")


@dataclass(frozen=True)
class TokenColumns:
    """Where the token and the tag stand among `width` cells."""

    has_tabs: bool
    width: int
    token: int
    tag: int

    def is_comment(self, line: str) -> bool:
        if not _COMMENT.match(line):
            return False
        cells = _cells(line, self.has_tabs)
        is_row = len(cells) == self.width and (is_tag(cells[self.tag]) or NUMBER.fullmatch(cells[self.tag]))
        return not is_row or " " in cells[0] or line.startswith("-DOCSTART-")

    def goes_on(self, block: Block, row: str) -> bool:
        """An empty row ends no sentence whose numbering, or whose text, goes on."""
        table = [_cells(line, self.has_tabs) for line in (*(line for _, line in block.rows[:_LONG_SENTENCE]), row)]
        if len(table) > _LONG_SENTENCE or any(len(cells) != self.width for cells in table):
            return False
        first, last, following = table[0][0], table[-2][0], table[-1][0]
        is_numbered = self.token > 0 and first == "1" and (last != "1" or len(table) == 2)
        is_next = is_numbered and bool(NUMBER.fullmatch(last)) and following == str(int(last) + 1)
        spelled = bare("".join(cells[self.token] for cells in table))
        return is_next or any(spelled in bare(line) for _, line in block.comments)

    def cells(self, row: str, number: int) -> list[str]:
        cells = _cells(row, self.has_tabs)
        if len(cells) != self.width and "\t" not in row:  # a row that was corrected by hand
            cells = _cells(row, has_tabs=False)
        if len(cells) != self.width:
            raise InputError(
                "{row} doesn't have the {count} columns of the other rows. Give it a token and a tag.",
                row=shown(row),
                count=self.width,
            ).at(number)
        if not cells[self.token].strip() or (self.width > 3 and set(cells[:-1]) == {"_"}):
            cells[self.token] = " "
        return cells


def find_columns(text: str, share: float = 0.5) -> TokenColumns | None:
    """The columns, if at least `share` of the first rows hold a token and a tag."""
    sample = [line for line in head(text, 3000) if not _COMMENT.match(line)] or head(text)
    has_tabs = sum("\t" in line.strip() for line in sample) * 2 >= len(sample)
    rows = [_cells(line[:2000], has_tabs) for line in sample]
    widths = Counter(len(row) for row in rows if 1 < len(row) < 30)
    if not widths:
        return None
    width = widths.most_common(1)[0][0]
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    tag = _tag_column(columns, share * len(rows), has_tabs)
    if tag is None:
        return None
    others = [index for index in range(width) if index != tag]
    wordy = [index for index in others if not _is_counter(columns[index])] or others[-1:]
    korean = [index for index in wordy if HANGUL.search("".join(columns[index]))]
    # Parts of speech may be named in Korean, but are few.
    kinds = {index: len(set(columns[index])) for index in korean}
    korean = [index for index in korean if kinds[index] * 2 > max(kinds.values())]
    # A column may repeat each word beside every one of its morphemes.
    token = next((index for index in korean if _repeats(columns[index]) < 0.25), (korean or wordy)[0])
    if share and any(_is_prose(columns[index]) for index in others[: others.index(token) + 1]):
        return None
    has_entities = any(parse_label(cell)[1] for cell in columns[tag])
    if share and not has_entities and any(map(_is_prose, columns)):  # sentences beside O and X, or beside scores
        return None
    return TokenColumns(has_tabs, width, token, tag)


def read(text: str, reader: CorpusReader) -> None:
    columns = _chosen_columns(text, reader)
    filled = (b for b in blocks(text, columns.is_comment, columns.goes_on, reader.limits) if _has_rows(b))
    first = list(islice(filled, _SAMPLE))
    sample = [cells for block in first for cells in _table(block, columns)]
    tokens = [cells[columns.token] for cells in sample]
    is_by_character = all(map(is_character, tokens))
    # Among words, rows with no token are the spaces only if they part a good share of them.
    has_spaces = " " in tokens and (is_by_character or tokens.count(" ") * 5 > len(tokens))
    has_roles = not are_bare_types({cells[columns.tag] for cells in sample})
    sentences = (part for block in chain(first, filled) for part in _cut(block, columns, len(first) == 1, reader))
    tagged = _tagged(sentences, columns, has_spaces, has_roles, reader)
    add_tagged((replace(t, word_starts=None) for t in tagged) if is_by_character and has_spaces else tagged, reader)


def _tagged(
    sentences: Iterator[Block], columns: TokenColumns, has_spaces: bool, has_roles: bool, reader: CorpusReader
) -> Iterator[TaggedTokens]:
    unread: dict[int, set[str]] = {i: {"O"} for i in range(columns.width) if i not in (columns.token, columns.tag)}
    for block in sentences:
        table = _table(block, columns)
        written = [cells[columns.tag] for cells in table]
        tags = written if has_roles else with_roles(written, reader)
        for (number, _), cells, tag in zip(block.rows, table, tags, strict=True):
            with at(number):
                cells[columns.tag] = tag = tag_name(tag, reader)
                _check_token(cells[columns.token], tag, has_spaces)
            for index, values in unread.items():
                if cells[index] not in (tag, tag[2:]):
                    values.add(cells[index])
        if not has_spaces and (empty := sum(cells[columns.token] == " " for cells in table)):
            reader.count(Message("Set aside {count:,} row{count:/s} with no token ({place})."), block.number, empty)
            table = [cells for cells in table if cells[columns.token] != " "] or table
        if len(table) > _LONG_SENTENCE and not block.comments:
            reader.count(_UNBROKEN, block.number)
        yield _sentence(block, list(zip(*table, strict=True)), columns, has_spaces, reader)
    for index, values in unread.items():
        if are_entity_tags(values) or (not has_roles and "B" in values and values <= {"B", "I", "O"}):
            raise InputError(
                "columns {first} and {second} both hold entity tags, such as {tags}. Remove the one not to be used.",
                first=min(index, columns.tag) + 1,
                second=max(index, columns.tag) + 1,
                tags=listed(sorted(values - {"O"})[:3]),
            )


def _check_token(token: str, tag: str, has_spaces: bool) -> None:
    if token == " " and not has_spaces and parse_label(tag)[0] in "BS":
        raise InputError("the row has no token. Add or remove it.")
    if token in _MODEL_MARKS:
        raise InputError("{token} is a model's mark, not text. Put a blank line in its place.", token=shown(token))


def _sentence(
    block: Block, cells: Sequence[Sequence[str]], columns: TokenColumns, has_spaces: bool, reader: CorpusReader
) -> TaggedTokens:
    tokens, tags = cells[columns.token], cells[columns.tag]
    others = [column for index, column in enumerate(cells) if index not in (columns.token, columns.tag)]
    comments = [comment for _, comment in block.comments]
    id = next((match[1] or match[2] for match in map(_ID.match, comments) if match), "").strip()
    texts = [match[1].strip() for match in map(_TEXT.match, comments) if match] or spacing_in(tokens, others)
    remarks = [comment.lstrip("#;").strip() for comment in comments if not _TEXT.match(comment)]
    remarks = [match[1] for match in map(_REMARK.match, remarks) if match and match[1] != match[0]] + remarks
    remarks += [column[0] for column in others if " " in column[0]]
    remarks += [" ".join(word for word, _ in groupby(words) if word) for words in cells[: columns.token]]
    tagged = aligned(block.number, tokens, tags, id, texts=texts, remarks=remarks, has_spaces=has_spaces, reader=reader)
    if not any(comment.startswith("$") for comment in comments):
        return tagged
    # In the 2016 contest's layout the $ line is the annotation, and may mark part of a morpheme.
    marks = tagged.marks or Unmarked(tagged.text, [])
    if any(comment.startswith("; ") and bare(comment[1:]) != bare(marks.text) for comment in comments):
        reader.count(_LINES_DIFFER, block.number)
    starts = tagged.word_starts if marks.text == tagged.text else None
    return TaggedTokens(block.number, marks.text, None, tags, id, marks, starts)


def _has_rows(block: Block) -> bool:
    """Two texts above one set of rows, or one above none, mean that a sentence is missing."""
    texts = [number for number, line in block.comments if _TEXT.match(line)]
    marked = [number for number, line in block.comments if marks_in([line])]
    for numbers in (texts, marked):
        if len(numbers) > (1 if block.rows else 0):
            raise InputError("no rows follow this sentence. Restore them, or remove the line.").at(numbers[0])
    return bool(block.rows)


def _table(block: Block, columns: TokenColumns) -> list[list[str]]:
    return [columns.cells(row, number) for number, row in block.rows]


def _cells(line: str, has_tabs: bool) -> list[str]:
    if has_tabs:
        return [cell.strip(" ") for cell in line.rstrip("\t ").split("\t", 30)]
    if " -X- _ " in line:  # Label Studio's, whose types may hold spaces
        return line.strip().split(" ", 3)
    return re.split("[\t ]+", line.strip("\t "), maxsplit=30)


def _is_prose(cells: Sequence[str]) -> bool:
    return sum(" " in cell and not _COUNTER.fullmatch(cell) and not is_tag(cell) for cell in cells) * 2 >= len(cells)


def _is_counter(cells: Sequence[str]) -> bool:
    """Numbers of tokens or ids of sentences, which stand before the token."""
    if sum(not cell or bool(_COUNTER.fullmatch(cell)) for cell in cells) >= 0.8 * len(cells):
        return True
    return len(cells) > 3 and _repeats(cells) >= 0.5


def _repeats(cells: Sequence[str]) -> float:
    return sum(before == cell or not cell for before, cell in pairwise(cells)) / len(cells)


def _tag_column(columns: Sequence[Sequence[str]], least: float, has_tabs: bool) -> int | None:
    """Of the columns of tags, the one with most entities, phrases and parts of speech apart."""
    ranked = []
    for index, cells in enumerate(columns):
        tags = [cell for cell in cells if is_tag(cell) or re.fullmatch(TYPE_CODE, cell)]
        types = [kind for _, kind in map(parse_label, tags) if kind]
        is_last = index == len(columns) - 1
        is_plainly_outside = ("O" in cells or (has_tabs and "-" in cells)) and (is_last or has_tabs)
        is_id = len(types) == len(cells) and all(kind[0].isdecimal() for kind in types)  # S-001
        is_placed = has_tabs or is_last or len(cells) > 1  # not a word such as E-Mart in a lone sentence
        if tags and len(tags) >= least and (types or is_plainly_outside) and is_placed and not is_id:
            ranked.append((SYNTAX_TYPES.isdisjoint(types), len(types), index))
    if ranked:
        return max(ranked)[-1]
    numbers = [cell for cell in columns[-1] if NUMBER.fullmatch(cell) and len(cell) < 4]
    return len(columns) - 1 if numbers and len(numbers) >= least and (has_tabs or len(columns) == 2) else None


def _chosen_columns(text: str, reader: CorpusReader) -> TokenColumns:
    columns = find_columns(text) or find_columns(text, share=0)
    if columns is None:
        raise InputError("no column holds tags such as O and B-PS. Add them. {advice}", advice=AS_TEXT)
    if chosen := reader.options.text_column:
        if not NUMBER.fullmatch(chosen) or not 0 < int(chosen) <= columns.width:
            raise InputError("it has no column {name}. Give 1 to {last}.", name=shown(chosen), last=columns.width)
        reader.used_options.add("text_column")
        columns = replace(columns, token=int(chosen) - 1)
    if columns.width > 2:
        token, tag = columns.token + 1, columns.tag + 1
        reader.note(Message("Took tokens from column {token} and tags from column {tag}.", token=token, tag=tag))
    return columns


def _cut(block: Block, columns: TokenColumns, is_whole_file: bool, reader: CorpusReader) -> Iterator[Block]:
    """Where a leading column counts tokens or names sentences, it marks the breaks that blank lines don't."""
    left = 0 if any(_TEXT.match(comment) for _, comment in block.comments) else min(columns.token, columns.tag)
    counters = list(zip(*_table(block, columns), strict=True))[:left] if left else []
    starts = sorted({start for marks in counters for start in _sentence_starts(marks, is_whole_file)})
    for start, end in pairwise([0, *starts, len(block.rows)]):
        if start:
            reader.count(_BROKEN_BY_COLUMN, block.rows[start][0])
        yield Block([] if start else block.comments, block.rows[start:end])


def _sentence_starts(marks: Sequence[str], is_whole_file: bool) -> list[int]:
    """The rows at which a sentence's id changes, or at which the count of tokens begins again."""
    filled = [(row, mark) for row, mark in enumerate(marks) if mark]
    changes = [(row, mark) for (_, before), (row, mark) in pairwise(filled) if mark != before]
    changes_seldom = len(changes) * 2 < len(marks)
    # Between blank lines, a plain number that repeats counts the words of morphemes.
    may_be_id = any(map(str.isdecimal, marks[0])) and (is_whole_file or not marks[0].isdecimal())
    if changes_seldom and may_be_id:
        return [row for row, _ in changes]
    return [row for row, mark in changes if mark == marks[0] and mark in ("0", "1")]
