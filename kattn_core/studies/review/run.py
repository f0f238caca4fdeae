"""Tagging a file, and putting its sentences in the order of review."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress
from kattn_core.base.wording import Message
from kattn_core.loading.inputs import input_notes
from kattn_core.loading.study import study
from kattn_core.model.checkpoint import SEEN_NAMES
from kattn_core.model.model import Model
from kattn_core.studies.review.ranking import Ranker
from kattn_core.studies.review.request import ReviewRequest
from kattn_core.studies.review.result import Ranking, in_order
from kattn_core.tasks.names.predict import in_groups, tag
from kattn_core.text.sentence import Corpus
from kattn_core.text.types import TypeMap, match_corpus


@study
def rank(model: Model, corpus: Corpus, request: ReviewRequest, progress: Progress) -> Ranking:
    model.require_tagging()
    if not corpus.types:  # as doccano exports a file that nobody has opened
        corpus = replace(corpus, sentences=tuple(replace(sentence, spans=None) for sentence in corpus))
    if request.order == "disagreement" or request.type_map:
        corpus.require_labels()
    types, tokens = _comparison(model.types, corpus, request.type_map), list(map(model.tokenize, corpus))
    notes, ranked = input_notes(model, corpus, tokens), []
    ranker = Ranker(corpus, types, model.checkpoint.seen(SEEN_NAMES))
    for group in in_groups(tokens, Message("tagging"), progress):
        for number, tagged in zip(group, tag(model, [tokens[number] for number in group]), strict=True):
            ranked.append(ranker(number, corpus.sentences[number], tagged))
    order = request.order or ("disagreement" if corpus.types else "doubt")
    counts = Counter(span.type for sentence in corpus for span in sentence.spans or ())
    labelled_types = {types.names.get(kind, kind) for kind in counts}
    others = [kind for kind in model.types if types.names.get(kind, kind) not in labelled_types]
    return Ranking(
        order=order,
        sentences=tuple(in_order(sorted(ranked, key=lambda sentence: sentence.number), order)),
        types=(*(kind for kind, _ in counts.most_common()), *others),
        model_types=model.types,
        model=model.info.name,
        data=corpus.name,
        notes=(*notes, *types.notes),
    )


def _comparison(model_types: Sequence[str], corpus: Corpus, given: Mapping[str, str]) -> TypeMap:
    """Only a type that both sides have can be in dispute. A file of new types alone can still be reviewed."""
    try:
        types = match_corpus(model_types, corpus, given)
    except InputError:
        if given:
            raise
        types = TypeMap()
    tagged, labelled = ({types.names.get(kind, kind) for kind in side} for side in (model_types, corpus.types))
    unchecked = Message(
        "The model has no tag for {count} of the file's types, such as {example}, so it can't doubt those labels.",
        count=len(labelled - tagged),
        example=min(labelled - tagged, default=""),
    )
    return replace(types, ignored=frozenset(tagged ^ labelled), notes=(unchecked,) if labelled - tagged else ())
