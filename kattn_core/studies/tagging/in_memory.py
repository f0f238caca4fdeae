"""Texts that a program holds, to a frame of their names. Nothing is read from disk or written there."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from kattn_core.base.messages import InputError, Progress
from kattn_core.corpora.fields import Record, text_field, text_of
from kattn_core.corpora.notes import FilePart
from kattn_core.corpora.options import ReadOptions
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.sources import TextStream, read_corpus
from kattn_core.corpora.tables import distinct_names
from kattn_core.model.model import Model
from kattn_core.store.journal import Journal
from kattn_core.studies.tagging.run import Tagger
from kattn_core.text.sentence import Corpus, GivenText


def corpus_of(texts: Any, options: ReadOptions) -> Corpus:
    """A text in memory is taken as it is: nothing in it is read as a label."""
    if isinstance(texts, Path):
        return read_corpus(texts, options)
    if isinstance(texts, Corpus):
        if options != ReadOptions():
            raise InputError("A corpus has been read already. Give text_column and keep_paragraphs to read_corpus.")
        return texts
    reader = CorpusReader("the texts", options)
    reader.begin(FilePart(reader.name, unit="row"))
    rows = _rows(texts, reader)
    records = [Record(number, fields) for number, (_, fields) in enumerate(rows, 1)]
    with reader.placing_errors():
        is_bare = not options.text_column and all(record.fields.keys() == {"text"} for record in records)
        name = "text" if is_bare or not records else text_field(records, reader)
        for record, (row, _) in zip(records, rows, strict=True):
            text, others = text_of(record, name), {key: part for key, part in record.fields.items() if key != name}
            reader.add_plain(text, record.number, record.id, GivenText(text, "", row, others))
    return reader.finish() if reader.sentences else Corpus(reader.name, ())


def names_frame(model: Model, source: Corpus | TextStream, progress: Progress) -> pd.DataFrame:
    """Its notes are in `attrs`, and those that are warnings are raised as Python's too."""
    tagger = Tagger(model, source, progress)
    shape = tagger.survey.shape
    rows = [row for texts in tagger.chunks(Journal()) for text in texts for row in shape.name_rows(text)]
    notes = tagger.notes()
    for note in notes:
        if note.level == "warning":
            warnings.warn(str(note), stacklevel=4)
    frame = pd.DataFrame({name: _column([row[place] for row in rows]) for place, name in enumerate(shape.name_header)})
    frame.attrs["notes"] = list(map(str, notes))
    return frame.astype({"name": str, "type": str, "start": int, "end": int, "confidence": float})


def _column(values: list[Any]) -> pd.Series:
    """Beside a missing value or a fraction, pandas would make floats of whole numbers, and round a long id."""
    column, present = pd.Series(values), [value for value in values if value is not None]
    if column.dtype != float or not any(isinstance(value, int) for value in present):
        return column
    exact = pd.Series(values, dtype=object)
    if all(isinstance(value, int) and abs(value) < 2**63 for value in present):
        return exact.astype("Int64")
    return exact if any(float(value) != value for value in present) else column


def _rows(texts: Any, reader: CorpusReader) -> list[tuple[Hashable, dict[str, Any]]]:
    """Each row's label in the index, or its place from 0, and its fields."""
    if isinstance(texts, str):
        texts = [texts]
    if isinstance(texts, pd.Series):
        texts = texts.to_frame("text")
    if isinstance(texts, pd.DataFrame):
        texts = texts.set_axis(distinct_names(list(texts.columns), reader), axis="columns")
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
