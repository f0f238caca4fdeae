"""A corpus as the texts that were given, and those texts with a model's names in them. No torch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from kattn_core.corpora.inline import bare, unmark
from kattn_core.text.paragraphs import split_sentences
from kattn_core.text.sentence import Corpus, GivenText, Sentence, Span

CHUNK_SENTENCES = 500


@dataclass(frozen=True)
class CutText:
    """A line or a row, and the sentences that a model reads it in. `confidences` go with their spans, once tagged."""

    given: GivenText
    sentences: Sequence[Sentence]
    confidences: Sequence[Sequence[float]] = ()

    @property
    def id(self) -> str:
        return self.sentences[0].id

    def names(self) -> Iterator[tuple[Span, float]]:
        """Each name's place in the text as given, and its confidence."""
        for sentence, confidences in zip(self.sentences, self.confidences, strict=True):
            for span, confidence in zip(sentence.spans or (), confidences, strict=True):
                yield replace(span, start=span.start + sentence.offset, end=span.end + sentence.offset), confidence


Chunks = Iterable[list[CutText]]


def in_chunks(corpus: Corpus) -> Iterator[list[CutText]]:
    chunk, size = [], 0
    for text in _texts_of(corpus):
        chunk.append(text)
        if (size := size + len(text.sentences)) >= CHUNK_SENTENCES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def sentences_of(texts: Iterable[CutText]) -> list[Sentence]:
    return [sentence for text in texts for sentence in text.sentences]


def _texts_of(corpus: Corpus) -> Iterator[CutText]:
    """Each text whole, even where only some of its sentences were chosen, so that none seems to have no names."""
    sentences = (_with_given(sentence, row) for row, sentence in enumerate(corpus))
    for given, group in groupby(sentences, key=lambda sentence: sentence.given):
        assert given
        parts = list(group)
        if not _is_cut_from_given(parts[0]) or bare("".join(part.text for part in parts)) != bare(given.text):
            ranges = split_sentences(given.text)
            parts = [Sentence(given.text[start:end], id=parts[0].id, offset=start) for start, end in ranges]
        yield CutText(given, parts)


def keeps_its_marks(sentence: Sentence) -> bool:
    """Marks of a type that kattn doesn't know may be part of the text, so tagging leaves them in."""
    if not sentence.given or _is_cut_from_given(sentence):
        return False
    return bare(unmark(sentence.given.text).text) == bare(unmark(sentence.text).text)


def _is_cut_from_given(sentence: Sentence) -> bool:
    return bool(sentence.given and sentence.given.text.startswith(sentence.text, sentence.offset))


def _with_given(sentence: Sentence, row: int) -> Sentence:
    """A sentence that a program made, or whose text it changed, is its own text as given."""
    if _is_cut_from_given(sentence) or keeps_its_marks(sentence):
        return sentence
    return replace(sentence, given=replace(sentence.given or GivenText("", row=row), text=sentence.text), offset=0)
