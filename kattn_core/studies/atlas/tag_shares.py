"""Each head's share of the tags: whether the model needs what its card describes."""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from kattn_core.attention import STEPS
from kattn_core.attention.secants import Levels
from kattn_core.attention.shares import Path, Tally, in_batches
from kattn_core.base.arrays import Floats
from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress, Step
from kattn_core.base.wording import Message
from kattn_core.model.model import Model
from kattn_core.stats.over_sentences import over_sentences
from kattn_core.studies.atlas.result import Atlas
from kattn_core.tasks.names.name import Name
from kattn_core.tasks.names.predict import tag
from kattn_core.text.sentence import Corpus


def with_shares(atlas: Atlas, model: Model, corpus: Corpus, count: int, progress: Progress) -> Atlas:
    chosen, sentences, shares = list(islice(_names(model, corpus), count)), list[int](), list[Floats]()
    names, levels = [name for _, name in chosen], Levels(STEPS)
    for batch in in_batches(names, levels):
        progress(Step(Message("explaining"), len(shares), len(names)))
        sentences += [chosen[number][0] for number in batch]
        shares += _by_head([names[number] for number in batch], levels)
    if not shares:
        raise InputError("The model finds no name in {name}, so it has no tags to share out.", name=corpus.name)
    estimate = over_sentences(sentences, len(corpus), shares, [heads.sum() for heads in shares])
    cards = (replace(card, share=estimate.at(*card.place)) for card in atlas.heads)
    return replace(atlas, heads=tuple(cards), names=len(shares))


def _by_head(names: list[Name], levels: Levels) -> Iterator[Floats]:
    path = Path(names[0].model, [name.texts for name in names], levels)
    tallies = {path.course(path.as_explained(name)): Tally(name) for name in names}
    path.follow({course: tally.add_shares for course, tally in tallies.items()})
    for course, tally in tallies.items():
        heads, *_ = tally.sums()
        course.require_sum(heads)
        yield heads


def _names(model: Model, corpus: Corpus) -> Iterator[tuple[int, Name]]:
    """The model's own names, one from each sentence before any gives a second, in a seeded order."""
    generator = random.Random(0)
    later: list[tuple[int, Name]] = []
    for number in generator.sample(range(len(corpus)), len(corpus)):
        tokens, names = model.tokenize(corpus.sentences[number]), []
        for span in tag(model, [tokens])[0].spans:
            with suppress(InputError):  # one that starts inside a token has no margin
                names.append((number, Name.of(model, tokens, span)))
        generator.shuffle(names)
        later += names[1:]
        yield from names[:1]
    yield from later
