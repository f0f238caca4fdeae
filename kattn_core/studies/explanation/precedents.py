"""What a labelled corpus has in places like a name: what the model saw there, and no proof of cause."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from kattn_core.attention.probe import Replay
from kattn_core.base.arrays import Floats
from kattn_core.base.messages import Message, warning
from kattn_core.model.batches import Batch
from kattn_core.model.checkpoint import SEEN_SENTENCES
from kattn_core.model.model import Model, with_module
from kattn_core.text.mending import NO_NAME, shape, whole_words
from kattn_core.text.places import Place, Precedents, in_turn
from kattn_core.text.sentence import Corpus, ListedSentence, Sentence, Span
from kattn_core.text.unicode import as_read

_COMPARED, _SHOWN = 50, 5


def precedents(model: Model, corpus: Corpus, text: str, span: Span) -> Precedents:
    """Every place with the stretch's text, or else its shape, or else the names that share its rarest token."""
    corpus.require_labels()
    asked = Place.at(ListedSentence(text, (), ""), span)
    words = as_read(asked.words).text
    match, pattern, places = "text", words, list(_places(corpus, re.escape(words)))
    if not places and re.search(r"\d", words):
        match, places = "shape", list(_places(corpus, re.escape(shape(words)).replace("0", r"\d+")))
    if not places:
        match, (pattern, places) = "token", _sharing_a_token(model, corpus, words)
    compared = in_turn(places)[:_COMPARED]
    own, *others = _middle_states(model, [asked, *compared])
    nearest = np.argsort([-(own @ other) for other in others], kind="stable")[:_SHOWN]
    whole = Counter(place.type for place in places if place.names in ([], [place.span]))
    return Precedents(
        asked=words,
        match=match if places else "none",
        text=pattern,
        counts=dict(whole.most_common()),
        other_edges=dict((Counter(place.type for place in places) - whole).most_common()),
        examples=tuple(compared[number] for number in nearest),
        source=_whether_learnt_from(model, corpus),
    )


def _places(corpus: Corpus, pattern: str) -> Iterator[Place]:
    """From the start of a word to its end or its particle, or exactly where a name is labelled."""
    expression = re.compile(rf"(?<!\d){pattern}(?=(\w*))")
    ends_word = cache(_ends_word)  # a common name stands in thousands of sentences, but in few words
    for sentence in corpus:
        read = as_read(sentence.text)
        for match in expression.finditer(read.text):
            place = _labelled(sentence, read.starts[match.start()], read.ends[match.end() - 1])
            starts_word = not read.text[match.start() - 1 : match.start()].isalnum()
            if place.names == [place.span] or (starts_word and ends_word(match[0], match[1])):
                yield place


def _ends_word(words: str, rest: str) -> bool:
    """A number ends with its digits, whatever follows: 112 stands in 112신고."""
    if words[-1].isdigit():
        return not rest[:1].isdigit()
    return not rest or whole_words(words + rest, Span(0, len(words), NO_NAME)).end == len(words)


def _labelled(sentence: Sentence, start: int, end: int) -> Place:
    touched = (name.type for name in sentence.spans or () if name.start < end and start < name.end)
    return Place.at(ListedSentence.of(sentence), Span(start, end, next(touched, NO_NAME)))


def _sharing_a_token(model: Model, corpus: Corpus, words: str) -> tuple[str, list[Place]]:
    """The token of the `words` that the fewest names have, though some do, and those names."""

    @cache
    def tokens_of(name: str) -> list[str]:
        tokens = model.tokenizer(name)
        return [name[tokens.starts[token] : tokens.ends[token]] for token in tokens.anchored]

    names = [(as_read(row.text[span.start : span.end]).text, row, span) for row in corpus for span in row.spans or ()]
    sharing = {
        token: [(row, span) for name, row, span in names if token in name and token in tokens_of(name)]
        for token in tokens_of(words)
    }
    rarest = min(filter(sharing.get, sharing), key=lambda token: len(sharing[token]), default=words)
    return rarest, [Place.at(ListedSentence.of(row), span) for row, span in sharing.get(rarest, ())]


def _middle_states(model: Model, places: Sequence[Place]) -> list[Floats]:
    """The direction of each place's mean state, after the lower half of the layers."""
    body, path = model.network.base_model, model.family.blocks
    lower_half = with_module(body, path, body.get_submodule(path)[: (model.info.layers + 1) // 2])
    sentences = [model.tokenizer(place.text) for place in places]
    states = [np.zeros((len(tokens), model.network.config.hidden_size), np.float32) for tokens in sentences]

    def work(batch: Batch) -> None:
        replay = Replay(lower_half, model.family)
        model.encoded(batch, body=replay.recording)
        batch.scatter(replay.last_states.float(), states)

    for _ in model.answering.each_batch(sentences, work):
        pass
    sums = [
        by_token[(np.array(tokens.starts) < place.end) & (np.array(tokens.ends) > place.start)].sum(axis=0)
        for place, tokens, by_token in zip(places, sentences, states, strict=True)
    ]
    return [total / (np.linalg.norm(total) or 1) for total in sums]


def _whether_learnt_from(model: Model, corpus: Corpus) -> Message:
    """Training holds out a quarter at most."""
    if (seen := model.checkpoint.seen(SEEN_SENTENCES)) is None:
        return warning("The model keeps no record of its training sentences, so these may not be what it learnt from.")
    count, total = model.checkpoint.trained_on(corpus), len(corpus)
    if count < total / 2:
        return warning(
            "This is not what the model learnt from: it was trained on {count:,} of these {total:,} sentences.",
            count=count,
            total=total,
        )
    return Message(
        "The model was trained on {count:,} of these {total:,} sentences, and on {others:,} other{others:/s}.",
        count=count,
        total=total,
        others=max(0, len(seen) - count),
    )
