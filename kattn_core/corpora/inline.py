"""Text with or without inline marks such as <부산:LC>."""

import html
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, pairwise

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora.lines import Line, lines
from kattn_core.corpora.notes import at, shown
from kattn_core.corpora.options import FORMAT, check_length
from kattn_core.corpora.reader import TRIMMED, CorpusReader
from kattn_core.corpora.tags import TYPE_CODE, TYPE_NAME, are_entity_tags
from kattn_core.text.sentence import Sentence, Span
from kattn_core.text.unicode import HTML_TAGS, nfc

_ENDS_SENTENCE = re.compile(r"[.!?…。][\"'”’)\]]*\s*\Z")
_STOP_INSIDE = re.compile(r"[^\W\d]{2}[.!?] +\S")
# Under this line nothing is guessed: every line is labelled, and every < opens a mark.
EXACT_HEADER = "# kattn inline: <text:TAG> marks an entity; &lt; &gt; &amp; stand for < > &"
KNOWN_MARK = re.compile(rf"[^\s<]:{TYPE_CODE}>")
_EXACT_MARK = re.compile(r"<([^<>]*):([^<>:]+)>")
_TYPE = r"[^\W\d][\w.\-/]{0,60}"
_BRACKET = re.compile(rf"<|:({_TYPE})>|>")
_MARK_END = re.compile(rf":({_TYPE})>")
_CAPITALS = re.compile(r"[A-Z][A-Z0-9_.\-/]*")
_UNCLOSED = re.compile(r"<[^<>:]+: ?([A-Z][A-Z_]+)(?![A-Za-z_])")
_WELL_KNOWN = frozenset({"DT", "LC", "OG", "PS", "QT", "TI", "PER", "LOC", "ORG"})
_OTHER_MARKS = re.compile(
    "|".join(
        [
            rf"\S[/|_](?:[BI][-_][A-Z]{{2,}}\b|O(?:\s|$))|\s[BI][-_]{TYPE_CODE}\b",  # 부산/B-LC
            r"\w/(?:NN[GPB]|JK[SOB])\b",  # 부산/NNP
            rf"\t(?:O|[BI][-_]\w+|\w+[-_][BI])$|^\S+ {TYPE_CODE}$|\t{TYPE_CODE}\b|\s\([A-Z]+[*)]$",  # a token a row
            rf"(?:[<\[{{/|\]}})>=]|\w_|[=:] ?[\"']|\]\(){TYPE_CODE}(?![A-Za-z0-9])",  # <LC>, [부산/LC], [부산](LC)
            rf"\]\({TYPE_NAME}\)|\{{{TYPE_NAME}[:|]",  # [부산](지명), {{지명:부산}}
            rf"[:/|] ?{TYPE_NAME}[\]}})]|(?:: |[/|]){TYPE_NAME}>|\({TYPE_CODE}\).{{0,200}}\({TYPE_CODE}\)",
            r"[가-힣][:/|] ?[A-Z_]{3,}[\]}][가-힣]|\]\([a-z_]+\)|\[[a-z_]+ : ",  # types of the user's own
            rf"</(?!(?i:{HTML_TAGS})>)\w+>|<END>",
            r"\d, ?\d+, ?[\"'][^\W\d]|^T\d+\s\S+ \d+ \d+|^[ -]*(?:text|entities|label|start):",  # offsets
        ]
    )
)
_TWICE = re.compile(r"(.{8,500})\W{1,3}\1")
_SAMPLE = 500
_STRAY = Message("Opened each mark at the nearest < in {count:,} sentence{count:/s} with a stray < or > ({place}).")
_KEPT_AS_TEXT = Message(
    "Kept as text what may be a mark in {count:,} sentence{count:/s} ({place}). If it is one, set {option} to inline.",
    count=0,
    place="",
    option=FORMAT,
)


def check_not_wrapped(texts: Sequence[str]) -> None:
    """Wrapped lines that stop inside a sentence are all about as long as the longest, unlike headlines or reviews."""
    unfinished = [text for text in texts[:-1] if not _ENDS_SENTENCE.search(text)]
    width = max(map(len, texts))
    are_full = sum(len(text) >= 0.75 * width for text in unfinished) >= 0.9 * len(unfinished)
    is_prose = any(map(_ENDS_SENTENCE.search, texts))
    if len(unfinished) >= max(3, len(texts) / 2) and are_full and is_prose and any(map(_STOP_INSIDE.search, texts)):
        raise InputError(
            "its lines are wrapped at one width, and break inside sentences, as after {text}. Set {option} to wrapped "
            "to join each paragraph's lines, or to text to read each line alone.",
            text=shown(unfinished[0][-20:]),
            option=FORMAT,
        )


def unwrapped(text: str) -> Iterator[Line]:
    """Each run of lines as one, with the number of its first."""
    for _, run in groupby(lines(text), key=lambda line: bool(line[1].strip())):
        numbers, parts = zip(*run, strict=True)
        yield numbers[0], " ".join(part.strip() for part in parts)


@dataclass(frozen=True, slots=True)
class Passage:
    number: int
    text: str
    id: str = ""


@dataclass(frozen=True, slots=True)
class Unmarked:
    """`is_doubtful` when a stray bracket leaves room for another reading, `is_broken` when a mark never opens."""

    text: str
    spans: list[Span]
    is_doubtful: bool = False
    is_broken: bool = False


def bare(text: str) -> str:
    """For comparing texts that tools have spaced or composed differently."""
    return "".join(nfc(text).split())


def unmark(marked: str, types: Collection[str] | None = None) -> Unmarked:
    """Take out the marks of `types` (default: any). Brackets pair up as they nest, so <<이순신:PS>> keeps one pair."""
    if ">" not in marked:
        return Unmarked(marked, [])
    check_length(marked)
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
    by_text = [Counter(end[1] for end in _MARK_END.finditer(text)) for text in texts if "<" in text]
    counts = Counter(kind for kinds in by_text for kind in kinds.elements())
    capitals = {kind for kind in counts if _CAPITALS.fullmatch(kind)}
    others = counts.keys() - capitals
    are_others_common = sum(not others.isdisjoint(kinds) for kinds in by_text) * 3 >= len(texts)
    if are_others_common and any(counts[kind] > 1 or re.fullmatch(TYPE_NAME, kind, re.I) for kind in others):
        return set(counts)
    if capitals & _WELL_KNOWN or sum(not capitals.isdisjoint(kinds) for kinds in by_text) * 5 >= len(texts):
        return capitals
    return set()


def has_other_marks(text: str) -> bool:
    """Whether `text` is tagged in a way that kattn doesn't read."""
    return bool(_OTHER_MARKS.search(text[:5000])) or are_entity_tags(text[:200].split())


def add_passages(passages: Sequence[Passage], reader: CorpusReader) -> bool:
    """Add texts from any format: labelled if they carry marks, which is returned, else plain."""
    texts, format = [passage.text for passage in passages], reader.options.format
    types = set() if format == "text" else mark_types(texts)
    is_sure = any(re.fullmatch(TYPE_NAME, kind, re.I) for kind in types)
    if format == "inline":
        types = {end[1] for text in texts for end in _MARK_END.finditer(text)}
    elif not is_sure and (reader.takes_all or not _names_several(texts, types)):  # tagging keeps doubtful marks as text
        types = set()
    if not format and not reader.part.rows:
        _check_nothing_else(passages[:_SAMPLE], types, reader)
    is_labelled = bool(types) or format == "inline"
    for passage in passages:
        if not format and "<" in passage.text and any(end[1] not in types for end in _MARK_END.finditer(passage.text)):
            reader.count(_KEPT_AS_TEXT, passage.number)
        if is_labelled and not (reader.streams and ">" not in passage.text):
            with at(passage.number):
                _add_marked(passage, types, reader)
        else:
            reader.add_plain(passage.text, passage.number, passage.id)
    return is_labelled


def _names_several(texts: Sequence[str], types: set[str]) -> bool:
    """A type of the user's own marks different names. The subtitle in <미션:IMPOSSIBLE> goes with one title."""
    marks = {(name, kind) for text in texts for name, kind in _EXACT_MARK.findall(text) if kind in types}
    return len(marks) > len({kind for _, kind in marks})


def read_lines(text: str, reader: CorpusReader, lines_before: int) -> None:
    numbered = unwrapped(text) if reader.options.format == "wrapped" else lines(text, lines_before)
    filled = (Passage(number, line) for number, line in numbered if line.strip())
    passages = list(islice(filled, reader.limits.records + 1))
    reader.limits.check_records(len(passages))
    reader.begin_rows(lambda line: line - 1)
    if not reader.options.format and not reader.part.rows:
        check_not_wrapped([passage.text for passage in passages[:_SAMPLE]])
    if reader.options.format == "text":
        add_passages(passages, reader)
    elif is_exact(passages[0].text):
        for passage in passages[1:]:
            with at(passage.number):
                reader.add(_exactly(passage.text.strip()), passage.number)
    elif add_passages([_marked_half(passage) for passage in passages], reader):
        reader.formats[-1] = "inline"
    reader.part.rows += len(passages)


def is_exact(first_line: str) -> bool:
    return bare(first_line[:100]).startswith("#kattninline")


def _marked_half(passage: Passage) -> Passage:
    """ratsnlp's books write the plain sentence, ␞, and the marked one."""
    plain, separator, marked = passage.text.partition("␞")
    if not separator:
        return passage
    with at(passage.number):
        if bare(plain) not in map(bare, (marked, unmark(marked).text, unmark(marked, mark_types([marked])).text)):
            raise InputError("the marked text is not its plain one, {text}. Correct one of them.", text=shown(plain))
    return Passage(passage.number, marked)


def _check_nothing_else(passages: Sequence[Passage], types: set[str], reader: CorpusReader) -> None:
    """Refuse text that is labelled in another way, or that gives its sentences both with and without marks."""
    capitals = set(filter(_CAPITALS.fullmatch, types))
    plain = [unmark(passage.text, capitals).text for passage in passages]
    tagged = [passage for passage, text in zip(passages, plain, strict=True) if has_other_marks(text)]
    rows = [(passage, bare(text).lstrip(";$#")) for passage, text in zip(passages, plain, strict=True) if capitals]
    twice = [one for (one, text), (other, again) in pairwise(rows) if text == again and one.text != other.text]
    twice += [passage for passage, text in rows if _TWICE.fullmatch(text)]
    advice = Message("To read it as it is, set {option} to {format}.", option=FORMAT, format=reader.formats[-1])
    if len(tagged) * 5 >= len(passages) > 0:
        raise InputError(
            "{text} looks tagged, in a way that kattn doesn't read. Write <text:TAG> marks, or a token and a tag such "
            "as B-PS a row. {advice}",
            text=shown(tagged[0].text),
            advice=advice,
        ).at(tagged[0].number)
    if len(twice) * 5 >= len(passages) > 0:
        raise InputError(
            "{text} is there both with and without its marks. Keep only the marked one.", text=shown(twice[0].text)
        ).at(twice[0].number)


def _add_marked(passage: Passage, types: set[str], reader: CorpusReader) -> None:
    unmarked = unmark(passage.text.strip(), types)
    left = next((match[0] for match in _UNCLOSED.finditer(unmarked.text) if match[1] in types | _WELL_KNOWN), None)
    if left or unmarked.is_broken:
        raise _incomplete(left or passage.text)
    if unmarked.is_doubtful:
        reader.count(_STRAY, passage.number)
    if passage.text != passage.text.strip():
        reader.count(TRIMMED, passage.number)
    reader.add(Sentence(unmarked.text, tuple(unmarked.spans), passage.id), passage.number)


def _exactly(line: str) -> Sentence:
    check_length(line)
    if re.search("[<>]", _EXACT_MARK.sub("", line)):
        raise _incomplete(line)
    text, *rest = map(html.unescape, _EXACT_MARK.split(line))
    spans = []
    for name, kind, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        spans.append(Span(len(text), len(text) + len(name), kind))
        text += name + after
    return Sentence(text, tuple(spans))


def _incomplete(text: str) -> InputError:
    return InputError("a mark is incomplete in {text}. Write each as <text:TAG>.", text=shown(text))
