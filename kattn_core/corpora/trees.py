"""Dependency trees: KLUE-DP and CoNLL-U, which may hold entities too."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message
from kattn_core.corpora import klue
from kattn_core.corpora.lines import Block, blocks, head
from kattn_core.corpora.notes import shown
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.tagged import Offsets, Tagged, add_tagged, joined, located, word_starts
from kattn_core.corpora.tags import ENTITY_LIST, NUMBER, TYPE_CODE, tag_name
from kattn_core.text.sentence import Sentence, Word

_KLUE_DP_ROW = re.compile(r"\d+(?:\t[^\t]*){3}\t\d+\t[A-Za-z][\w:]*\s*")
_CONLLU_ROW = re.compile(r"\d+(?:[-.]\d+)?(?:\t[^\t]*){5}\t(?:\d+|_)(?:\t[^\t]*){3}\s*")
_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")
_SETTING = re.compile(r"#\s*(sent_id|text)\s*=(.*)")
_ENTITY = re.compile(
    r"(?i:ner?|name|(?:named_?)?entity|ent_?(?:type|iob)_?|ner?_?(?:tag|label|type))=(.*)"
    rf"|(?:\w+=)?([BIESLU][-_]{TYPE_CODE}|{TYPE_CODE}[-_][BI])|([BIESLU]-[\w-]+|O)"
)
_ENTITY_COMMENT = re.compile(rf"{ENTITY_LIST.pattern}|.*:{TYPE_CODE}>")


@dataclass(frozen=True)
class Node:
    """A word as its row gives it: `head` counts from 1, and 0 is the root."""

    number: int
    form: str
    head: str
    relation: str
    tag: str | None = None


def is_klue_dp(text: str) -> bool:
    return _most_rows_match(text, _KLUE_DP_ROW)


def is_conllu(text: str) -> bool:
    return _most_rows_match(text, _CONLLU_ROW)


def read_klue_dp(text: str, reader: CorpusReader) -> None:
    for block in _sentences(text, reader):
        header = klue.header_of(block, reader)
        nodes: list[Node] = []
        for index, form, *analyses, parent, relation in _rows(block, 6, reader):
            _check_index(index, len(nodes) + 1)
            if _entity_tag([*analyses[1:], relation]):
                raise InputError("the row holds an entity tag, which KLUE-DP has no column for. Write it as CoNLL-U.")
            nodes.append(Node(reader.number, form, parent, relation))
        if nodes:
            reader.number = header.number
            reader.add(word_tree(header.text, nodes, header.id, reader))


def word_tree(text: str, nodes: Sequence[Node], id: str, reader: CorpusReader) -> Sentence:
    """A tree whose nodes are the words between the spaces of `text`."""
    forms = [node.form for node in nodes]
    text = text or joined(forms, " ")[0]
    offsets = located(forms, text)
    if offsets is None:
        # KLUE's own rows have been through a spreadsheet, which made 3.2 of 3.20.
        offsets = [word.span() for word in re.finditer(r"\S+", text)]
        same = sum(text[start:end] == form for (start, end), form in zip(offsets, forms, strict=False))
        if len(offsets) != len(forms) or same * 2 < len(forms):
            raise _mismatch(text)
        reader.count(Message("Took words by position in {count:,} sentence{count:/s} whose rows differ ({place})."))
    return Sentence(text, None, id, _tree(nodes, offsets, reader), word_starts(offsets, text))


def read_conllu(text: str, reader: CorpusReader) -> None:
    """If any word has an entity tag, the words without one are outside."""
    rows = (cells for block in _sentences(text, reader) for cells in _rows(block, 10, reader))
    if any(_entity_tag([*cells[3:6], *cells[8:]]) for cells in rows):
        add_tagged(_conllu_sentences(text, reader), reader)
        return
    for tagged in _conllu_sentences(text, reader):
        reader.add(Sentence(tagged.text, None, tagged.id, tagged.words, tagged.word_starts))


def _conllu_sentences(text: str, reader: CorpusReader) -> Iterator[Tagged]:
    for block in _sentences(text, reader):
        settings = {match[1]: match[2].strip() for _, line in block.comments if (match := _SETTING.match(line))}
        nodes, tokens = _conllu_nodes(block, reader)
        for reader.number, line in block.comments:
            if _ENTITY_COMMENT.match(line) and not _SETTING.match(line) and not any(node.tag for node in nodes):
                raise InputError("{line} lists entities. Give each word a tag such as NE=B-PS.", line=shown(line))
        reader.number = block.number
        spelled = "".join(f"{form} " if has_space else form for form, has_space, _ in tokens).rstrip()
        sentence = settings.get("text") or spelled
        token_offsets = located([form for form, _, _ in tokens], sentence)
        if token_offsets is None:
            raise _mismatch(sentence)
        offsets: Offsets = []
        for (start, end), (_, _, size) in zip(token_offsets, tokens, strict=True):
            parts = nodes[len(offsets) : len(offsets) + size]
            if len(parts) < size:
                raise InputError("a range in this sentence runs past its last word. Correct it.")
            inner = located([part.form for part in parts], sentence[start:end])
            if inner is None:
                reader.count(Message("Gave all of {count:,} contracted token{count:/s} to each word in it ({place})."))
            offsets += [(start + left, start + right) for left, right in inner or [(0, end - start)] * size]
        if nodes:
            words = None if all(node.head == "_" for node in nodes) else _tree(nodes, offsets, reader)
            tags, id = [node.tag or "O" for node in nodes], settings.get("sent_id", "")
            yield Tagged(sentence, offsets, tags, id, None, word_starts(offsets, sentence), words)


def _conllu_nodes(block: Block, reader: CorpusReader) -> tuple[list[Node], list[tuple[str, bool, int]]]:
    """The words, and the written tokens: each one's form, whether a space follows, and how many words it holds."""
    nodes: list[Node] = []
    tokens = []
    covered = 0
    for index, form, _, *analyses, parent, relation, enhanced, misc in _rows(block, 10, reader):
        tag = _entity_tag([*analyses, enhanced, misc])
        if not index.isdecimal() and tag not in (None, "O"):
            raise InputError("{index} is no single word, but has a tag. Move it to the words.", index=shown(index))
        if _EMPTY_NODE.fullmatch(index):
            reader.number = block.number
            reader.count(Message("Set aside {count:,} empty node{count:/s}, standing for no text ({place})."))
            continue
        span = _RANGE.fullmatch(index)
        _check_index(span[1] if span else index, len(nodes) + 1)
        last = int(span[2]) if span else len(nodes) + 1
        if span and not covered <= len(nodes) < last:
            raise InputError("the range {range} runs backwards or overlaps another. Correct it.", range=index)
        if last > covered:
            tokens.append((form, "SpaceAfter=No" not in misc.split("|"), last - covered))
            covered = last
        if not span:
            nodes.append(Node(reader.number, form, parent, relation, tag and tag_name(tag, reader)))
    return nodes, tokens


def _entity_tag(cells: Sequence[str]) -> str | None:
    matches = [match for cell in cells for item in cell.split("|") if (match := _ENTITY.fullmatch(item))]
    tags = {match[1] or match[2] or match[3] or "_" for match in matches} - {"_"}
    if len(tags - {"O"}) > 1:
        raise InputError("the word has several entity tags, {tags}. Keep one.", tags=shown(sorted(tags)))
    return min(tags, key=lambda tag: tag == "O", default=None)


def _most_rows_match(text: str, pattern: re.Pattern[str]) -> bool:
    rows = [line for line in head(text) if not line.startswith("#")]
    return bool(rows) and sum(bool(pattern.fullmatch(row)) for row in rows) * 2 >= len(rows)


def _sentences(text: str, reader: CorpusReader) -> Iterator[Block]:
    """Blocks, joined again where an empty row fell inside a sentence and the numbering goes on."""
    sentence = None
    for block in blocks(text, lambda line: line.startswith("#"), reader.limits):
        if sentence and not block.comments and not re.match(r"1[\t-]|0\.", block.rows[0][1]):
            sentence.rows += block.rows
            reader.limits.check_records(len(sentence.rows))
            continue
        if sentence:
            yield sentence
        sentence = block
    if sentence:
        yield sentence


def _rows(block: Block, width: int, reader: CorpusReader) -> Iterator[list[str]]:
    for reader.number, row in block.rows:
        cells = [cell.strip() for cell in row.rstrip().split("\t", width)]
        if len(cells) != width or not cells[1]:
            raise InputError("{row} is not a word in {count} columns. Part them by tabs.", row=shown(row), count=width)
        yield cells


def _check_index(index: str, due: int) -> None:
    if index != str(due):
        raise InputError("word {found} stands where word {due} should. Restore the row.", found=shown(index), due=due)


def _mismatch(text: str) -> InputError:
    return InputError("the rows don't spell their sentence, {text}. Restore or correct them.", text=shown(text))


def _tree(nodes: Sequence[Node], offsets: Offsets, reader: CorpusReader) -> tuple[Word, ...]:
    number, last = reader.number, len(nodes)
    for node in reader.each(nodes):
        if not node.form.strip():
            raise InputError("a word is blank. Restore it, or remove it from the tree.")
        if not NUMBER.fullmatch(node.head) or int(node.head) > last:
            raise InputError("the head {head} is no word here. Give 0 to {last}.", head=shown(node.head), last=last)
        if not node.relation or not node.relation.isprintable():
            raise InputError("{relation} is no relation. Give one such as nsubj.", relation=shown(node.relation))
    heads = [int(node.head) - 1 for node in nodes]
    rooted = {-1}
    for index, _ in enumerate(reader.each(nodes)):
        path = set()
        while index not in rooted:
            if index in path:
                raise InputError("the heads of this word run in a circle. Lead them to the root, 0.")
            path.add(index)
            index = heads[index]
        rooted |= path
    reader.number = number
    return tuple(
        Word(start, end, None if parent < 0 else parent, node.relation)
        for node, parent, (start, end) in zip(nodes, heads, offsets, strict=True)
    )
