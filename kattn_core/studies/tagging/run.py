"""Tagging every text of a corpus, and writing them out as they are done."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from tempfile import SpooledTemporaryFile
from typing import BinaryIO

from kattn_core import __version__
from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress
from kattn_core.base.request import STANDARD_OUTPUT
from kattn_core.loading.study import provenance_of, study
from kattn_core.model.model import Model
from kattn_core.store.journal import journal
from kattn_core.store.outputs import check_outputs, write_output
from kattn_core.store.storage import digest, home
from kattn_core.studies.tagging.backlog import Backlog
from kattn_core.studies.tagging.chunks import model_notes, tagged_chunks
from kattn_core.studies.tagging.files import written
from kattn_core.studies.tagging.request import SUFFIXES, TaggingRequest
from kattn_core.studies.tagging.result import TaggingResult
from kattn_core.studies.tagging.texts import CHUNK_SENTENCES, Chunks, CutText, sentences_of
from kattn_core.text.sentence import Corpus, ListedSentence

_SHOWN = 5
_BACKLOG_IN_MEMORY = 2**22  # bytes


@dataclass
class _Tally:
    """What is counted of the chunks on their way to the file."""

    sentences: int = 0
    types: Counter[str] = field(default_factory=Counter)
    first: list[ListedSentence] = field(default_factory=list)

    def counting(self, chunks: Chunks) -> Iterator[list[CutText]]:
        for texts in chunks:
            sentences = sentences_of(texts)
            self.sentences += len(sentences)
            self.types.update(span.type for sentence in sentences for span in sentence.spans or ())
            self.first += map(ListedSentence.of, sentences[: _SHOWN - len(self.first)])
            yield texts


def tag_texts(
    model: Model, texts: Corpus, request: TaggingRequest, progress: Progress, stream: BinaryIO | None = None
) -> TaggingResult:
    """The texts are tagged as their file has them. `stream` is the command's standard output."""
    if request.out == STANDARD_OUTPUT and not stream:
        raise InputError("Only the command writes to standard output. Give a file.")
    with SpooledTemporaryFile(_BACKLOG_IN_MEMORY) as file:
        result = _tag_backlog(model, Backlog.of(texts, file), request, progress, stream)
    return replace(result, provenance=provenance_of([model, texts]))


@study
def _tag_backlog(
    model: Model, backlog: Backlog, request: TaggingRequest, progress: Progress, stream: BinaryIO | None
) -> TaggingResult:
    out, form = request.out, request.form
    identity = [model.info.identity, backlog.content_hash]
    path = out or str(home("tagged") / (digest(identity) + SUFFIXES[form]))
    check_outputs([] if stream else [path])  # the user may have corrected the last one where it lay
    notes = (*backlog.notes, *model_notes(model, backlog, backlog.sentences, backlog.has_words, progress))
    tally = _Tally()
    with journal(["tag", __version__, CHUNK_SENTENCES, *identity] if backlog.chunks > 1 else None) as kept:
        chunks = tally.counting(tagged_chunks(model, backlog, backlog.sentences, kept, progress))
        parts = written(chunks, form, backlog.shape, is_piped=bool(stream))
        if stream:
            for part in parts:
                stream.write(part)
                stream.flush()
        else:
            write_output(path, parts)
    return TaggingResult(
        path=path,
        sentences=tally.sentences,
        entities=tally.types.total(),
        types=dict(sorted(tally.types.items())),
        first=tuple(tally.first),
        model=model.info.name,
        data=backlog.name,
        notes=notes,
    )
