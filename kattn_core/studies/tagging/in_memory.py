"""Texts that a program holds, to a frame of their names. Nothing is read from disk or written there."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress
from kattn_core.corpora import ReadOptions, read_corpus
from kattn_core.corpora.fields import Record, text_field, text_of
from kattn_core.corpora.notes import FilePart, listed
from kattn_core.corpora.reader import CorpusReader
from kattn_core.loading.inputs import as_messages
from kattn_core.model.model import Model
from kattn_core.store.journal import Journal
from kattn_core.studies.tagging.chunks import model_notes, tagged_chunks
from kattn_core.studies.tagging.rows import RowShape
from kattn_core.studies.tagging.texts import in_chunks
from kattn_core.text.sentence import Corpus, GivenText


def corpus_of(texts: Any, options: ReadOptions) -> Corpus:
    """Each text is taken as it is: nothing in it is read as a label."""
    if isinstance(texts, Path):
        return read_corpus(texts, options, takes_all=True)
    if isinstance(texts, Corpus):
        if options != ReadOptions():
            raise InputError("A corpus has been read already. Give text_column and keep_paragraphs to read_corpus.")
        return texts
    rows = _rows(texts)
    records = [Record(number, fields) for number, (_, fields) in enumerate(rows, 1)]
    reader = CorpusReader("the texts", options)
    reader.begin(FilePart(reader.name, unit="row"))
    with reader.placing_errors():
        is_bare = not options.text_column and all(record.fields.keys() == {"text"} for record in records)
        name = "text" if is_bare or not records else text_field(records, reader)
        for record, (row, _) in zip(records, rows, strict=True):
            text, others = text_of(record, name), {key: part for key, part in record.fields.items() if key != name}
            reader.add_plain(text, record.number, record.id, GivenText(text, "", row, others))
    return reader.finish() if reader.sentences else Corpus(reader.name, ())


def names_frame(model: Model, corpus: Corpus, progress: Progress) -> pd.DataFrame:
    """Its notes are in `attrs`, and those that are warnings are raised as Python's too."""
    chunks = list(in_chunks(corpus))
    notes = [*as_messages(corpus.notes), *model_notes(model, chunks, len(corpus), corpus.has_words, progress)]
    for note in notes:
        if note.level == "warning":
            warnings.warn(str(note), stacklevel=4)
    shape = RowShape.of(corpus)
    tagged = tagged_chunks(model, chunks, len(corpus), Journal(), progress)
    rows = [row for texts in tagged for text in texts for row in shape.name_rows(text)]
    frame = pd.DataFrame(rows, columns=shape.name_header)
    frame.attrs["notes"] = list(map(str, notes))
    return frame.astype({"name": str, "type": str, "start": int, "end": int, "confidence": float})


def _rows(texts: Any) -> list[tuple[Hashable, dict[str, Any]]]:
    """Each row's label in the index, or its place from 0, and its fields."""
    if isinstance(texts, str):
        texts = [texts]
    if isinstance(texts, pd.Series):
        texts = texts.to_frame("text")
    if isinstance(texts, pd.DataFrame):
        if not texts.columns.is_unique:
            raise InputError("Two columns share a name among {names}. Rename one.", names=listed(texts.columns))
        return list(zip(texts.index, map(_fields, texts.to_dict("records")), strict=True))
    if isinstance(texts, Mapping | bytes) or not isinstance(texts, Iterable):
        raise InputError(
            "Can't read texts from this {kind}. Give a string, a list, a DataFrame, or one split of a data set.",
            kind=type(texts).__name__,
        )
    return list(enumerate(_fields(item if isinstance(item, Mapping) else {"text": item}) for item in texts))


def _fields(row: Mapping[Any, Any]) -> dict[str, Any]:
    """pandas has several ways to say that a value is missing."""
    return {name: None if pd.isna(value) is True else value for name, value in row.items()}
