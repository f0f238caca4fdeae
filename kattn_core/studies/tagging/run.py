"""Tagging every sentence of a corpus, and writing them out."""

from collections import Counter

from kattn_core.base.wording import Message
from kattn_core.corpora.writers import write_sentences
from kattn_core.loading.inputs import Inputs, as_messages
from kattn_core.store.outputs import check_outputs, write_output
from kattn_core.store.storage import digest, home
from kattn_core.studies.tagging.request import SUFFIXES, TaggingRequest
from kattn_core.studies.tagging.result import TaggingResult
from kattn_core.tasks.names.predict import tag_all
from kattn_core.text.sentence import ReadSentence


def tag_corpus(request: TaggingRequest, inputs: Inputs) -> TaggingResult:
    check_outputs([request.out], [inputs.source])
    corpus, model = inputs.read(None), inputs.model
    model.require_tagging()
    usual_name = digest([model.info.identity, corpus.fingerprint]) + SUFFIXES[request.form]
    path = request.out or str(home("tagged") / usual_name)
    check_outputs([path])  # the user may have corrected the last one where it lay
    tokens = [model.tokenize(sentence) for sentence in corpus]
    notes = [*as_messages(corpus.notes), *model.notes_on(tokens, any(sentence.word_starts for sentence in corpus))]
    if corpus.labelled:
        notes.append(Message("The corpus has labels of its own. The file holds the model's tags in their place."))
    answers = tag_all(model, tokens, inputs.progress)
    tagged = corpus.with_spans(answer.spans for answer in answers).sentences
    confidences = [[answer.confidence(span) for span in answer.spans] for answer in answers]
    write_output(path, [write_sentences(tagged, request.form, confidences).encode()])
    types = Counter(span.type for answer in answers for span in answer.spans)
    return TaggingResult(
        path=path,
        sentences=len(tagged),
        entities=types.total(),
        types=dict(sorted(types.items())),
        first=tuple(map(ReadSentence.of, tagged[:5])),
        model=model.info.name,
        data=corpus.name,
        notes=tuple(notes),
    )
