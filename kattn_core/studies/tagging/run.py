"""Tagging every text of a corpus, and writing them out as they are done."""

from dataclasses import replace
from typing import BinaryIO

from kattn_core import __version__
from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress
from kattn_core.base.request import STANDARD_OUTPUT
from kattn_core.base.wording import Message
from kattn_core.corpora.sources import TextStream
from kattn_core.loading.study import provenance_of
from kattn_core.model.model import Model
from kattn_core.model.mps import mps_turns
from kattn_core.store.journal import journal
from kattn_core.store.outputs import check_outputs, check_writable, write_output
from kattn_core.store.storage import digest, home
from kattn_core.studies.tagging.chunks import Tagger
from kattn_core.studies.tagging.files import written
from kattn_core.studies.tagging.request import SUFFIXES, TaggingRequest
from kattn_core.studies.tagging.result import TaggingResult
from kattn_core.studies.tagging.texts import CHUNK_SENTENCES
from kattn_core.text.sentence import Corpus


@mps_turns()
def tag_texts(
    model: Model,
    source: Corpus | TextStream,
    request: TaggingRequest,
    progress: Progress,
    stdout: BinaryIO | None = None,
) -> TaggingResult:
    """Unlike other studies, it takes the texts as their file has them. Only the command has a `stdout`."""
    form = request.form
    if request.out == STANDARD_OUTPUT and not stdout:
        raise InputError("Only the command writes to standard output. Give a file.")
    check_outputs(request.outputs(), source.paths if isinstance(source, TextStream) else ())
    if not request.out:
        check_writable(home("tagged"))
    tagger = Tagger(model, source, progress)
    survey = tagger.survey
    if not survey.sentences:
        raise InputError("There is no text to tag. Give at least one sentence.")
    identity = [model.info.identity, survey.content_hash]
    path = request.out or str(home("tagged") / (digest(identity) + SUFFIXES[form]))
    check_outputs([] if request.out else [path])  # the user may have corrected the last one where it lay
    on_the_file: list[Message] = []
    with journal(
        ["tag", __version__, CHUNK_SENTENCES, *identity] if survey.sentences > CHUNK_SENTENCES else None
    ) as kept:
        parts = written(tagger.chunks(kept), form, survey.shape, on_the_file, is_piped=bool(stdout))
        if stdout:
            for part in parts:
                stdout.write(part)
                stdout.flush()
        else:
            write_output(path, parts)
    provenance = provenance_of([model, source])
    if isinstance(source, TextStream):
        provenance = replace(provenance, data_hashes={source.name: tagger.fingerprint.hexdigest()})
        if source.limit and tagger.sentences >= source.limit:
            selection = Message("the first {count:,} sentences", count=tagger.sentences)
            provenance = replace(provenance, selections={source.name: selection})
    return TaggingResult(
        path=path,
        sentences=tagger.sentences,
        entities=tagger.types.total(),
        types=dict(sorted(tagger.types.items())),
        first=tuple(tagger.first),
        model=model.info.name,
        data=source.name,
        notes=(*survey.reading_notes, *survey.label_notes, *tagger.notes(), *on_the_file),
        provenance=provenance,
    )
