"""A first pass over all the texts, so that a bad row stops tagging before any long work. It keeps none of them."""

import hashlib
from dataclasses import dataclass

from kattn_core.base.progress import Progress
from kattn_core.base.wording import Message
from kattn_core.corpora.options import FORMAT
from kattn_core.corpora.sources import TextStream
from kattn_core.loading.inputs import as_messages
from kattn_core.studies.tagging.rows import RowShape
from kattn_core.studies.tagging.texts import is_uncut, keeps_its_marks, parts_of, texts_of
from kattn_core.text.paragraphs import most_sentences
from kattn_core.text.sentence import Corpus

_MARKS_KEPT = Message(
    "Marks of unknown types were kept as text. If they are labels, set {option} to inline.", option=FORMAT
)
_LABELS_REPLACED = Message("The corpus has labels of its own. The file holds the model's tags in their place.")


@dataclass(frozen=True)
class Survey:
    """`sentences` may be too many, as a stream is not yet cut. `content_hash` covers all that decides the output."""

    shape: RowShape
    sentences: int
    has_words: bool
    content_hash: str
    reading_notes: tuple[Message, ...]
    label_notes: tuple[Message, ...]


def survey_of(source: Corpus | TextStream, progress: Progress) -> Survey:
    shape, sentences, notes = RowShape(), 0, list[Message]()
    has_words = has_marks = has_labels = False
    limit = source.limit if isinstance(source, TextStream) else None
    hashed = hashlib.sha256(str(limit).encode())
    for part in parts_of(source, progress):
        texts = list(texts_of(part))
        shape = shape.widened_for(texts)
        for text in texts:
            uncut = is_uncut(text, source)
            sentences += most_sentences(text.given.text) if uncut else len(text.sentences)
            cuts = [(sentence.offset, sentence.word_starts) for sentence in text.sentences]
            hashed.update(repr([text.given, text.id, uncut, cuts]).encode(errors="backslashreplace"))
        has_words |= part.has_words
        has_marks |= any(map(keeps_its_marks, part))
        has_labels |= any(sentence.spans is not None for sentence in part)
        notes += as_messages(part.notes)
    on_labels = (_MARKS_KEPT,) if has_marks else (_LABELS_REPLACED,) if has_labels else ()
    return Survey(shape, min(sentences, limit or sentences), has_words, hashed.hexdigest(), tuple(notes), on_labels)
