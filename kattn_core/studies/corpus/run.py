"""Reading a corpus, and nothing more."""

from kattn_core.loading.inputs import Inputs, as_messages
from kattn_core.studies.corpus.request import CorpusRequest
from kattn_core.studies.corpus.result import CorpusResult
from kattn_core.text.sentence import Corpus, ListedSentence


def describe(request: CorpusRequest, inputs: Inputs) -> CorpusResult:
    return preview_of(inputs.read(None), request)


def preview_of(corpus: Corpus, request: CorpusRequest) -> CorpusResult:
    return CorpusResult(
        sentences=tuple(map(ListedSentence.of, corpus.sentences[: request.show])),
        name=corpus.name,
        format=corpus.format,
        encoding=corpus.encoding,
        labelled=corpus.labelled,
        trees=corpus.has_trees,
        types=corpus.types,
        count=len(corpus),
        characters=sum(len(sentence.text) for sentence in corpus),
        entities=sum(len(sentence.spans or ()) for sentence in corpus),
        notes=as_messages(corpus.notes),
    )
