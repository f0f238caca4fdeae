"""Dependency trees: KLUE-DP and CoNLL-U."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kattn_core.corpora import klue
from kattn_core.corpora.lines import Block, blocks, head
from kattn_core.corpora.reading import Reading, shown
from kattn_core.corpora.tagged import NUMBER, Offsets, joined, located
from kattn_core.text.sentence import Word

_KLUE_DP_ROW = re.compile(r"\d+(?:\t[^\t]*){3}\t\d+\t[A-Za-z][\w:]*\s*")
_CONLLU_ROW = re.compile(r"\d+(?:[-.]\d+)?(?:\t[^\t]*){5}\t(?:\d+|_)(?:\t[^\t]*){3}\s*")
_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")
_SETTING = re.compile(r"#\s*(sent_id|text)\s*=(.*)")


@dataclass(frozen=True)
class Node:
    """A word as its row gives it: `head` counts from 1, and 0 is the root."""

    place: str
    form: str
    head: str
    relation: str


def is_klue_dp(text: str) -> bool:
    return _most_rows_match(text, _KLUE_DP_ROW)


def is_conllu(text: str) -> bool:
    return _most_rows_match(text, _CONLLU_ROW)


def read_klue_dp(text: str, reading: Reading) -> None:
    for block in _sentences(text):
        header = klue.header_of(block, reading)
        nodes: list[Node] = []
        for place, (index, form, _, _, parent, relation) in _rows(block, 6, reading):
            _check_index(place, index, len(nodes) + 1, reading)
            nodes.append(Node(place, form, parent, relation))
        if nodes:
            add_word_tree(header.place, header.text, nodes, header.id, reading)


def add_word_tree(place: str, text: str, nodes: Sequence[Node], id: str, reading: Reading) -> None:
    """A tree whose nodes are the words between the spaces of `text`."""
    forms = [node.form for node in nodes]
    text = text or joined(forms, " ")[0]
    offsets = located(forms, text)
    if offsets is None:
        # KLUE's own rows have been through a spreadsheet, which made 3.2 of 3.20.
        offsets = [word.span() for word in re.finditer(r"\S+", text)]
        same = sum(text[start:end] == form for (start, end), form in zip(offsets, forms, strict=False))
        if len(offsets) != len(forms) or same * 2 < len(forms):
            raise _mismatch(place, text, reading)
        reading.count(place, "Took words by their position in {sentence} whose rows spell some differently")
    reading.add(place, text, None, id, _tree(nodes, offsets, reading))


def read_conllu(text: str, reading: Reading) -> None:
    for block in _sentences(text):
        settings = {match[1]: match[2].strip() for _, line in block.comments if (match := _SETTING.match(line))}
        nodes, tokens = _conllu_nodes(block, reading)
        spelled = "".join(form + " " * has_space for form, has_space, _ in tokens).rstrip()
        sentence = settings.get("text") or spelled
        token_offsets = located([form for form, _, _ in tokens], sentence)
        if token_offsets is None:
            raise _mismatch(block.place, sentence, reading)
        offsets: Offsets = []
        for (start, end), (_, _, size) in zip(token_offsets, tokens, strict=True):
            parts = nodes[len(offsets) : len(offsets) + size]
            if len(parts) < size:
                raise reading.error(block.place, "a range in this sentence runs past its last word. Correct it.")
            inner = located([part.form for part in parts], sentence[start:end])
            if inner is None:
                reading.count(parts[0].place, "Gave the whole of {contracted token} to each word inside")
            offsets += [(start + left, start + right) for left, right in inner or [(0, end - start)] * size]
        if nodes:
            reading.add(block.place, sentence, None, settings.get("sent_id", ""), _tree(nodes, offsets, reading))


def _conllu_nodes(block: Block, reading: Reading) -> tuple[list[Node], list[tuple[str, bool, int]]]:
    """The words, and the written tokens: each one's form, whether a space follows, and how many words it holds."""
    nodes: list[Node] = []
    tokens = []
    covered = 0
    for place, (index, form, _, _, _, _, parent, relation, _, misc) in _rows(block, 10, reading):
        if _EMPTY_NODE.fullmatch(index):
            reading.count(place, "Set aside {empty node}, standing for no text")
            continue
        span = _RANGE.fullmatch(index)
        _check_index(place, span[1] if span else index, len(nodes) + 1, reading)
        last = int(span[2]) if span else len(nodes) + 1
        if span and not covered <= len(nodes) < last:
            raise reading.error(place, f"the range {index} runs backwards or overlaps another. Correct it.")
        if last > covered:
            tokens.append((form, "SpaceAfter=No" not in misc.split("|"), last - covered))
            covered = last
        if not span:
            nodes.append(Node(place, form, parent, relation))
    return nodes, tokens


def _most_rows_match(text: str, pattern: re.Pattern[str]) -> bool:
    rows = [line for line in head(text) if not line.startswith("#")]
    return bool(rows) and sum(bool(pattern.fullmatch(row)) for row in rows) * 2 >= len(rows)


def _sentences(text: str) -> Iterator[Block]:
    """Blocks, joined again where an empty row fell inside a sentence and the numbering goes on."""
    sentence = None
    for block in blocks(text, lambda line: line.startswith("#")):
        if sentence and not block.comments and not re.match(r"1[\t-]|0\.", block.rows[0][1]):
            sentence.rows += block.rows
            continue
        if sentence:
            yield sentence
        sentence = block
    if sentence:
        yield sentence


def _rows(block: Block, width: int, reading: Reading) -> Iterator[tuple[str, list[str]]]:
    for number, row in block.rows:
        cells = [cell.strip() for cell in row.rstrip().split("\t")]
        if len(cells) != width or not cells[1]:
            raise reading.error(f"line {number}", f"{shown(row)} is not a word in {width} columns. Part them by tabs.")
        yield f"line {number}", cells


def _check_index(place: str, index: str, expected: int, reading: Reading) -> None:
    if index != str(expected):
        raise reading.error(place, f"word {shown(index)} stands where word {expected} should. Restore the lost row.")


def _mismatch(place: str, text: str, reading: Reading) -> Exception:
    return reading.error(place, f"the rows don't spell their sentence, {shown(text)}. Restore or correct them.")


def _tree(nodes: Sequence[Node], offsets: Offsets, reading: Reading) -> tuple[Word, ...]:
    for node in nodes:
        if not node.form.strip():
            raise reading.error(node.place, "a word is blank. Restore it, or remove it from the tree.")
        if not NUMBER.fullmatch(node.head) or int(node.head) > len(nodes):
            raise reading.error(
                node.place, f"the head {shown(node.head)} is no word of the sentence. Give 0 to {len(nodes)}."
            )
        if not node.relation or not node.relation.isprintable():
            raise reading.error(node.place, f"{shown(node.relation)} is no relation. Give one such as nsubj.")
    heads = [int(node.head) - 1 for node in nodes]
    rooted = {-1}
    for index, node in enumerate(nodes):
        path = set()
        while index not in rooted:
            if index in path:
                raise reading.error(node.place, "the heads of this word run in a circle. Lead them to the root, 0.")
            path.add(index)
            index = heads[index]
        rooted |= path
    return tuple(
        Word(start, end, None if parent < 0 else parent, node.relation)
        for node, parent, (start, end) in zip(nodes, heads, offsets, strict=True)
    )
