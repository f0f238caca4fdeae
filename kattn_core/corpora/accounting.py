"""Accounting for the fields that a reader didn't use: metadata is noted, and labels are refused by name."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message
from kattn_core.corpora.fields import TOKEN_NAMES, Record, field_names, plain_name
from kattn_core.corpora.inline import KNOWN_MARK, bare, has_other_marks, unmark
from kattn_core.corpora.notes import listed, shown
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.spans import TYPE_NAMES, excerpts, is_span, offsets_of, type_of
from kattn_core.corpora.tags import TYPE_CODE, TYPE_NAME, are_entity_tags
from kattn_core.text.sentence import Sentence

_ENTITY_FIELD = re.compile(
    rf"(?i:.*entit.*|개체.*|(?:gold|fine|coarse)?(?:ner|ne|ents?|spans?|mentions?|slots?)(?:tags?|labels?|ids?|list)*"
    r"|people|places|locations|companies|orgs"
    rf"|(?!date|dt|loc|장소|사람){TYPE_NAME}s?)"  # a date or a location is most often the record's own
)
_NAME_FIELD = re.compile("words?|names?|단어|이름")
# Other layers of annotation have offsets and labels of their own.
OTHER_LAYER = re.compile(r"[ux]?pos(?:tag.*)?|morp.*|chunk.*|words?|tokens?|lemmas?|dp|dep.*|srl|wsd|za|relations?")
_NOT_GOLD = re.compile(r"pred.*|confidences?|suggestions?|versions|title|summary|qas|answers|comments")
_METADATA = re.compile(r"meta.*|info|history|authors?|speakers?|annotators?")
_BOOKKEEPING = re.compile(r".*(?:id|index|age|count|year|month|day)")
_VERDICT_FIELD = re.compile(r"answer|.*(?:status|state|review|verdict|decision|검수|상태).*")
_REJECTION = re.compile(r"(?i)(?:is|was)?(?:reject|ignor|discard|skipp?|cancell?|delet)(?:ed?)?|반려|폐기|불합격")
_ACCEPTANCE = re.compile(r"(?:is|was)?(?:accept|approv)(?:ed)?")
_TYPE = re.compile(TYPE_NAME)


class Claim(NamedTuple):
    """What a value says of the text: a name, a pair of offsets, or a sequence of tags.

    Metadata can look like a claim that isn't sure, so those count only if most records make them.
    """

    content: Hashable
    is_sure: bool


def account_for(records: Sequence[Record], read: Collection[str | None], first: int, reader: CorpusReader) -> None:
    """Check what is not among the fields `read`, given that the records made the sentences from `first` on."""
    made: dict[int, list[Sentence]] = {}
    unread = [name for name in field_names(records) if name not in read]
    for sentence, place in zip(reader.sentences[first:], reader.places[first:], strict=True) if unread else ():
        made.setdefault(place.number, []).append(sentence)
    records = [record for record in records if record.number in made]
    # Tokens take their spacing from whichever field they spell.
    if unread := [name for name in unread if any(r.fields.get(name) != made[r.number][0].text for r in records)]:
        reader.note(Message("Columns that were not read: {names}.", names=listed(unread)))
    if reader.options.format != "json":
        check_fields(records, read, made, reader)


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
    has_type = isinstance(item, dict) and any(plain_name(name) in TYPE_NAMES for name in item)
    return (has_type or _has_known_type(_values(item))) and bool(excerpts(_values(item), text))


def _claims(name: str, value: Any, text: str, is_named: bool = False) -> Iterator[Claim]:
    """`is_named` if a field around this one is named for entities."""
    name = plain_name(name)
    if _NOT_GOLD.fullmatch(name):
        return
    if _METADATA.fullmatch(name) or (OTHER_LAYER.fullmatch(name) and isinstance(value, str)):
        yield from (claim for claim in _claims("", value, text, is_named) if claim.is_sure)
        return
    is_named = is_named or bool(_ENTITY_FIELD.fullmatch(name))
    if isinstance(value, str):
        yield from _claims_of_string(name, value, text, is_named)
    elif isinstance(value, list | tuple) and value:
        yield from _claims_of_list(name, value, text, is_named)
    elif isinstance(value, dict) and is_span(value):
        yield _claim_of_entity(value, text, is_sure=is_named or bool(excerpts(_values(value), text)))
    elif isinstance(value, dict) and value:
        # Names by their types, or types by their names.
        parts = [part for key, part in value.items() if not _NOT_GOLD.fullmatch(plain_name(key))]
        grouped = [item for part in parts for item in (part if isinstance(part, list) else [part])]
        for names in (list(value), grouped):
            if names and len(excerpts(names, text)) * 2 > len(names):
                yield from (Claim(bare(found), False) for found in excerpts(names, text))
        if spread := _spread_entity(value, text):
            yield spread[1]
        yield from (claim for key, part in value.items() for claim in _claims(key, part, text, is_named))


def _claims_of_string(name: str, value: str, text: str, is_named: bool) -> Iterator[Claim]:
    marks = unmark(value)
    if marks.spans and (KNOWN_MARK.search(value) or bare(marks.text) == bare(text)):
        yield from (Claim(bare(marks.text[span.start : span.end]), True) for span in marks.spans)
    elif len(tags := value.replace(",", " ").split()) > 1 and are_entity_tags(tags):
        yield Claim(tuple(tags), True)
    elif len(tags) > 1 and all(tag.isdecimal() and len(tag) < 3 for tag in tags):
        yield from _claims_of_list(name, [int(tag) for tag in tags], text, is_named)
    elif is_named or re.search(rf"\b{TYPE_NAME}\b", value[:1000]) or has_other_marks(value):
        parts = _parts(value)
        names = excerpts(parts, text) if is_named or len(parts) > 1 else []
        yield from (Claim(bare(found), False) for found in names)
        has_offsets = re.search(rf"\d\W+\d+\W+{TYPE_NAME}|{TYPE_NAME}\W+\d+\W+\d", value[:1000])
        if has_offsets or (name == "entity" and not names):
            yield Claim(value, False)


def _claims_of_list(name: str, items: Sequence[Any], text: str, is_named: bool) -> Iterator[Claim]:
    is_other_layer = OTHER_LAYER.fullmatch(name)
    if all(isinstance(item, str) for item in items):
        has_outside = "O" in items and bool(set(items) - {"O", "X"}) and not is_other_layer
        if are_entity_tags(items) or (has_outside and len(items) > 2):
            yield Claim(tuple(items), True)
            return
    if all(type(item) is int for item in items):
        is_per_token = len(items) >= max(len(text.split()), 2) and len(set(items)) < len(items)
        if is_named or (is_per_token and not is_other_layer and re.search("tag|label|target|gold|^y$", name)):
            yield Claim(tuple(items) if items[1:] == [len(text)] else _pattern(items), False)
        return
    # Tokens may carry their own tags, as objects or as pairs.
    for column in zip(*(values for item in items if (values := _values(item))), strict=False):
        if are_entity_tags(column) and not all(_has_known_type([cell]) for cell in column):
            yield Claim(tuple(map(str, column)), True)
            return
    for item in items:
        if is_other_layer and not (isinstance(item, dict) and re.fullmatch(TYPE_CODE, str(type_of(item)))):
            continue
        named = item.items() if isinstance(item, dict) else (("", value) for value in _values(item))
        values = [value for key, value in named if not _BOOKKEEPING.fullmatch(plain_name(key))]
        numbers = sum(type(value) is int and 0 <= value <= len(text) for value in values)
        words = [value for value in values if isinstance(value, str) and 0 < len(value) < 60]
        quotes = excerpts(words, text)
        if is_span(item) or is_mention(item, text) or (is_named and offsets_of(item)):
            yield _claim_of_entity(item, text, is_sure=True)
        elif (numbers > 1 and words) or 0 < len(quotes) < len(words) < 4:
            yield _claim_of_entity(item, text, is_sure=False)
        else:
            yield from _claims("", item, text, is_named)


def _values(item: object) -> Sequence[Any]:
    if isinstance(item, dict):
        return list(item.values())
    return item if isinstance(item, list | tuple) else ()


def _parts(value: str) -> list[str]:
    return [part.strip() for part in re.split(r"[,;|:/()\[\]{}<>\"'=\n]", value[:1000])]


def _claim_of_entity(item: Any, text: str, is_sure: bool) -> Claim:
    quotes = excerpts(_values(item), text)
    content = bare(quotes[0]) if quotes else offsets_of(item)
    kind = type_of(item) if is_span(item) else None
    return Claim((content, kind) if isinstance(kind, str) else content, is_sure)


def _spread_entity(fields: Mapping[str, Any], text: str) -> tuple[str, Claim] | None:
    """An entity that is written across columns, and the column of its type."""
    codes = [name for name, value in fields.items() if isinstance(value, str) and re.fullmatch(TYPE_CODE, value)]
    if not (types := codes or [name for name in fields if plain_name(name) in TYPE_NAMES]):
        return None
    # A title beside a category is metadata.
    names = [value for name, value in fields.items() if codes or _NAME_FIELD.fullmatch(plain_name(name))]
    if quotes := excerpts([part for name in names if isinstance(name, str) for part in _parts(name)], text):
        return types[0], Claim(bare(quotes[0]), False)
    offsets = offsets_of({name: value[0] if value and type(value) is list else value for name, value in fields.items()})
    return (types[0], Claim(offsets, False)) if offsets and offsets[0] < offsets[1] <= len(text) else None


def _has_known_type(values: Sequence[object]) -> bool:
    return any(isinstance(value, str) and _TYPE.fullmatch(value) for value in values)


def _known(record: Record, read: Collection[str | None], sentences: Sequence[Sentence]) -> set[Hashable]:
    """Every claim that what was read bears out, so that a second copy of the labels is no fault."""
    spans = [(sentence.text, span) for sentence in sentences for span in sentence.spans or ()]
    known: set[Hashable] = {(span.start, span.end) for _, span in spans}
    known |= {bare(text[span.start : span.end]) for text, span in spans}
    known |= {(own, s.type) for text, s in spans for own in ((s.start, s.end), bare(text[s.start : s.end]))}
    known |= {tuple(span.type for _, span in spans), *((0, len(sentence.text)) for sentence in sentences)}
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
        is_not_accepted = value is False and _ACCEPTANCE.fullmatch(plain_name(name))
        if is_not_accepted or (isinstance(verdict, str) and _REJECTION.fullmatch(verdict)):
            raise InputError(
                "{name} is {value}, so the record's labels may not be gold. Remove such records, or that field.",
                name=shown(name),
                value=shown(value),
            )


def _refusal(name: str, value: Any, text: str) -> InputError:
    first = value[0] if isinstance(value, list) else value
    if is_mention(first, text) and not any(
        re.search("(?i)start|begin|offset|pos|span|시작", str(key)) for key in first
    ):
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
