"""The first sentences to review, each with its reason."""

from collections.abc import Iterator, Sequence

from kattn_core.base.messages import say
from kattn_core.evaluation.presenter import shapes_table
from kattn_core.figures.blocks import Block, Download, Folded, Notes, Text
from kattn_core.figures.markup import marked
from kattn_core.figures.tables import percent
from kattn_core.studies.review.schema import Disagreement, RankedSentence, Ranking
from kattn_core.text.sentence import Entity

_AT_FIRST, _SHOWN = 5, 20


def present(result: Ranking) -> Iterator[Block]:
    shown, disputed = result.sentences[:_AT_FIRST], sum(bool(sentence.disagreements) for sentence in result.sentences)
    if result.order == "disagreement":
        yield Text(say("The model disagrees with the labels of {count:,} sentence{count:/s}.", count=disputed), "lead")
    if result.shapes:
        yield Text(say("These shapes recur with low confidence, or under more than one type."), "lead")
        yield shapes_table(result.shapes, say("Model"))
    yield Text(say("Review these {count} first. The JSON and the table have them all, in order.", count=len(shown)))
    yield from _with_reasons(shown)
    if later := result.sentences[_AT_FIRST:_SHOWN]:
        yield Folded(say("{count:,} more", count=len(later)), list(_with_reasons(later)))
    yield Download("ranking", say("Every sentence, in order (CSV)"), result.rows)
    yield Notes(result.notes)


def _with_reasons(sentences: Sequence[RankedSentence]) -> Iterator[Block]:
    for sentence in sentences:
        spans = [entity.span for entity in sentence.proposed]
        yield marked(sentence.text, spans, small=True, line=sentence.id or str(sentence.number + 1))
        yield Text(" ".join([*map(dispute, sentence.disagreements), sureness(sentence)]))


def sureness(sentence: RankedSentence) -> str:
    return say("The model is {confidence} sure of all its tags here.", confidence=percent(sentence.confidence))


def dispute(disagreement: Disagreement) -> str:
    labelled, predicted = _named(disagreement.labelled), _named(disagreement.predicted)
    if not labelled:
        return say("The model also finds {predicted}.", predicted=predicted)
    if not predicted:
        return say("The model finds no name in {labelled}.", labelled=labelled)
    return say("For {labelled}, the model has {predicted}.", labelled=labelled, predicted=predicted)


def _named(entities: Sequence[Entity]) -> str:
    return ", ".join(f"“{entity.text}” ({entity.type})" for entity in entities)
