"""Files with a token on each row, as a spreadsheet leaves them: with commas, quotes, a title or a header."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence

from kattn_core.base.messages import Message
from kattn_core.corpora import conll, klue, trees
from kattn_core.corpora.fields import TEXT_NAMES, TOKEN_NAMES, plain_name
from kattn_core.corpora.lines import head, lines
from kattn_core.corpora.notes import listed
from kattn_core.corpora.reader import CorpusReader
from kattn_core.text.bio import parse_label, parse_tag

_WITH_QUOTE = re.compile(r'(?<![^\t\n])[^\t\n"]*"[^\t\n]*')
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_COLUMN_NAME = re.compile(
    r"(?i)(?:ner?|bio|iob|entity)?[_ -]?(?:tags?|labels?)|ner?|bio|deprel|태그|라벨|레이블|개체명"
)
_TITLE_LINES = 10
_LONGEST_ROW = 2000
# The first that recognises the rows reads them.
FORMATS: dict[str, tuple[Callable[[str], object], Callable[[str, CorpusReader], None]]] = {
    "conllu": (trees.is_conllu, trees.read_conllu),
    "klue-dp": (trees.is_klue_dp, trees.read_klue_dp),
    "klue": (klue.recognises, klue.read),
    "conll": (conll.find_columns, conll.read),
}


def tidied(text: str, reader: CorpusReader) -> str | None:
    """`text` with tabs and without a title, on the same line numbers; None if its rows are not tokens."""
    sample = "\n".join(line[:_LONGEST_ROW] for line in head(text))
    if _is_table_of_texts(sample):
        return None
    for delimiter in "\t,;":
        if (delimiter == "\t" or delimiter in sample) and format_of(_without_title(_tabbed(sample, delimiter))[0]):
            if delimiter != "\t":
                reader.limits.check_values(text.count(delimiter) + text.count("\n"))
            text, titles = _without_title(_tabbed(text, delimiter))
            if titles:
                reader.note(Message("Set aside the title or column names {lines}.", lines=listed(titles)))
            return text
    return None


def _is_table_of_texts(sample: str) -> bool:
    """Under a header that names a text and no token, short texts beside numbers are no tokens beside tags."""
    names = {plain_name(name.strip('"')) for name in re.split("[\t,;]", sample.partition("\n")[0])}
    has_tags = any(parse_label(cell)[1] for cell in re.split(r"[\s,;]", sample))
    return len(names) > 1 and bool(names & TEXT_NAMES) and not names & {"word", *TOKEN_NAMES} and not has_tags


def format_of(text: str) -> str | None:
    return next((name for name, (recognises, _) in FORMATS.items() if recognises(text)), None)


def as_lines(rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("\t".join(row).replace("\n", " ") for row in rows)


def _tabbed(text: str, delimiter: str) -> str:
    if delimiter != "\t":
        return as_lines(_split(line, delimiter) for _, line in lines(text))
    # A token may be a word in quotes, so it takes more than quotes to show that a spreadsheet added them.
    if '"' not in text or not all(_QUOTED.fullmatch(cell[0]) for cell in _WITH_QUOTE.finditer(text)):
        return text
    insides = {cell[0][1:-1] for cell in _WITH_QUOTE.finditer(text)}
    if any('"' in inside or inside in ("O", "0", "-") for inside in insides) or all(
        "," in inside for inside in insides
    ):
        return _WITH_QUOTE.sub(lambda cell: cell[0][1:-1].replace('""', '"'), text)
    return text


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, strict=True), [])
    except csv.Error:
        return line.rsplit(delimiter, 1)  # a bare quote as the token; anything else fails as a row, by its line


def _without_title(text: str) -> tuple[str, list[str]]:
    """Blank the lines above the first comment or empty row, or down to the column names, and return them too."""
    top = text.split("\n", _TITLE_LINES)
    for index, line in enumerate(top[:_TITLE_LINES]):
        cells = line.split("\t") if "\t" in line else line.split()
        has_tag = any(parse_tag(cell.strip()) for cell in cells[1:])
        is_comment = line.startswith(("## ", "# sent_id", "# text", "# newdoc", "; "))
        is_header = not is_comment and not has_tag and any(_COLUMN_NAME.fullmatch(cell.strip()) for cell in cells[1:])
        ends_title = not line.strip() and index in (1, 2) and " " in top[0].strip()
        if is_comment or is_header or ends_title:
            end = index + 1 if is_header else index
            titles = [title for title in top[:end] if title.strip() and not title.startswith("#")]
            return "\n" * end + "\n".join(top[end:]) if titles else text, titles
        if has_tag or (len(cells) > 1 and (cells[0].isdecimal() or cells[-1].isdecimal())):
            break
    return text, []
