"""Accounting for the fields that a reader didn't use: metadata is noted, and labels are refused by name."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kattn_core.corpora.fields import TAG_NAMES, TOKEN_NAMES, Record, field_names, plain_name
from kattn_core.corpora.inline import KNOWN_MARK, bare, has_other_marks, unmark
from kattn_core.corpora.notes import listed, shown
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.spans import TYPE_NAMES, excerpts, is_span, offsets_of
from kattn_core.corpora.tags import TYPE_CODE, TYPE_NAME, are_entity_tags
from kattn_core.errors import InputError
from kattn_core.text.sentence import Sentence
from kattn_core.wording import Message

_ENTITY_FIELD = re.compile(
    rf"(?i:.*(?:entit|span|mention|개체).*|(?:gold|fine|coarse)?(?:ner|ne|ents?)(?:tags?|labels?|ids?|list)*|{TYPE_NAME}s?)"
)
_METADATA = re.compile("date|dt|location|loc|장소|사람")  # named like a type, but most often about the record
# Other layers of annotation, which have offsets and labels of their own.
OTHER_LAYER = re.compile(r"[ux]?pos(?:tags?)?|morp.*|chunk.*|words?|tokens?|lemmas?|dp|dep.*|srl|wsd|za|relations?")
_NOT_GOLD = re.compile(r"pred.*|confidences?|suggestions?")
_VERDICT_FIELD = re.compile(r"answer|.*(?:status|state|review|verdict|decision|검수|상태).*")
_REJECTION = re.compile(r"(?i)(?:is|was)?(?:reject|ignor|discard|skipp?|cancell?|delet)(?:ed?)?|반려|폐기|불합격")
_TYPE = re.compile(TYPE_NAME)


class Claim(NamedTuple):
    """What a value says of the text: a name, a pair of offsets, or a sequence of tags.

    Metadata can look like a claim that isn't sure, so those count only if most records make them.
    """

    content: Hashable
    is_sure: bool


def account_for(records: Sequence[Record], read: Collection[str | None], first: int, reader: CorpusReader) -> None:
    """Check what is not among the fields `read`, given that the records made the sentences from `first` on."""
    if not (unread := [name for name in field_names(records) if name not in read]):
        return
    reader.note(Message("Columns that were not read: {names}.", names=listed(unread)))
    if reader.options.format == "json":
        return
    made: dict[int, list[Sentence]] = {}
    for sentence, place in zip(reader.sentences[first:], reader.places[first:], strict=True):
        made.setdefault(place.number, []).append(sentence)
    check_fields([record for record in records if record.number in made], read, made, reader)


def check_fields(
    records: Sequence[Record],
    read: Collection[str | None],
    made: Mapping[int, Sequence[Sentence]],
    reader: CorpusReader,
) -> None:
    """Refuse a field that claims entities other than those of the sentences `made` from its record."""
    filled: Counter[str] = Counter()
    claiming: Counter[str] = Counter()
    suspects: dict[str, tuple[int, InputError]] = {}
    for record in reader.each(records):
        sentences = made.get(record.number, ())
        text = " ".join(sentence.text for sentence in sentences)
        rest = {
            name: value for name, value in record.fields.items() if name not in read and value not in (None, "", [])
        }
        if any(sentence.spans is not None for sentence in sentences):
            _check_accepted(rest)
        found = {name: list(_claims(name, value, text)) for name, value in rest.items()}
        if spread := _spread_entity(rest, text):
            rest, found = rest | {spread[0]: rest}, found | {spread[0]: [spread[1]]}
        filled.update(rest.keys())
        for name, claims in found.items():
            if not claims:
                continue
            claiming[name] += 1
            known = _known(record, read, sentences)
            for claim in claims:
                if claim.content not in known and claim.is_sure:
                    raise _refusal(name, rest[name], text)
                if claim.content not in known and name not in suspects:
                    suspects[name] = record.number, _refusal(name, rest[name], text)
    for name, (number, refusal) in suspects.items():
        if claiming[name] * 2 >= filled[name]:
            reader.number = number
            raise refusal
    for name in field_names(records[:1]):  # a token on each row, beside its whole sentence
        column = [record.fields.get(name) for record in records[:500]]
        if name not in read and "O" in column and are_entity_tags(column):
            raise _refusal(name, column, "")


def is_mention(item: object, text: str) -> bool:
    """A part of `text` with a type, and maybe no offsets."""
    if isinstance(item, dict):
        values = list(item.values())
        has_type = any(plain_name(name) in TYPE_NAMES for name in item) or _has_known_type(values)
        return has_type and bool(excerpts(values, text))
    return isinstance(item, list | tuple) and len(item) < 6 and _has_known_type(item) and bool(excerpts(item, text))


def _claims(name: str, value: Any, text: str, is_named: bool = False) -> Iterator[Claim]:
    """`is_named` if a field around this one is named for entities."""
    name = plain_name(name)
    if _NOT_GOLD.fullmatch(name):
        return
    is_named = is_named or (bool(_ENTITY_FIELD.fullmatch(name)) and not _METADATA.fullmatch(name))
    if isinstance(value, str):
        yield from _claims_of_string(value, text, is_named)
    elif isinstance(value, dict):
        if is_span(value) and (is_named or _has_known_type(_values(value))):
            yield _claim_of_entity(value, text)
        elif spread := _spread_entity(value, text):
            yield spread[1]
        else:
            yield from (claim for key, part in value.items() for claim in _claims(key, part, text, is_named))
    elif isinstance(value, list | tuple) and value:
        yield from _claims_of_list(name, value, text, is_named)


def _claims_of_string(value: str, text: str, is_named: bool) -> Iterator[Claim]:
    marks = unmark(value)
    if marks.spans and (KNOWN_MARK.search(value) or bare(marks.text) == bare(text)):
        yield from (Claim(bare(marks.text[span.start : span.end]), True) for span in marks.spans)
    elif " " in value and are_entity_tags(tags := value.split()):
        yield Claim(tuple(tags), True)
    elif is_named or re.search(rf"\b{TYPE_NAME}\b", value[:1000]) or has_other_marks(value):
        parts = [part.strip() for part in re.split(r"[,;|:/()\[\]{}<>\"'=\n]", value[:1000])]
        if is_named or len(parts) > 1:
            yield from (Claim(bare(part), False) for part in excerpts(parts, text))
        if re.search(rf"\d+\W+\d+\W+{TYPE_NAME}|{TYPE_NAME}\W+\d+\W+\d+", value[:1000]):
            yield Claim(value, False)


def _claims_of_list(name: str, items: Sequence[Any], text: str, is_named: bool) -> Iterator[Claim]:
    if all(isinstance(item, str) for item in items) and are_entity_tags(items):
        yield Claim(tuple(items), True)
        return
    if all(type(item) is int for item in items):
        is_per_token = len(items) >= max(len(text.split()), 2) and len(set(items)) < len(items)
        if is_named or (is_per_token and name in TAG_NAMES):
            yield Claim(_pattern(items), False)
        return
    # Tokens may carry their own tags, as objects or as pairs.
    for column in zip(*(values for item in items if (values := _values(item))), strict=False):
        if are_entity_tags(column) and not all(_has_known_type([cell]) for cell in column):
            yield Claim(tuple(map(str, column)), True)
            return
    for item in () if OTHER_LAYER.fullmatch(name) else items:
        is_typed = _has_known_type(_values(item)) and any(type(value) is int for value in _values(item))
        if is_span(item) or is_mention(item, text) or is_typed or (is_named and offsets_of(item)):
            yield _claim_of_entity(item, text)
        else:
            yield from _claims("", item, text, is_named)


def _values(item: object) -> Sequence[Any]:
    if isinstance(item, dict):
        return list(item.values())
    return item if isinstance(item, list | tuple) else ()


def _claim_of_entity(item: Any, text: str) -> Claim:
    quotes = excerpts(_values(item), text)
    return Claim(offsets_of(item) or (bare(quotes[0]) if quotes else None), True)


def _spread_entity(fields: Mapping[str, Any], text: str) -> tuple[str, Claim] | None:
    """An entity that is written across columns, and the column of its type."""
    types = [name for name, value in fields.items() if _has_known_type([value])]
    # A title beside the category 인물 is metadata.
    is_code = any(re.fullmatch(TYPE_CODE, fields[name]) for name in types)
    names = [value for name, value in fields.items() if is_code or plain_name(name) in ("word", "name", "단어", "이름")]
    if types and (quotes := excerpts(names, text)):
        return types[0], Claim(bare(quotes[0]), False)
    types += [name for name in fields if plain_name(name) in TYPE_NAMES]
    firsts = {name: value[0] if isinstance(value, list) and value else value for name, value in fields.items()}
    if types and (offsets := offsets_of(firsts)) and offsets[0] < offsets[1] <= len(text):
        return types[0], Claim(offsets, False)
    return None


def _has_known_type(values: Sequence[object]) -> bool:
    return any(isinstance(value, str) and _TYPE.fullmatch(value) for value in values)


def _known(record: Record, read: Collection[str | None], sentences: Sequence[Sentence]) -> set[Hashable]:
    """Every claim that what was read bears out, so that a second copy of the labels is no fault."""
    spans = [(sentence.text, span) for sentence in sentences for span in sentence.spans or ()]
    known: set[Hashable] = {(span.start, span.end) for _, span in spans}
    known |= {bare(text[span.start : span.end]) for text, span in spans}
    known.add(tuple(span.type for _, span in spans))
    for name, items in record.fields.items():
        is_tags = name in read and plain_name(name) not in TOKEN_NAMES and isinstance(items, list)
        if is_tags and all(isinstance(item, str | int) for item in items):
            known |= {tuple(items), _pattern(items)}
    return known


def _pattern(tags: Sequence[Hashable]) -> tuple[int, ...]:
    """The same for tags and for the numbers that stand for them."""
    numbers: dict[Hashable, int] = {}
    return tuple(numbers.setdefault(tag, len(numbers)) for tag in tags)


def _check_accepted(fields: Mapping[str, Any]) -> None:
    for name, value in fields.items():
        verdict = plain_name(name) if value is True else value if _VERDICT_FIELD.fullmatch(plain_name(name)) else ""
        if isinstance(verdict, str) and _REJECTION.fullmatch(verdict):
            raise InputError(
                "{name} is {value}, so the record's labels may not be gold. Remove such records, or that field.",
                name=shown(name),
                value=shown(value),
            )


def _refusal(name: str, value: Any, text: str) -> InputError:
    first = value[0] if isinstance(value, list) else value
    if is_mention(first, text) and not any(re.search("(?i)start|begin|offset|pos|span", str(key)) for key in first):
        return InputError(
            "{name} holds entities with no offsets, such as {value}. Give each a start, an end and the name of its "
            "type, not a number, or remove {name}.",
            name=shown(name),
            value=shown(first),
        )
    return InputError(
        '{name} looks like labels, {value}, but was not read. Give the entities once, as "label": [[start, end, type]] '
        'or as "tokens" and "ner_tags", or remove {name}.',
        name=shown(name),
        value=shown(value),
    )
