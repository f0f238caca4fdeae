"""Text with or without inline marks such as <부산:LC>."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kattn_core.corpora.lines import lines
from kattn_core.corpora.reading import Reading, shown
from kattn_core.text.sentence import Span

_TYPE = r"[^\W\d][\w.\-/]{0,60}"
_BRACKET = re.compile(rf"<|:({_TYPE})>|>")
_MARK_END = re.compile(rf":({_TYPE})>")
_CAPITALS = re.compile(r"[A-Z][A-Z0-9_.\-/]*")
_UNCLOSED = re.compile(r"<[^<>:]+: ?([A-Z][A-Z_]+)(?![A-Za-z_])")
_WELL_KNOWN = frozenset({"DT", "LC", "OG", "PS", "QT", "TI", "PER", "LOC", "ORG"})


@dataclass(frozen=True, slots=True)
class Entry:
    place: str
    text: str
    id: str = ""


@dataclass(frozen=True, slots=True)
class Unmarked:
    """`is_doubtful` when a stray bracket leaves room for another reading, `is_broken` when a mark never opens."""

    text: str
    spans: list[Span]
    is_doubtful: bool = False
    is_broken: bool = False


def unmark(marked: str, types: Collection[str] | None = None) -> Unmarked:
    """Take out the marks of `types` (default: any). Brackets pair up as they nest, so <<이순신:PS>> keeps one pair."""
    opened: list[int] = []
    paired_off: int | None = None
    marks: list[tuple[int, int, str]] = []
    removed: list[tuple[int, int]] = []
    is_doubtful = is_broken = False
    for bracket in _BRACKET.finditer(marked):
        if bracket[0] == "<":
            opened.append(bracket.start())
        elif bracket[1] is None or (types is not None and bracket[1] not in types):
            paired_off = opened.pop() if opened else paired_off
        elif (start := opened.pop() if opened else paired_off) is None:
            is_broken = True
        else:
            is_doubtful |= start == paired_off
            marks.append((start, bracket.start(), bracket[1]))
            removed += [(start, start + 1), bracket.span()]
            paired_off = None
    parts, moved, position, length = [], {}, 0, 0
    for start, end in sorted(removed):
        parts.append(marked[position:start])
        length += start - position
        moved[start], position = length, end
    spans = [Span(moved[start], moved[end], kind) for start, end, kind in sorted(marks)]
    is_doubtful |= bool(opened and marks and opened[0] < marks[-1][0])
    return Unmarked("".join(parts) + marked[position:], spans, is_doubtful, is_broken)


def mark_types(texts: Sequence[str]) -> set[str]:
    """The entity types that `texts` are marked with, if any. A title such as <미션:폴아웃> is no mark."""
    found = [_MARK_END.findall(text) for text in texts if "<" in text]
    counts = Counter(kind for kinds in found for kind in kinds)
    capitals = {kind for kind in counts if _CAPITALS.fullmatch(kind)}
    others = counts.keys() - capitals
    if sum(not others.isdisjoint(kinds) for kinds in found) * 3 >= len(texts) and any(counts[k] > 1 for k in others):
        return set(counts)
    if capitals & _WELL_KNOWN or sum(not capitals.isdisjoint(kinds) for kinds in found) * 5 >= len(texts):
        return capitals
    return set()


def add_entries(entries: Sequence[Entry], reading: Reading) -> None:
    """Texts from any format: labelled if they carry marks, else plain."""
    texts = [entry.text for entry in entries]
    types = mark_types(texts)
    if reading.options.format == "inline":
        types = {kind for text in texts for kind in _MARK_END.findall(text)}
    elif reading.options.format == "text":
        types = set()
    for entry in entries:
        if not reading.options.format and "<" in entry.text and set(_MARK_END.findall(entry.text)) - types:
            reading.count(entry.place, "Kept as text what may be a <text:TAG> mark in {sentence}")
        if types or reading.options.format == "inline":
            _add_marked(entry, types, reading)
        else:
            reading.add_plain(entry.place, entry.text, entry.id)


def has_marks(text: str) -> bool:
    return bool(_MARK_END.search(text) and mark_types([line for _, line in lines(text) if line.strip()]))


def read_lines(text: str, reading: Reading) -> None:
    add_entries([Entry(f"line {number}", line) for number, line in lines(text) if line.strip()], reading)


def _add_marked(entry: Entry, types: set[str], reading: Reading) -> None:
    unmarked = unmark(entry.text.strip(), types)
    left = next((found[0] for found in _UNCLOSED.finditer(unmarked.text) if found[1] in types | _WELL_KNOWN), None)
    if left or unmarked.is_broken:
        raise reading.error(
            entry.place, f"a mark is incomplete in {shown(left or entry.text)}. Write each as <text:TAG>."
        )
    if unmarked.is_doubtful:
        reading.count(entry.place, "Opened each mark at the nearest < in {sentence} with a stray < or >")
    if entry.text != entry.text.strip() and unmarked.text:
        reading.count(entry.place, "Trimmed the space around {text}")
    reading.add(entry.place, unmarked.text, unmarked.spans, entry.id)
