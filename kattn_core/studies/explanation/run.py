"""Explaining one answer, or all those of a corpus."""

from dataclasses import replace

from kattn_core.base.messages import InputError, Message
from kattn_core.base.progress import Progress, silent
from kattn_core.figures.blocks import frame, write_csv
from kattn_core.loading.study import provenance_of, study
from kattn_core.model.model import Model
from kattn_core.studies.explanation.one_answer import explanation_of
from kattn_core.studies.explanation.over_corpus import over_corpus
from kattn_core.studies.explanation.schema import CorpusExplanation, Explanation, ExplanationRequest
from kattn_core.text.sentence import Corpus


@study
def explain(
    model: Model, corpus: Corpus | None, request: ExplanationRequest, progress: Progress = silent, keep: bool = False
) -> Explanation | CorpusExplanation:
    """Of the request's text, or else of `corpus`. With `keep`, the work is saved as it goes, and can be resumed."""
    about_names = sorted(request.changed().keys() & {"patterns", "min_distance"})
    if about_names and (request.mask or model.task != "name"):
        when = Message("for any answer but a name")
        raise InputError(
            "{setting} does nothing {when}. Leave it out.", setting=request.named(about_names[0]), when=when
        )
    if request.label_column and model.task == "name":
        when = Message("for a tagger, whose labels are spans")
        raise InputError(
            "{setting} does nothing {when}. Leave it out.", setting=request.named("label_column"), when=when
        )
    result = explanation_of(model, request) if corpus is None else over_corpus(model, corpus, request, progress, keep)
    if request.csv:
        origin = replace(result.origin(), provenance=provenance_of([model, corpus]))
        result = replace(result, notes=result.notes + write_csv(request.csv, [frame(result.word_rows(), origin)]))
    return result
