"""Tokens with a tag each, from any format, to a sentence with spans."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

from kattn_core.base.messages import InputError, Message, warning
from kattn_core.corpora.inline import KNOWN_MARK, Unmarked, bare, mark_types, unmark
from kattn_core.corpora.notes import at, shown
from kattn_core.corpora.reader import CorpusReader
from kattn_core.text.bio import OUTSIDE, decode, parse_label
from kattn_core.text.sentence import Sentence, Span, Word
from kattn_core.text.unicode import nfc

Offsets = list[tuple[int, int]]
_SPACE = re.compile(r"\s*")
_LANGUAGE = re.compile(r"^(?:ko|en|ja|zh):(?=.)")  # as in WikiANN's ko:부산
_NOT_WRITTEN = re.compile(r"##\w+|[▁Ġ].*|\[(?:CLS|SEP)\]|(?i:<(?:sp|space)>)|.+/(?:NN[GPB]|J[KX][A-Z]?|VV|Noun|Josa)")
ROWS_DIFFER = warning("Followed the rows in {count:,} sentence{count:/s} whose ## line differs ({place}).")
_TAGS_DIFFER = warning("Followed the marks in {count:,} sentence{count:/s} whose tags differ ({place}).")
_MARKS_DIFFER = warning("Followed the tags in {count:,} sentence{count:/s} whose marks differ ({place}).")
_PREFIXED = Message("Took a prefix such as ko: off the tokens of {count:,} sentence{count:/s} ({place}).")
_FROM_MARKS = Message("Took {count:,} sentence{count:/s} from the marked text, not the tokens ({place}).")
_UNSPACED = Message("Found no record of the spacing between the tokens of {count:,} sentence{count:/s} ({place}).")
_ORPHAN = Message("Opened an entity at {count:,} inside tag{count:/s} with no B of the same type before ({place}).")


@dataclass(frozen=True, slots=True)
class TaggedTokens:
    """`offsets` are None if the tokens don't spell `text`, and then its inline `marks`, if any, give the spans."""

    number: int
    text: str
    offsets: Offsets | None
    tags: Sequence[str]
    id: str
    marks: Unmarked | None = None
    word_starts: tuple[int, ...] | None = None
    words: tuple[Word, ...] | None = None


def is_character(token: str) -> bool:
    return len(token) <= 1 or (len(token) <= 4 and len(nfc(token)) == 1)


def join_tokens(tokens: Sequence[str], gap: str) -> tuple[str, Offsets]:
    bounds = accumulate((len(token) + len(gap) for token in tokens), initial=0)
    return gap.join(tokens), [(start, end - len(gap)) for start, end in pairwise(bounds)]


def located(tokens: Sequence[str], text: str) -> Offsets | None:
    """Where each token lies in `text`, or None unless they spell it, spaces apart."""
    offsets, end = [], 0
    for token in map(str.strip, tokens):
        start = space.end() if (space := _SPACE.match(text, end)) else end
        if not text.startswith(token, start):
            # Tokens and text may have passed through different tools, one composing Hangul and one not.
            forms = (nfc(token), unicodedata.normalize("NFD", token))
            if not (token := next((form for form in forms if text.startswith(form, start)), "")):
                return None
        offsets.append((start, start + len(token)))
        end = start + len(token)
    return None if text[end:].strip() else offsets


def marks_in(texts: Iterable[str]) -> Unmarked | None:
    return next((unmark(text, types) for text in texts if ">" in text and (types := mark_types([text]))), None)


def word_starts(offsets: Offsets, text: str) -> tuple[int, ...]:
    return tuple(sorted({start for start, end in offsets if text[start:end].strip()}))


def spacing_in(tokens: Sequence[str], columns: Sequence[Sequence[object]]) -> list[str]:
    """The text, if other columns record its spacing: as SpaceAfter=No, or as each token's start and end."""
    for column in columns:
        if any("SpaceAfter=No" in str(cell) for cell in column):
            gaps = ["" if "SpaceAfter=No" in str(cell) else " " for cell in column]
            return ["".join(token + gap for token, gap in zip(tokens, gaps, strict=True)).rstrip()]
    numbers: list[Sequence[int]] = []
    for column in columns:
        if all(re.fullmatch(r"\d{1,9}|\W?\d{1,9}\W{1,2}\d{1,9}\W?", str(cell)) for cell in column):  # 3, 3-5 or [3, 5]
            numbers += zip(*(map(int, re.findall(r"\d+", str(cell))) for cell in column), strict=False)
    for starts, ends in pairwise(numbers):
        if tokens and all(end - start == len(token) for token, start, end in zip(tokens, starts, ends, strict=True)):
            gaps = ["", *(" " if start > end else "" for end, start in zip(ends, starts[1:], strict=False))]
            return ["".join(gap + token for token, gap in zip(tokens, gaps, strict=True))]
    return []


def aligned(
    number: int,
    tokens: Sequence[str],
    tags: Sequence[str],
    id: str,
    *,
    texts: Sequence[str],
    remarks: Sequence[str],
    has_spaces: bool,
    reader: CorpusReader,
) -> TaggedTokens:
    """Set tokens in their sentence: one of `texts`, or any of the `remarks` beside them that resembles them."""
    if sum(token[2:3] == ":" and bool(_LANGUAGE.match(token)) for token in tokens) * 2 > len(tokens):
        tokens = [_LANGUAGE.sub("", token) for token in tokens]
        reader.count(_PREFIXED, number)
    spelled = bare("".join(tokens))
    texts = [*texts, *(remark for remark in remarks if KNOWN_MARK.search(remark) or _is_their_text(remark, spelled))]
    texts.sort(key=lambda text: text == " ".join(tokens))  # another text may have the true spacing
    marks = marks_in(texts)
    for text in (form for given in texts for form in (given, unmark(given).text)):
        if offsets := located(tokens, text):
            return TaggedTokens(number, text, offsets, tags, id, marks, word_starts(offsets, text))
    if texts and has_spaces and " " in tokens and all(map(is_character, tokens)):
        reader.count(ROWS_DIFFER, number)
        return TaggedTokens(number, *join_tokens(tokens, ""), tags, id, marks)
    # Morphemes need not spell their text (했다 is 하, 았 and 다), so its marks, or its having no entity, must do.
    if marks and _resembles(marks.text, spelled, least=0.3):
        reader.count(_FROM_MARKS, number)
        return TaggedTokens(number, marks.text, None, tags, id, marks, _morpheme_starts(tokens, marks.text))
    if texts and not any(parse_label(tag)[1] for tag in tags) and _resembles(texts[0], spelled, least=0.5):
        return TaggedTokens(number, texts[0], None, tags, id, None, _morpheme_starts(tokens, texts[0]))
    if texts:
        raise InputError(
            "the tokens don't spell their sentence, {text}, so their tags have no place in it. Write its entities "
            "there as <text:TAG>, or remove it to read the tokens alone.",
            text=shown(texts[0]),
        ).at(number)
    if len(pieces := [token for token in tokens if _NOT_WRITTEN.fullmatch(token)]) > 1:
        raise InputError(
            "the token {token} is a subword, a symbol for space, or carries its part of speech. Give the tokens as "
            "they are written.",
            token=shown(pieces[0]),
        ).at(number)
    if not has_spaces:
        reader.count(_UNSPACED, number)
    text, offsets = join_tokens(tokens, "" if has_spaces else " ")
    return TaggedTokens(number, text, offsets, tags, id, None, word_starts(offsets, text))


def add_tagged(sentences: Iterable[TaggedTokens], reader: CorpusReader) -> None:
    """Add a file's sentences."""
    orphans, conflicts, has_b, marked = [], [], False, 0
    for tagged in sentences:
        with at(tagged.number):
            openers = _openers(tagged.tags)
        has_b = has_b or "B" in openers or "S" in openers
        orphans += [tagged.number for role in openers if role in "IE"]
        spans = decode(tagged.tags, tagged.offsets or [(0, 0)] * len(tagged.tags))
        if marks := tagged.marks:
            marked += 1
            types_differ = [span.type for span in marks.spans] != [span.type for span in spans]
            if types_differ:
                conflicts.append(tagged.number)
            if tagged.offsets is None:
                spans = tuple(marks.spans)
                reader.count(_TAGS_DIFFER, tagged.number, types_differ)
            elif _names(marks.text, marks.spans) != _names(tagged.text, spans):
                reader.count(_MARKS_DIFFER, tagged.number)
        reader.add(Sentence(tagged.text, spans, tagged.id, tagged.words, tagged.word_starts), tagged.number)
    if len(conflicts) * 2 > marked:
        raise InputError(
            "the tags and the <text:TAG> marks name other entities in most sentences. Keep one of them."
        ).at(conflicts[0])
    if orphans and not has_b:
        reader.note(Message("The tags are IOB1, in which an I opens an entity."))
        return
    for number in orphans:
        reader.count(_ORPHAN, number)


def _openers(tags: Sequence[str]) -> list[str]:
    """The role of each tag that opens an entity where none of its type is open."""
    roles, open_type = [], ""
    for tag in tags:
        role, kind = (OUTSIDE, "") if tag == OUTSIDE else parse_label(tag)
        if role == "I" and not kind and not open_type:
            raise InputError("this sentence has a bare I with no entity before it. Give that tag its type.")
        if kind and kind != open_type:
            roles.append(role)
        open_type = (kind or open_type) if role in "BI" else ""
    return roles


def _names(text: str, spans: Iterable[Span]) -> list[tuple[str, str]]:
    return [(re.sub("[<>]", "", bare(text[span.start : span.end])), span.type) for span in spans]


def _is_their_text(remark: str, spelled: str) -> bool:
    """A title that is part of the sentence, or a paragraph around it, is not."""
    text = bare(unmark(remark).text)
    return text == spelled or (text not in spelled and spelled not in text and _resembles(text, spelled, least=0.6))


def _resembles(text: str, spelled: str, least: float) -> bool:
    """By letters, since morphemes and their word share few whole syllables."""
    first, second = (unicodedata.normalize("NFD", bare(each[:200])[:100]) for each in (text, spelled))
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    return len(bare(text)) < 3 * len(spelled) and matcher.quick_ratio() >= least and matcher.ratio() >= least


def _morpheme_starts(tokens: Sequence[str], text: str) -> tuple[int, ...]:
    """Where words start, and the morphemes that are written as they are."""
    starts = {start for start, _ in join_tokens(tokens, "")[1]}
    in_words = {word.start() for word in re.finditer(r"\S+", text)}
    for in_tokens, in_text, size in SequenceMatcher(None, "".join(tokens), text).get_matching_blocks():
        in_words |= {in_text + step for step in range(size) if in_tokens + step in starts}
    return tuple(sorted(start for start in in_words if not text[start].isspace()))
