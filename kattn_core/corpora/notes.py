"""What was set aside or assumed, and where, so that the notes can cover just the sentences that are taken."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kattn_core.base.messages import InputError, Message, first_line, joined, warning

UNREAD_COLUMNS = Message("Columns that were not read as text or labels: {names}.")
_MOST_LISTED = 8
_MOST_ALIKE = 4


def shown(value: object) -> str:
    """A value from the input, short and safe enough for a one-line message."""
    quoted = repr(value)
    return quoted if len(quoted) <= 60 else quoted[:59] + "…"


def listed(values: Iterable[object]) -> str:
    names = [shown(value) for value in values]
    first = ", ".join(names[:_MOST_LISTED])
    if len(names) <= _MOST_LISTED:
        return first
    return Message("{first} and {count:,} more", first=first, count=len(names) - _MOST_LISTED)


@contextmanager
def at(number: int) -> Iterator[None]:
    """Errors raised inside are about that line, row or record."""
    try:
        yield
    except InputError as error:
        error.at(number)
        raise


@contextmanager
def refusing(refusal: Message) -> Iterator[None]:
    """Around a library that has no one class of error for a damaged file. Its own words fill `cause`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or first_line(error)  # the system's words, without the path
        raise InputError(refusal.template, cause=cause) from error


def printable(name: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in name)


@dataclass
class FilePart:
    """A file or a sheet, and what its numbers count. Its batches go on from the `rows` that were read before, and
    keep the `encoding` and `text_column` that were found.
    """

    file: str
    sheet: str = ""
    unit: Literal["line", "row", "record"] = "line"
    rows: int = 0
    encoding: str | None = None
    text_column: str | None = None


class RowNumber(NamedTuple):
    """`part` indexes the parts in the order read. The number 0 stands for the whole part."""

    part: int
    number: int


class ReadingNotes:
    """A counted note is a template with the fields `count` and `place`, which are filled in last."""

    def __init__(self, name: str) -> None:
        self.parts = [FilePart(name)]
        self.of_parts: dict[Message, list[int]] = defaultdict(list)
        self.of_sentences: dict[Message, Counter[RowNumber]] = defaultdict(Counter)
        self.of_skipped: dict[Message, Counter[RowNumber]] = defaultdict(Counter)

    def where(self, place: RowNumber, with_file: bool = True) -> Message:
        part = self.parts[place.part]
        units = {"line": Message("line {n}"), "row": Message("row {n}"), "record": Message("record {n}")}
        pieces = [part.file] if with_file else []
        if part.sheet:
            pieces.append(Message("sheet {name}", name=shown(part.sheet)))
        if place.number:
            pieces.append(Message(units[part.unit].template, n=place.number))
        return joined(pieces)

    def condense(self) -> set[RowNumber]:
        """Keep of each count only what its note will say: the total and the first two places, which are returned."""
        kept = set()
        for counts in (*self.of_sentences.values(), *self.of_skipped.values()):
            places, total = sorted(counts)[:2], counts.total()
            counts.clear()
            counts.update(dict.fromkeys(places[1:], 0) | dict.fromkeys(places[:1], total))
            kept.update(places)
        return kept

    def covering(self, taken: Collection[RowNumber], last: RowNumber | None) -> Iterator[Message]:
        """The notes on the sentences `taken`, and on what was skipped before the `last`, or anywhere if it is None."""
        has_files = len({part.file for part in self.parts[1:]}) > 1
        yield from self._on_files({self.parts[place.part].file for place in taken}, has_files)
        for note, counts in self.of_skipped.items():
            if places := [place for place in counts if last is None or place <= last]:
                yield self._counted(note, counts, places, has_files)
        for note, counts in self.of_sentences.items():
            if places := [place for place in counts if place in taken]:
                yield self._counted(note, counts, places, has_files)

    def _on_files(self, taken: set[str], has_files: bool) -> Iterator[Message]:
        alike: Counter[str] = Counter()
        for note, parts in self.of_parts.items():
            files = taken.intersection(self.parts[part].file for part in parts)
            if files and has_files and files != taken and 0 not in parts:
                alike[note.template] += 1
                if alike[note.template] <= _MOST_ALIKE:
                    yield _like(note, Message("{place}: {message}"), place=listed(sorted(files)), message=note)
            elif files or 0 in parts:
                yield note
        if more := sum(max(0, count - _MOST_ALIKE) for count in alike.values()):
            yield Message("Other files have {count:,} more note{count:/s} like these.", count=more)

    def _counted(self, note: Message, counts: Counter[RowNumber], places: list[RowNumber], has_files: bool) -> Message:
        where = self.where(min(places), has_files)
        if len(places) > 1:
            where = Message("first at {place}", place=where)
        return _like(note, note, **{**note.values, "count": sum(counts[place] for place in places), "place": where})


def _like(note: Message, wording: Message, /, **values: object) -> Message:
    """`wording` filled in, at the level of `note`."""
    build = warning if note.level == "warning" else Message
    return build(wording.template, **values)
