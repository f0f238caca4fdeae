"""Explaining one answer, or all those of a corpus."""

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message
from kattn_core.figures.tables import csv_parts, frame
from kattn_core.loading.inputs import Inputs
from kattn_core.loading.questions import one_target
from kattn_core.store.outputs import check_outputs, write_output
from kattn_core.studies.explanation.one_answer import explanation_of
from kattn_core.studies.explanation.over_corpus import over_corpus
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.studies.explanation.result import CorpusExplanation, Explanation


def explain(request: ExplanationRequest, inputs: Inputs) -> Explanation | CorpusExplanation:
    check_outputs([request.csv], [inputs.source])
    about_names = sorted(request.changed().keys() & {"patterns", "min_distance"})
    if about_names and (request.mask or inputs.model.task != "name"):
        when = Message("for any answer but a name")
        raise InputError(
            "{setting} does nothing {when}. Leave it out.", setting=request.named(about_names[0]), when=when
        )
    is_one = request.text is not None
    result = explanation_of(one_target(request, inputs), request) if is_one else over_corpus(request, inputs)
    if request.csv:
        write_output(request.csv, csv_parts([frame(result.word_rows(), result.origin())]))
    return result
