"""Tagging a file, and putting its sentences in the order of review."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kattn_core.base.arrays import Ints
from kattn_core.base.messages import InputError, Message, Progress
from kattn_core.evaluation.errors import differences, gold_labels, unlike_notes
from kattn_core.loading.study import input_notes, study
from kattn_core.model.checkpoint import SEEN_NAMES, text_hashes
from kattn_core.model.model import Model
from kattn_core.studies.review import schema
from kattn_core.tasks.names.predict import each_tagged
from kattn_core.tasks.names.token_layer import Tagged
from kattn_core.text.mending import whole_words
from kattn_core.text.places import Place, ShapeGroup, by_shape
from kattn_core.text.sentence import Corpus, ListedSentence, Sentence, Span, entities_of
from kattn_core.text.types import TypeMap, match_corpus

_VOUCHED = 2.0  # what it is worth, in nats, that a name is labelled elsewhere in the file, or was in training
_LEAST_PROBABILITY = 1e-30
_SURE, _MOST_SHAPES = 0.9, 20


class Ranker:
    """`types` compares the model with the corpus's labels. `seen_names` are the hashes of its training names."""

    def __init__(self, corpus: Corpus, types: TypeMap, seen_names: Ints | None) -> None:
        self._types, self._seen = types, set() if seen_names is None else set(seen_names.tolist())
        self._label_counts = Counter(_name(row, span) for row in corpus for span in types(row.spans or ()))

    def __call__(self, number: int, sentence: Sentence, tagged: Tagged) -> schema.RankedSentence:
        decisions = tagged.decisions
        least_sure = min(range(len(decisions.starts)), key=decisions.confidence, default=None)
        disagreements = [] if sentence.spans is None else self._disagreements(sentence, sentence.spans, tagged)
        return schema.RankedSentence(
            number=number,
            id=sentence.id,
            text=sentence.text,
            labelled=None if sentence.spans is None else entities_of(sentence.text, sentence.spans),
            predicted=tuple(tagged.name(sentence.text, span) for span in tagged.spans),
            confidence=decisions.joint_confidence(),
            least_sure=0 if least_sure is None else decisions.starts[least_sure],
            disagreements=tuple(sorted(disagreements, key=lambda disagreement: -disagreement.strength)),
        )

    def _disagreements(self, sentence: Sentence, labels: Sequence[Span], tagged: Tagged) -> list[schema.Disagreement]:
        gold, decisions = self._types(labels), tagged.decisions
        beyond_the_model = [span for span in labels if self._types.rename(span.type) is None]
        predicted = self._types.predicted(sentence, tagged.spans)
        predicted = tuple(span for span in predicted if not any(map(span.overlaps, beyond_the_model)))
        wanted, disagreements = [label for _, label in gold_labels(decisions, gold, self._types)], []
        for labelled, given in differences(gold, predicted):
            units = [unit for span in (*labelled, *given) for unit in decisions.within(span)]
            # The likeliest of the tags in dispute: in a slip, the model rules out every one of them.
            chances = (decisions.probability(n, wanted[n]) for n in units if decisions.chosen[n] != wanted[n])
            surprise = -math.log(max(max(chances, default=1.0), _LEAST_PROBABILITY))
            vouchers = self._vouchers(sentence, given, 0) - self._vouchers(sentence, labelled, 1)
            as_in_the_file = (label for label in labels if any(map(label.overlaps, labelled)))
            disagreements.append(
                schema.Disagreement(
                    labelled=entities_of(sentence.text, as_in_the_file),
                    predicted=tuple(tagged.name(sentence.text, span) for span in given),
                    strength=surprise + _VOUCHED * vouchers,
                )
            )
        return disagreements

    def _vouchers(self, sentence: Sentence, spans: Sequence[Span], labelled_here: int) -> int:
        """How many of the file and the training data have all these names elsewhere."""
        names = [_name(sentence, span) for span in spans]
        in_file = all(self._label_counts[name] > labelled_here for name in names)
        in_training = self._seen.issuperset(text_hashes(text for text, _ in names).tolist())
        return in_file + in_training if names else 0


def _name(sentence: Sentence, span: Span) -> tuple[str, str]:
    return sentence.text[span.start : span.end], span.type


@study
def rank(model: Model, corpus: Corpus, request: schema.ReviewRequest, progress: Progress) -> schema.Ranking:
    model.require_tagging()
    if not corpus.types:  # as doccano exports a file that nobody has opened
        corpus = replace(corpus, sentences=tuple(replace(sentence, spans=None) for sentence in corpus))
    if request.order == "disagreement" or request.type_map:
        corpus.require_labels()
    types, tokens = _comparison(model.types, corpus, request.type_map), list(map(model.tokenize, corpus))
    notes, ranker = input_notes(model, corpus, tokens), Ranker(corpus, types, model.checkpoint.seen(SEEN_NAMES))
    found = each_tagged(model, tokens, Message("tagging"), progress)
    ranked = [ranker(number, corpus.sentences[number], tagged) for number, tagged, _ in found]
    ranked.sort(key=lambda sentence: sentence.number)
    own = (name for sentence in ranked for name in sentence.predicted if name.given_by == "model")
    notes += tuple(unlike_notes(model, Counter(name.confidence for name in own)))
    order = request.order or ("disagreement" if corpus.types else "doubt")
    labelled_types = {types.names.get(kind, kind) for kind in corpus.types}
    others = [kind for kind in model.types if types.names.get(kind, kind) not in labelled_types]
    return schema.Ranking(
        order=order,
        sentences=tuple(schema.in_order(ranked, order)),
        types=(*(kind for kind, _ in corpus.name_counts.most_common()), *others),
        model_types=model.without_rules.types,
        model=model.info.name,
        data=corpus.name,
        notes=(*notes, *types.notes),
        shapes=() if corpus.types else _doubtful_shapes(ranked),
    )


def _doubtful_shapes(sentences: Sequence[schema.RankedSentence]) -> tuple[ShapeGroup, ...]:
    """First those in which the model itself expects the most errors. The examples are the least sure names."""
    found = []
    for sentence in sentences:
        listed = ListedSentence(sentence.text, sentence.predicted, sentence.id)
        for name in (name for name in sentence.predicted if name.given_by == "model"):
            found.append((Place.at(listed, whole_words(sentence.text, name.span)), name.confidence))
    recurring = (group for group in by_shape(sorted(found, key=lambda pair: pair[1])) if group.count > 1)
    doubtful = [group for group in recurring if group.confidence < _SURE or len(group.types) > 1]
    return tuple(sorted(doubtful, key=lambda group: -group.count * (1 - group.confidence))[:_MOST_SHAPES])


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
