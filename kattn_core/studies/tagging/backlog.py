"""A corpus that has been read and checked whole, and waits on disk while the model is in memory."""

import hashlib
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message
from kattn_core.corpora.options import FORMAT
from kattn_core.loading.inputs import as_messages
from kattn_core.studies.tagging.rows import RowShape
from kattn_core.studies.tagging.texts import CutText, in_chunks, keeps_its_marks
from kattn_core.text.sentence import Corpus


@dataclass(frozen=True)
class Backlog:
    """What tagging has to know of a whole corpus. Iterating gives its chunks, which only this process has written."""

    name: str
    sentences: int
    has_words: bool
    shape: RowShape
    content_hash: str
    notes: tuple[Message, ...]
    file: IO[bytes]
    chunks: int

    @staticmethod
    def of(corpus: Corpus, file: IO[bytes]) -> "Backlog":
        if not len(corpus):
            raise InputError("There is no text to tag. Give at least one sentence.")
        chunks = 0
        for chunk in in_chunks(corpus):
            pickle.dump(chunk, file)
            chunks += 1
        about = RowShape.of(corpus), _content_hash(corpus), tuple(_notes(corpus))
        return Backlog(corpus.name, len(corpus), corpus.has_words, *about, file, chunks)

    def __iter__(self) -> Iterator[list[CutText]]:
        self.file.seek(0)
        return (pickle.load(self.file) for _ in range(self.chunks))


def _content_hash(corpus: Corpus) -> str:
    """Of all that the file will hold of its source, which is more than the corpus's fingerprint covers."""
    hashed, before = hashlib.sha256(), None
    for sentence in corpus:
        given = None if sentence.given is before else sentence.given
        hashed.update(ascii([sentence.text, sentence.id, sentence.word_starts, given]).encode())
        before = sentence.given
    return hashed.hexdigest()


def _notes(corpus: Corpus) -> Iterator[Message]:
    yield from as_messages(corpus.notes)
    if any(map(keeps_its_marks, corpus)):
        yield Message(
            "Marks of unknown types were kept as text. If they are labels, set {option} to inline.", option=FORMAT
        )
    elif any(sentence.spans is not None for sentence in corpus):
        yield Message("The corpus has labels of its own. The file holds the model's tags in their place.")
