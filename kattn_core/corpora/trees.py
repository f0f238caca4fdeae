"""Dependency trees: KLUE-DP and CoNLL-U, which may hold entities too."""

import re
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter

from conllu import Token, TokenList
from conllu.parser import DEFAULT_FIELDS, parse_comment_line, parse_line

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora import klue
from kattn_core.corpora.inline import Passage
from kattn_core.corpora.lines import Block, blocks, head, lines
from kattn_core.corpora.notes import at, refusing, shown
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.tagged import Offsets, TaggedTokens, add_tagged, located, word_starts
from kattn_core.corpora.tags import NUMBER, TYPE_CODE, tag_name
from kattn_core.text.sentence import Sentence, Word

_KLUE_DP_ROW = re.compile(r"\d+(?:\t[^\t]*){3}\t\d+\t[A-Za-z][\w:]*\s*")
_CONLLU_ROW = re.compile(r"\d+(?:[-.]\d+)?(?:\t[^\t]*){5}\t(?:\d+|_)(?:\t[^\t]*){3}\s*")
_KLUE_DP_FIELDS = ("id", "form", "lemma", "xpos", "head", "deprel")
_ENTITY = re.compile(
    r"(?i:ner?|name|(?:named_?)?entity|ent_?(?:type|iob)_?|ner?_?(?:tag|label|type))=(.*)"
    rf"|(?:\w+=)?([BIESLU][-_]{TYPE_CODE}|{TYPE_CODE}[-_][BI])|([BIESLU]-[\w-]+|O)"
)
_BY_POSITION = Message("Took words by position in {count:,} sentence{count:/s} whose rows differ ({place}).")
_CONTRACTED = Message("Gave all of {count:,} contracted token{count:/s} to each word in it ({place}).")
_MISMATCH = Message("the rows don't spell their sentence, {text}. Restore or correct them.")


def is_klue_dp(text: str) -> bool:
    return _most_rows_match(text, _KLUE_DP_ROW)


def is_conllu(text: str) -> bool:
    return _most_rows_match(text, _CONLLU_ROW)


def read_klue_dp(text: str, reader: CorpusReader) -> None:
    for block in _sentences(text, reader):
        header = klue.header_of(block)
        if block.rows:
            add_tree(header, _rows(block, _KLUE_DP_FIELDS), reader)


def add_tree(passage: Passage, words: Sequence[Token], reader: CorpusReader) -> None:
    """A tree over the words between the spaces of a text. Each has a form, a head, a deprel and its line."""
    forms = [word["form"] for word in words]
    text, number = passage.text or " ".join(forms), passage.number
    offsets = located(forms, text)
    if offsets is None:
        # KLUE's own rows have been through a spreadsheet, which made 3.2 of 3.20.
        offsets = [word.span() for word in re.finditer(r"\S+", text)]
        same = sum(text[start:end] == form for (start, end), form in zip(offsets, forms, strict=False))
        if len(offsets) != len(forms) or same * 2 < len(forms):
            raise InputError(_MISMATCH.template, text=shown(text)).at(number)
        reader.count(_BY_POSITION, number)
    reader.add(Sentence(text, None, passage.id, _tree(words, offsets, number), word_starts(offsets, text)), number)


def read_conllu(text: str, reader: CorpusReader) -> None:
    """If any word has an entity tag, the words without one are outside."""
    sentences = (_conllu_sentence(block, reader) for block in _sentences(text, reader) if block.rows)
    if any(_entity_tag(line.split("\t")) for _, line in lines(text) if not line.startswith("#")):
        add_tagged(sentences, reader)
        return
    for tagged in sentences:
        reader.add(Sentence(tagged.text, None, tagged.id, tagged.words, tagged.word_starts), tagged.number)


def _conllu_sentence(block: Block, reader: CorpusReader) -> TaggedTokens:
    rows, line = TokenList(_rows(block, DEFAULT_FIELDS)), block.number
    words = rows.filter(id=lambda id: isinstance(id, int))
    settings = dict(pair for _, comment in block.comments for pair in parse_comment_line(comment))
    written = _written_tokens(rows, line, reader)
    text = settings.get("text") or "".join(token["form"] + _space_after(token) for token, _ in written).rstrip()
    if (token_offsets := located([token["form"] for token, _ in written], text)) is None:
        raise InputError(_MISMATCH.template, text=shown(text)).at(line)
    offsets: Offsets = []
    for (start, end), (_, parts) in zip(token_offsets, written, strict=True):
        if (inner := located([part["form"] for part in parts], text[start:end])) is None:
            reader.count(_CONTRACTED, line)
        offsets += [(start + left, start + right) for left, right in inner or [(0, end - start)] * len(parts)]
    tree = None if all(word["head"] is None for word in words) else _tree(words, offsets, line)
    with at(line):
        tags, id = [tag_name(word["tag"] or "O", reader) for word in words], settings.get("sent_id") or ""
    return TaggedTokens(line, text, offsets, tags, id, None, word_starts(offsets, text), tree)


def _written_tokens(rows: TokenList, line: int, reader: CorpusReader) -> list[tuple[Token, list[Token]]]:
    """Each token as the text has it, with its words: itself, or those of its range, such as 1-2."""
    written: list[tuple[Token, list[Token]]] = []
    last = 0
    for row in rows:
        match row["id"]:
            case (_, ".", _):
                reader.count(Message("Set aside {count:,} empty node{count:/s}, standing for no text ({place})."), line)
            case (_, "-", int(last)):
                written.append((row, []))
            case number if number <= last:
                written[-1][1].append(row)
            case _:
                written.append((row, [row]))
    for token, words in written:
        if isinstance(token["id"], tuple) and [word["id"] for word in words[:1] + words[-1:]] != list(token["id"][::2]):
            with at(line):
                raise InputError("a range in this sentence overlaps another, or runs past its last word. Correct it.")
    return written


def _space_after(token: Token) -> str:
    return "" if (token["misc"] or {}).get("SpaceAfter") == "No" else " "


def _entity_tag(cells: Sequence[str]) -> str | None:
    """Corpora keep it in any column of a row that the tree leaves free."""
    free = [*cells[3:6], *cells[8:]]
    matches = [match for cell in free for item in cell.strip().split("|") if (match := _ENTITY.fullmatch(item))]
    tags = {match[1] or match[2] or match[3] or "_" for match in matches} - {"_"}
    if len(tags - {"O"}) > 1:
        raise InputError("the word has several entity tags, {tags}. Keep one.", tags=shown(sorted(tags)))
    return min(tags, key=lambda tag: tag == "O", default=None)


def _most_rows_match(text: str, pattern: re.Pattern[str]) -> bool:
    rows = [line for line in head(text) if not line.startswith("#")]
    return bool(rows) and sum(bool(pattern.fullmatch(row)) for row in rows) * 2 >= len(rows)


def _sentences(text: str, reader: CorpusReader) -> Iterator[Block]:
    """An empty row ends no sentence whose numbering goes on."""
    return blocks(text, lambda line: line[0] == "#", lambda _, row: not re.match(r"1[\t-]|0\.", row), reader.limits)


def _rows(block: Block, fields: Sequence[str]) -> list[Token]:
    """Each row's `fields`, and also its line and any entity tag."""
    rows, due = [], 1
    for number, line in block.rows:
        with at(number):
            rows.append(Token(_row(line, fields, due), line=number))
        due += isinstance(rows[-1]["id"], int)
    return rows


def _row(line: str, fields: Sequence[str], due: int) -> Token:
    cells = [cell.strip() for cell in line.rstrip().split("\t")]
    if len(cells) != len(fields) or not cells[1]:
        raise InputError(
            "{row} is not a word in {count} columns. Part them by tabs.", row=shown(line), count=len(fields)
        )
    with refusing(Message("the row's number or head is wrong ({cause}). Correct it.")):
        row = parse_line("\t".join(cells), fields)
    row["tag"], index = _entity_tag(cells), shown(cells[0])
    if isinstance(row["id"], tuple) and row["tag"] not in (None, "O"):
        raise InputError("{index} is no single word, but has a tag. Move it to the words.", index=index)
    if not isinstance(row["id"], tuple) and row["id"] != due:
        raise InputError("word {index} stands where word {due} should. Restore the row.", index=index, due=due)
    return row


def _tree(words: Sequence[Token], offsets: Offsets, number: int) -> tuple[Word, ...]:
    last, tree = len(words), []
    for word, (start, end) in zip(words, offsets, strict=True):
        line, head, relation = word["line"], str(word["head"]), word["deprel"]
        if not word["form"].strip():
            raise InputError("a word is blank. Restore it, or remove it from the tree.").at(line)
        if not NUMBER.fullmatch(head) or int(head) > last:
            raise InputError("the head {head} is no word here. Give 0 to {last}.", head=shown(head), last=last).at(line)
        if not relation or not relation.isprintable():
            raise InputError("{relation} is no relation. Give one such as nsubj.", relation=shown(relation)).at(line)
        tree.append(Word(start, end, int(head) - 1 if int(head) else None, relation))
    with at(number), refusing(Message("the heads of this sentence run in a circle. Lead them to the root, 0.")):
        TopologicalSorter({index: [word.head] for index, word in enumerate(tree)}).prepare()
    return tuple(tree)
