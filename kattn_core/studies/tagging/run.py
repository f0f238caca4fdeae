"""Tagging every text of a corpus, and writing them out as they are done."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile

from kattn_core import __version__
from kattn_core.base.errors import InputError
from kattn_core.base.processes import give_back_memory
from kattn_core.loading.inputs import Inputs
from kattn_core.store.journal import journal
from kattn_core.store.outputs import check_outputs, write_output
from kattn_core.store.storage import digest, home
from kattn_core.studies.tagging.backlog import Backlog
from kattn_core.studies.tagging.files import written
from kattn_core.studies.tagging.request import STANDARD_OUTPUT, SUFFIXES, TaggingRequest
from kattn_core.studies.tagging.result import TaggingResult
from kattn_core.studies.tagging.texts import CHUNK_SENTENCES, Chunks, CutText, sentences_of
from kattn_core.text.sentence import ListedSentence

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


def tag_corpus(request: TaggingRequest, inputs: Inputs) -> TaggingResult:
    form = request.form
    if request.out == STANDARD_OUTPUT and not inputs.stdout:
        raise InputError("Only the command writes to standard output. Give a file.")
    check_outputs([] if inputs.stdout else [request.out], (inputs.source or "").splitlines())
    with SpooledTemporaryFile(_BACKLOG_IN_MEMORY) as file:
        backlog = Backlog.of(inputs.read(None), file)
        give_back_memory()
        return _tag_backlog(backlog, request.out, form, inputs)


def _tag_backlog(backlog: Backlog, out: str | None, form: str, inputs: Inputs) -> TaggingResult:
    stream, model = inputs.stdout, inputs.model
    from kattn_core.studies.tagging.chunks import model_notes, tagged_chunks  # torch, now that reading is over

    identity = [model.info.identity, backlog.content_hash]
    path = out or str(home("tagged") / (digest(identity) + SUFFIXES[form]))
    check_outputs([] if stream else [path])  # the user may have corrected the last one where it lay
    notes = (*backlog.notes, *model_notes(model, backlog, backlog.sentences, backlog.has_words, inputs.progress))
    tally = _Tally()
    with journal(["tag", __version__, CHUNK_SENTENCES, *identity] if backlog.chunks > 1 else None) as kept:
        chunks = tally.counting(tagged_chunks(model, backlog, backlog.sentences, kept, inputs.progress))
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
