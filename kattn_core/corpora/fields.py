"""Finding the text and the id among the fields of a record or the columns of a table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kattn_core.corpora.reading import Reading, listed, shown
from kattn_core.text.unicode import nfc

_SURE_TEXT_NAMES = frozenset({"text", "sentence", "문장", "텍스트"})
TEXT_NAMES = _SURE_TEXT_NAMES.union(
    ("texts", "sentences", "sent", "document", "content", "contents", "body", "paragraph", "review", "comment"),
    ("utterance", "form", "본문", "내용", "원문", "예문", "문단", "리뷰", "댓글", "발화"),
)
ID_NAMES = ("id", "guid", "sentid", "sentenceid", "번호", "문장번호", "연번", "순번", "no")
_DECORATION = re.compile(r"[\s_.*:\-\ufeff\u200b]")


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    fields: dict[str, Any]


def plain_name(name: str) -> str:
    return _DECORATION.sub("", nfc(name)).casefold()


def field_names(records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(name for record in records for name in record.fields))


def named(names: Iterable[str], wanted: Sequence[str]) -> str | None:
    """The one of `names` that comes first in `wanted`, however it is spelled."""
    spelled = {plain_name(name): name for name in names}
    return next((spelled[name] for name in wanted if name in spelled), None)


def is_prose(values: Sequence[object]) -> bool:
    """Whether most values are several words, which dates and ids are not."""
    filled = [value for value in values if value not in (None, "")]
    wordy = sum(isinstance(v, str) and sum(any(map(str.isalpha, w)) for w in v.split()[:20]) > 1 for v in filled)
    return wordy * 2 > len(filled)


def text_field(records: Sequence[Record], reading: Reading) -> str:
    """The field that the user chose, else the one named like text, else the only one that holds sentences."""
    names = field_names(records)
    if chosen := reading.options.text_column:
        reading.used_options.add("text_column")
        if found := chosen if chosen in names else named(names, [plain_name(chosen)]):
            return found
        if numbered := {str(number): name for number, name in enumerate(names, 1)}.get(chosen):
            return numbered
        raise reading.error("", f"it has no column {shown(chosen)}. Set the text column to one of {listed(names)}.")
    sample = {name: [record.fields.get(name) for record in records[:200]] for name in names}
    texts = [name for name in names if any(isinstance(value, str) for value in sample[name])]
    prose = [name for name in texts if is_prose(sample[name])]
    known = [name for name in texts if plain_name(name) in TEXT_NAMES]
    known = known or [name for name in names if plain_name(name) in _SURE_TEXT_NAMES]  # so that a null names its line
    sure = [name for name in known if plain_name(name) in _SURE_TEXT_NAMES]
    known = sure or [name for name in known if name in prose or not prose]
    if len(known) == 1:
        return known[0]
    if not known and len(prose) == 1:
        reading.note(f"Took the text from column {shown(prose[0])}; set the text column (--text-column) for another.")
        return prose[0]
    problem = "several columns could be the text" if known or prose else "no column looks like sentences"
    raise reading.error("", f"{problem}. Set the text column (--text-column) to one of {listed(known or names)}.")


def text_of(record: Record, name: str, reading: Reading) -> str:
    if name not in record.fields:
        raise reading.error(record.place, f"the record has no {shown(name)}. Add it, or remove the record.")
    text = record.fields[name]
    if text is not None and not isinstance(text, str):
        raise reading.error(record.place, f"{shown(name)} is {shown(text)}, which is no text. Put it in quotes.")
    return text or ""


def id_of(record: Record, name: str | None) -> str:
    value = record.fields.get(name or "")
    return str(value).strip() if isinstance(value, str | int) else ""


def note_unread(records: Sequence[Record], read: Iterable[str | None], reading: Reading) -> None:
    if unread := [name for name in field_names(records) if name not in set(read)]:
        reading.note(f"Columns that were not read: {listed(unread)}.")
