"""Records whose text is a list of tokens, with tags, spans of tokens, or a tree."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from conllu import Token

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora import trees
from kattn_core.corpora.fields import (
    SURE_TEXT_NAMES,
    TAG_NAMES,
    TOKEN_NAMES,
    Record,
    field_names,
    named,
    plain_name,
    text_field,
    text_of,
)
from kattn_core.corpora.inline import Passage, add_passages
from kattn_core.corpora.notes import at, listed, shown
from kattn_core.corpora.offsets import marks_of
from kattn_core.corpora.options import KLUE_ORDERS
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.tagged import TaggedTokens, add_tagged, aligned, is_character, join_tokens, marks_in, spacing_in
from kattn_core.corpora.tags import are_bare_types, are_entity_tags, tag_name, with_roles
from kattn_core.text.bio import parse_label
from kattn_core.text.sentence import Sentence, Span

Names = list[str | None]


def list_fields(records: Sequence[Record], holds: Callable[[Any], bool]) -> list[str]:
    """The fields where some record has such a list."""
    names = (n for r in records for n, v in r.fields.items() if isinstance(v, list | tuple) and v and holds(v))
    return list(dict.fromkeys(names))


def token_field(records: Sequence[Record]) -> str | None:
    return named(list_fields(records, lambda items: isinstance(items[0], str)), (*TOKEN_NAMES, "text", "sentence"))


def tag_field(records: Sequence[Record], tokens: str | None) -> str | None:
    """Tags that are spelled out come before numbers. Without tokens, numbers are a text's classes."""
    have_roles = list_fields(records[:500], lambda tags: any(tag == "O" or parse_label(str(tag))[1] for tag in tags))
    spelled = [name for name in list_fields(records[:500], are_entity_tags) if name in have_roles]
    spelled = [name for name in spelled if name != tokens and "pred" not in name]
    if tokens is None:
        spelled += list_fields(records[:500], lambda items: len(items) > 1 and all(item == "O" for item in items))
    usual = list_fields(records, lambda items: isinstance(items[0], str | int)) if tokens else []
    return named(spelled, TAG_NAMES) or next(iter(spelled), None) or named(usual, TAG_NAMES)


def texts_of(record: Record) -> list[str]:
    texts = {plain_name(name): value for name, value in record.fields.items() if isinstance(value, str) and value}
    return [texts[name] for name in sorted(SURE_TEXT_NAMES) if name in texts]


def read_tagged(records: Sequence[Record], reader: CorpusReader) -> Names:
    names = field_names(records)
    tokens_name = token_field(records)
    tags_name = tag_field(records, tokens_name)
    if tokens_name is None and tags_name is None:
        raise InputError("none of {names} is a list of tokens. Name that field 'tokens'.", names=listed(names))
    if tokens_name is None:
        tokens_name = _cut_into_tokens(records, str(tags_name), reader)
    if tags_name is None:
        sentences = _untagged(records, tokens_name, reader)
        add_passages([Passage(tagged.number, tagged.text, tagged.id) for tagged in sentences], reader)
    else:
        add_tagged(_tagged(records, [_parallel(each, [tokens_name, tags_name]) for each in records], reader), reader)
    return [tokens_name, tags_name, *(name for name in names if plain_name(name) in SURE_TEXT_NAMES)]


def read_gliner(records: Sequence[Record], reader: CorpusReader) -> Names:
    """Spans count tokens, and include their last."""
    for tagged, record in zip(_untagged(records, "tokenized_text", reader), records, strict=True):
        spans, offsets = [], tagged.offsets or ()
        for mark in marks_of(record.fields.get("ner") or [], tagged.text, record.number):
            if mark.quotes or not 0 <= mark.start <= mark.end < len(offsets):
                raise InputError(
                    "{span} is no stretch of its tokens. Give [first token, last token, type].",
                    span=shown([mark.start, mark.end, mark.type]),
                ).at(record.number)
            spans.append(Span(offsets[mark.start][0], offsets[mark.end][1], mark.type))
        labels = None if record.fields.get("ner") is None else tuple(spans)
        reader.add(Sentence(tagged.text, labels, tagged.id, None, tagged.word_starts), record.number)
    return ["tokenized_text", "ner", "text"]


def read_trees(records: Sequence[Record], reader: CorpusReader) -> Names:
    names = [token_field(records) or "tokens", "head", "deprel"]
    for record in records:
        rows = zip(*_parallel(record, names), strict=True)
        words = [
            Token(line=record.number, form=form, head=head, deprel=str(deprel or "")) for form, head, deprel in rows
        ]
        trees.add_tree(Passage(record.number, next(iter(texts_of(record)), ""), record.id), words, reader)
    return [*names, "sentence", "text", "index", "lemma", "pos"]


def _cut_into_tokens(records: Sequence[Record], tags_name: str, reader: CorpusReader) -> str:
    """Tags beside a plain text are those of its words, or of its characters if they are as many."""
    others = [Record(r.number, {n: v for n, v in r.fields.items() if n != tags_name}) for r in records[:200]]
    name = named(field_names(others), TOKEN_NAMES) or text_field(others, reader)
    for record in records:
        text, tags = text_of(record, name), record.fields.get(tags_name)
        record.fields[name] = list(text) if isinstance(tags, list) and len(tags) == len(text) else text.split()
        if not texts_of(record):
            record.fields["sentence" if name == "text" else "text"] = text
    return name


def _parallel(record: Record, names: Sequence[str]) -> list[list[Any]]:
    """Lists with an item for each token. The first is the tokens."""
    lists: list[Any] = [record.fields.get(name) for name in names]
    with at(record.number):
        for name, items in zip(map(shown, names), lists, strict=True):
            if not isinstance(items, list):
                raise InputError("{name} is {value}, not a list. Correct the record.", name=name, value=shown(items))
            if (count := len(items)) != (due := len(lists[0])):
                raise InputError(
                    "it has {due} tokens but {count} {name}. Give one for each.", due=due, count=count, name=name
                )
        for token in lists[0]:
            if not isinstance(token, str):
                raise InputError("the token {token} is no text. Put it in quotes.", token=shown(token))
    return lists


def _untagged(records: Sequence[Record], name: str, reader: CorpusReader) -> Iterator[TaggedTokens]:
    rows = [_parallel(record, [name]) for record in records]
    return _tagged(records, [[tokens, ["O"] * len(tokens)] for (tokens,) in rows], reader)


def _tagged(records: Sequence[Record], rows: Sequence[list[list[Any]]], reader: CorpusReader) -> Iterator[TaggedTokens]:
    distinct = {token for tokens, _ in rows for token in tokens}
    is_by_character = all(map(is_character, distinct))
    has_spaces = is_by_character or sum(" " in tokens for tokens, _ in rows) * 2 >= len(rows)
    if is_by_character and not distinct & {" ", ""} and not texts_of(records[0]):
        reader.note(Message("Every token is one character and none is a space, so they were joined without spaces."))
    order = None if reader.order else _order_of_marks(records, rows, reader)
    known: dict[str | int, str] = {}
    has_roles = not are_bare_types({str(tag) for _, tags in rows for tag in tags})
    for record, (tokens, written) in zip(records, rows, strict=True):
        tags = written if has_roles else with_roles(written, reader)
        for tag in tags:
            if type(tag) not in (str, int) or tag not in known:
                with at(record.number):
                    known[tag] = tag_name(tag, reader, order)
        tokens, tags, id = [token or " " for token in tokens], [known[tag] for tag in tags], record.id
        if is_by_character and " " in tokens:
            yield TaggedTokens(record.number, *join_tokens(tokens, ""), tags, id, marks_in(texts_of(record)))
            continue
        columns = {n: v for n, v in record.fields.items() if isinstance(v, list) and len(v) == len(tokens)}
        texts = texts_of(record) or spacing_in(tokens, [_as_conllu(name, items) for name, items in columns.items()])
        inner = [part for value in record.fields.values() if isinstance(value, dict) for part in value.values()]
        strings = [value for value in (*record.fields.values(), *inner) if isinstance(value, str)]
        remarks = [string for string in strings if string not in texts]
        tagged = aligned(
            record.number, tokens, tags, id, texts=texts, remarks=remarks, has_spaces=has_spaces, reader=reader
        )
        yield replace(tagged, word_starts=None) if is_by_character else tagged


def _as_conllu(name: str, items: list[Any]) -> list[Any]:
    """spaCy says with true or false, or with the space itself, whether a space follows each token."""
    return ["SpaceAfter=No" if item in (False, "") else "_" for item in items] if "space" in name.lower() else items


def _order_of_marks(
    records: Sequence[Record], rows: Sequence[list[list[Any]]], reader: CorpusReader
) -> Sequence[str] | None:
    """KLUE exported from the hub keeps its inline marks beside the numbers, and they show the order."""
    marked = [marks_in(texts_of(record)) for record in records[:200]]
    types = [{span.type for span in marks.spans} if marks else set() for marks in marked]
    if not any(types) or not all(type(n) is int and 0 <= n <= 12 for _, tags in rows[:200] for n in tags):
        return None
    for name, order in KLUE_ORDERS.items():
        implied = [{order[number][2:] for number in tags} - {""} for _, tags in rows[:200]]
        if sum(marks == tags for marks, tags in zip(types, implied, strict=True)) >= 0.95 * len(types):
            reader.note(Message("Read the numbered tags in the order {name}, which the marks bear out.", name=name))
            return order
    return None
