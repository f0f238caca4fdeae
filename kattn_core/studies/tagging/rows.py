"""Tagged texts as rows: one for each name, or one for each text. Both keep the source's other columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kattn_core.corpora.fields import ID_NAMES, named
from kattn_core.corpora.inline import KNOWN_MARK
from kattn_core.corpora.offsets import OWN_NAMES_FIELD, UNIT_FIELD, may_be_counted_otherwise
from kattn_core.studies.tagging.texts import CutText
from kattn_core.text.sentence import Corpus

NAME_COLUMNS = ("name", "type", "start", "end", "confidence")
_TEXT_COLUMNS = ("text", "label", "confidence", OWN_NAMES_FIELD, UNIT_FIELD)


@dataclass(frozen=True)
class RowShape:
    """What all the rows of one output have, though their sources differ. `kept` are the sources' other columns."""

    kept: tuple[str, ...]
    has_ids: bool
    has_files: bool
    quotes_names: bool

    @staticmethod
    def of(corpus: Corpus) -> "RowShape":
        kept = tuple(dict.fromkeys(name for sentence in corpus for name in sentence.columns))
        has_ids = any(sentence.id for sentence in corpus)
        texts = (sentence.given.text if sentence.given else sentence.text for sentence in corpus)
        return RowShape(
            kept=("id", *kept) if has_ids and not named(kept, ID_NAMES) else kept,
            has_ids=has_ids,
            has_files=any(sentence.given and sentence.given.file for sentence in corpus),
            quotes_names=any(may_be_counted_otherwise(text) or KNOWN_MARK.search(text) for text in texts),
        )

    @property
    def _places(self) -> tuple[str, ...]:
        return ("file", "row") if self.has_files else ("row",)

    @property
    def name_header(self) -> list[str]:
        return [*self._renamed(NAME_COLUMNS), *self._places, *NAME_COLUMNS]

    def name_rows(self, text: CutText) -> Iterator[list[Any]]:
        source = self._source(text)
        for span, confidence in text.names():
            yield [*source, text.given.text[span.start : span.end], span.type, span.start, span.end, confidence]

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
