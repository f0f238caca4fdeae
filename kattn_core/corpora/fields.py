"""Finding the text and the id among the fields of a record or the columns of a table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora.inline import KNOWN_MARK
from kattn_core.corpora.notes import listed, shown
from kattn_core.corpora.options import TEXT_COLUMN
from kattn_core.corpora.reader import CorpusReader
from kattn_core.text.unicode import nfc

SURE_TEXT_NAMES = frozenset({"text", "sentence", "문장", "텍스트"})
TEXT_NAMES = SURE_TEXT_NAMES.union(
    ("texts", "sentences", "sent", "document", "content", "contents", "body", "paragraph", "review", "comment"),
    ("utterance", "form", "본문", "내용", "원문", "예문", "문단", "리뷰", "댓글", "발화"),
)
FIRST_OF_PAIR_NAMES = frozenset({"question", "premise", "original", "sentence1", "query"})
TOKEN_NAMES = ("tokens", "words", "wordform", "token", "chars", "characters", "tokenizedtext", "토큰")
TAG_NAMES = ("nertags", "netags", "ner", "nertag", "tags", "labels", "tag", "label", "태그")
SPAN_NAMES = ("label", "labels", "entities", "spans", "annotations", "ner", "ne", "ents")
ID_NAMES = ("id", "guid", "sentid", "sentenceid", "번호", "문장번호", "연번", "순번", "no")
# Other layers of annotation have offsets and labels of their own.
OTHER_LAYER = re.compile(r"[ux]?pos(?:tag.*)?|morp.*|chunk.*|words?|tokens?|lemmas?|dp|dep.*|srl|wsd|za|relations?")
_DECORATION = re.compile(r"[\s_.*:\-\ufeff\u200b]")
_ADDRESS = re.compile(r"(?:[a-z0-9-]+://|/data/)\S+|\S+\.txt")


@dataclass(frozen=True, slots=True)
class Record:
    """`row` is its index from 0, where that is not its place among the records that are read with it."""

    number: int
    fields: dict[str, Any]
    row: int | None = None

    @property
    def id(self) -> str:
        value = self.fields.get(named(self.fields, ID_NAMES) or "")
        return str(value).strip() if isinstance(value, str | int) else ""


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    return _DECORATION.sub("", nfc(str(name)[:100])).casefold()


def field_names(records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(name for record in records for name in record.fields))


def named(names: Iterable[str], wanted: Sequence[str]) -> str | None:
    """The one of `names` that comes first in `wanted`, however it is spelled."""
    spelled = {plain_name(name): name for name in names}
    return next((spelled[name] for name in wanted if name in spelled), None)


def is_prose(values: Sequence[object]) -> bool:
    """Whether most values are several words, which dates and ids are not."""
    filled = [value for value in values if value not in (None, "")]
    texts = [value[:500].split() for value in filled if isinstance(value, str)]
    return sum(sum(any(map(str.isalpha, word)) for word in words) > 1 for words in texts) * 2 > len(filled)


def text_field(records: Sequence[Record], reader: CorpusReader) -> str:
    if reader.part.rows and reader.part.text_column:
        return reader.part.text_column
    name = reader.part.text_column = _chosen(field_names(records), reader) or _likeliest(records[:200], reader)
    if all(_ADDRESS.fullmatch(str(record.fields.get(name))) for record in records):
        raise InputError(
            "the records hold the addresses of their texts, such as {address}, not the texts. Put each text in place "
            "of its address.",
            address=shown(records[0].fields[name]),
        )
    return name


def _chosen(names: list[str], reader: CorpusReader) -> str | None:
    if not (chosen := reader.options.text_column):
        return None
    reader.used_options.add("text_column")
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    if name := chosen if chosen in names else named(names, [plain_name(chosen)]) or numbered.get(chosen):
        return name
    raise InputError("it has no column {name}. {advice}", name=shown(chosen), advice=_choose_from(names))


def _likeliest(records: Sequence[Record], reader: CorpusReader) -> str:
    """The field that is named like text, else the only one that holds sentences."""
    names = field_names(records)
    sample = {name: [record.fields.get(name) for record in records] for name in names[:1000]}
    texts = [name for name in sample if any(isinstance(value, str) for value in sample[name])]
    prose = [name for name in texts if is_prose(sample[name])]
    if names == ["1"] or (len(names) == 1 and KNOWN_MARK.search(str(sample[names[0]]))):  # "1" has no header
        return names[0]
    known = [name for name in texts if plain_name(name) in TEXT_NAMES]
    known = known or [name for name in names if plain_name(name) in SURE_TEXT_NAMES]  # so that a null names its line
    sure = [name for name in known if plain_name(name) in SURE_TEXT_NAMES]
    known = sure or [name for name in known if name in prose or not prose]
    known = known or [name for name in texts if plain_name(name) in FIRST_OF_PAIR_NAMES]
    if len(known) == 1:
        return known[0]
    if not known and len(prose) == 1:
        name = shown(prose[0])
        reader.note(Message("Took the text from column {name}. {option} names another.", name=name, option=TEXT_COLUMN))
        return prose[0]
    if known or prose:
        raise InputError("several columns could be the text. {advice}", advice=_choose_from(known or names))
    raise InputError("no column looks like sentences. {advice}", advice=_choose_from(names))


def _choose_from(names: Sequence[str]) -> Message:
    return Message("Set {option} to one of {names}.", option=TEXT_COLUMN, names=listed(names))


def text_of(record: Record, name: str) -> str:
    if name not in record.fields:
        raise InputError("the record has no {name}. Add it, or remove the record.", name=shown(name)).at(record.number)
    text = record.fields[name]
    if text is not None and not isinstance(text, str):
        raise InputError(
            "{name} is {value}, which is no text. Put it in quotes.", name=shown(name), value=shown(text)
        ).at(record.number)
    return text or ""
