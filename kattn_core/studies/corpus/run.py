"""Reading a corpus, and nothing more."""

from kattn_core.loading.inputs import as_messages
from kattn_core.loading.study import provenance_of
from kattn_core.studies.corpus.request import CorpusRequest
from kattn_core.studies.corpus.result import CorpusResult
from kattn_core.text.sentence import Corpus, ListedSentence


def describe(corpus: Corpus, request: CorpusRequest) -> CorpusResult:
    """As its file has it, and not as a model would read it."""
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
        provenance=provenance_of([corpus]),
    )
