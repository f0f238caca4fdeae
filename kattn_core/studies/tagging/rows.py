"""Tagged texts as rows: one for each name, or one for each text. Both keep the source's other columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from kattn_core.corpora.fields import ID_NAMES, named
from kattn_core.corpora.inline import KNOWN_MARK
from kattn_core.corpora.offsets import OWN_NAMES_FIELD, UNIT_FIELD, may_be_counted_otherwise
from kattn_core.studies.tagging.texts import CutText
from kattn_core.text.unicode import without_markup

NAME_COLUMNS = ("name", "type", "start", "end", "confidence")
_TEXT_COLUMNS = ("text", "label", "confidence", OWN_NAMES_FIELD, UNIT_FIELD)


@dataclass(frozen=True)
class RowShape:
    """What all the rows of one output have, though their sources differ. `columns` are the sources' other ones."""

    columns: tuple[str, ...] = ()
    has_ids: bool = False
    has_files: bool = False
    quotes_names: bool = False

    def widened_for(self, texts: Sequence[CutText]) -> "RowShape":
        given = [text.given for text in texts]
        needs_quotes = (may_be_counted_otherwise(each.text) or KNOWN_MARK.search(each.text) for each in given)
        return RowShape(
            columns=tuple(dict.fromkeys(chain(self.columns, *(each.columns for each in given)))),
            has_ids=self.has_ids or any(text.id for text in texts),
            has_files=self.has_files or any(each.file for each in given),
            quotes_names=self.quotes_names or any(needs_quotes),
        )

    @cached_property
    def kept(self) -> tuple[str, ...]:
        return ("id", *self.columns) if self.has_ids and not named(self.columns, ID_NAMES) else self.columns

    @property
    def _places(self) -> tuple[str, ...]:
        return ("file", "row") if self.has_files else ("row",)

    @property
    def name_header(self) -> list[str]:
        return [*self._renamed(NAME_COLUMNS), *self._places, *NAME_COLUMNS]

    def name_rows(self, text: CutText) -> Iterator[list[Any]]:
        source = self._source(text)
        for span, confidence in text.names():
            name = without_markup(text.given.text[span.start : span.end]).text
            yield [*source, name, span.type, span.start, span.end, confidence]

    def record(self, text: CutText) -> dict[str, Any]:
        """As doccano imports it. Every record has the same keys, since doccano fills a missing one with NaN."""
        names = list(text.names())
        record: dict[str, Any] = {"id": text.id} if self.has_ids else {}
        record |= zip([*self._renamed(_TEXT_COLUMNS), *self._places], self._source(text), strict=True)
        record["text"] = text.given.text
        record["label"] = [[span.start, span.end, span.type] for span, _ in names]
        record["confidence"] = [confidence for _, confidence in names]
        if self.quotes_names:
            record[OWN_NAMES_FIELD] = [text.given.text[span.start : span.end] for span, _ in names]
        return record

    def _renamed(self, ours: tuple[str, ...]) -> list[str]:
        """A source's column that is named like one of `ours` gives way, as source_name."""
        names: list[str] = []
        for name in self.kept:
            if name in (*ours, *self._places):
                while name in (*ours, *self._places, *self.kept, *names):
                    name = f"source_{name}"
            names.append(name)
        return names

    def _source(self, text: CutText) -> list[Any]:
        columns = {"id": text.id or None, **text.given.columns}
        place = {"file": text.given.file, "row": text.given.row}
        return [*map(columns.get, self.kept), *map(place.get, self._places)]
