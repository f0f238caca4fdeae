"""Stretches of sentences that are shown as examples, and their groups by shape."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest
from statistics import fmean

from kattn_core.base.arrays import Json
from kattn_core.base.messages import Message
from kattn_core.text.mending import shape
from kattn_core.text.sentence import ListedSentence, Span

_EXAMPLES = 3


@dataclass(frozen=True)
class Place(ListedSentence):
    """A stretch of a sentence, with its `type` there, or O."""

    start: int
    end: int
    type: str

    @staticmethod
    def at(sentence: ListedSentence, span: Span) -> "Place":
        return Place(sentence.text, sentence.entities, sentence.id, span.start, span.end, span.type)

    @property
    def span(self) -> Span:
        return Span(self.start, self.end, self.type)

    @property
    def words(self) -> str:
        return self.text[self.start : self.end]

    @property
    def names(self) -> list[Span]:
        """Those of the sentence that it touches."""
        return [entity.span for entity in self.entities if entity.span.overlaps(self.span)]


@dataclass(frozen=True)
class ShapeGroup:
    """`count` places of one shape, such as `name`, and how many of them have each type."""

    name: str
    shape: str
    count: int
    confidence: float
    types: dict[str, int]
    examples: tuple[Place, ...]

    @staticmethod
    def upgrade(stored: Json) -> Json:
        return {"shape": shape(stored["name"]), "types": {}, "examples": []} | stored


@dataclass(frozen=True)
class Precedents:
    """A corpus's places by label. They `match` the `asked` words' text, shape or token, or "none": that is `text`.

    One that overlaps a name with `other_edges` is counted apart. `source` says whether the model learnt from them.
    """

    asked: str
    match: str
    text: str
    counts: dict[str, int]
    other_edges: dict[str, int]
    examples: tuple[Place, ...]
    source: Message


def by_shape(found: Iterable[tuple[Place, float]]) -> list[ShapeGroup]:
    """Places, each with the model's confidence, in groups: the commonest first, and of those the surest."""
    alike, groups = defaultdict(list), []
    for place, confidence in found:
        alike[shape(place.words)].append((place, confidence))
    for key, members in alike.items():
        places, confidences = zip(*members, strict=True)
        examples = tuple({place.text: place for place in in_turn(places)}.values())[:_EXAMPLES]
        types = dict(Counter(place.type for place in places).most_common())
        groups.append(ShapeGroup(examples[0].words, key, len(places), fmean(confidences), types, examples))
    return sorted(groups, key=lambda group: (-group.count, -group.confidence))


def in_turn(places: Iterable[Place]) -> list[Place]:
    """One of each type in turn, the commonest first, so that the first few show the rare types too."""
    by_type = defaultdict(list)
    for place in places:
        by_type[place.type, place.names == [place.span]].append(place)
    return [place for place in chain(*zip_longest(*sorted(by_type.values(), key=len, reverse=True))) if place]
