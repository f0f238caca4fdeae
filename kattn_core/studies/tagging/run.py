"""Tagging every text of a corpus, and writing them out as they are done."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from kattn_core import __version__
from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message
from kattn_core.corpora.options import FORMAT
from kattn_core.loading.inputs import Inputs, as_messages
from kattn_core.store.journal import journal
from kattn_core.store.outputs import check_outputs, write_output
from kattn_core.store.storage import digest, home
from kattn_core.studies.tagging.chunks import CHUNK_SENTENCES, model_notes, tagged_chunks
from kattn_core.studies.tagging.files import written
from kattn_core.studies.tagging.request import STANDARD_OUTPUT, SUFFIXES, TaggingRequest
from kattn_core.studies.tagging.result import TaggingResult
from kattn_core.studies.tagging.rows import RowShape
from kattn_core.studies.tagging.texts import CutText, keeps_its_marks
from kattn_core.text.sentence import Corpus, ListedSentence

_SHOWN = 5


@dataclass
class _Tally:
    """What is counted of the chunks on their way to the file."""

    sentences: int = 0
    types: Counter[str] = field(default_factory=Counter)
    first: list[ListedSentence] = field(default_factory=list)

    def counting(self, chunks: Iterable[list[CutText]]) -> Iterator[list[CutText]]:
        for texts in chunks:
            sentences = [sentence for text in texts for sentence in text.sentences]
            self.sentences += len(sentences)
            self.types.update(span.type for sentence in sentences for span in sentence.spans or ())
            self.first += map(ListedSentence.of, sentences[: _SHOWN - len(self.first)])
            yield texts


def tag_corpus(request: TaggingRequest, inputs: Inputs) -> TaggingResult:
    form, stream = request.form, inputs.stdout
    if request.out == STANDARD_OUTPUT and not stream:
        raise InputError("Only the command writes to standard output. Give a file.")
    check_outputs([] if stream else [request.out], (inputs.source or "").splitlines())
    corpus, model = inputs.read(None), inputs.model
    if not len(corpus):
        raise InputError("There is no text to tag. Give at least one sentence.")
    identity = [model.info.identity, _content_hash(corpus)]
    path = request.out or str(home("tagged") / (digest(identity) + SUFFIXES[form]))
    check_outputs([] if stream else [path])  # the user may have corrected the last one where it lay
    notes = (*_corpus_notes(corpus), *model_notes(model, corpus, inputs.progress))
    tally = _Tally()
    with journal(["tag", __version__, CHUNK_SENTENCES, *identity] if len(corpus) > CHUNK_SENTENCES else None) as kept:
        chunks = tally.counting(tagged_chunks(model, corpus, kept, inputs.progress))
        parts = written(chunks, form, RowShape.of(corpus), is_piped=bool(stream))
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
        data=corpus.name,
        notes=notes,
    )


def _content_hash(corpus: Corpus) -> str:
    """Of all that the file will hold of its source, which is more than the corpus's fingerprint covers."""
    hashed, before = hashlib.sha256(), None
    for sentence in corpus:
        given = None if sentence.given is before else sentence.given
        hashed.update(ascii([sentence.text, sentence.id, sentence.word_starts, given]).encode())
        before = sentence.given
    return hashed.hexdigest()


def _corpus_notes(corpus: Corpus) -> Iterator[Message]:
    yield from as_messages(corpus.notes)
    if any(map(keeps_its_marks, corpus)):
        yield Message(
            "Marks of unknown types were kept as text. If they are labels, set {option} to inline.", option=FORMAT
        )
    elif any(sentence.spans is not None for sentence in corpus):
        yield Message("The corpus has labels of its own. The file holds the model's tags in their place.")
