"""A corpus or a stream as the texts that were given, each cut into sentences on its way to a model. No torch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from kattn_core.base.messages import Progress, silent
from kattn_core.corpora.inline import bare
from kattn_core.corpora.sources import TextStream
from kattn_core.text.mending import PredictedName
from kattn_core.text.paragraphs import split_sentences
from kattn_core.text.sentence import Corpus, GivenText, Sentence
from kattn_core.text.unicode import Composed, without_markup

CHUNK_SENTENCES = 500


@dataclass(frozen=True)
class CutText:
    """A line or a row, and the sentences that a model reads it in. Once tagged, each has its names in `found`."""

    given: GivenText
    sentences: Sequence[Sentence]
    found: Sequence[Sequence[PredictedName]] = ()

    @property
    def id(self) -> str:
        return self.sentences[0].id

    def without_markup(self) -> list[Composed]:
        """Each sentence as a browser would show it. A tag may run over several, so they are found in the whole."""
        whole = without_markup(self.given.text)
        return [whole.within(sentence.offset, sentence.offset + len(sentence.text)) for sentence in self.sentences]

    def names(self) -> Iterator[PredictedName]:
        """With their places in the text as given."""
        for sentence, names in zip(self.sentences, self.found, strict=True):
            for name in names:
                yield replace(name, start=name.start + sentence.offset, end=name.end + sentence.offset)


Chunks = Iterable[list[CutText]]


def parts_of(source: Corpus | TextStream, progress: Progress = silent) -> Iterable[Corpus]:
    return source.parts(progress) if isinstance(source, TextStream) else [source]


def in_chunks(source: Corpus | TextStream) -> Iterator[list[CutText]]:
    limit = source.limit if isinstance(source, TextStream) else None
    chunk, size, count = [], 0, 0
    for text in (text for part in parts_of(source) for text in texts_of(part)):
        chunk.append(_cut(text.given, text.id) if is_uncut(text, source) else text)
        size += len(chunk[-1].sentences)
        if limit and count + size >= limit:
            break
        if size >= CHUNK_SENTENCES:
            yield chunk
            chunk, size, count = [], 0, count + size
    if chunk:
        yield chunk


def sentences_of(texts: Iterable[CutText]) -> list[Sentence]:
    return [sentence for text in texts for sentence in text.sentences]


def texts_of(corpus: Corpus) -> Iterator[CutText]:
    """Each text whole, even where only some of its sentences were chosen, so that none seems to have no names."""
    sentences = (_with_given(sentence, row) for row, sentence in enumerate(corpus))
    for given, group in groupby(sentences, key=lambda sentence: sentence.given):
        assert given
        parts = list(group)
        text = "".join(part.text for part in parts)
        is_whole = text == given.text or bare(text) == bare(given.text)
        yield CutText(given, parts) if is_whole else _cut(given, parts[0].id)


def is_uncut(text: CutText, source: Corpus | TextStream) -> bool:
    """A stream leaves its unlabelled paragraphs whole."""
    first = text.sentences[0]
    is_plain = first.spans is None and not first.words and not first.word_starts
    return is_plain and isinstance(source, TextStream) and not source.options.keep_paragraphs


def _cut(given: GivenText, id: str) -> CutText:
    ranges = split_sentences(given.text)
    return CutText(given, [Sentence(given.text[start:end], id=id, given=given, offset=start) for start, end in ranges])


def _with_given(sentence: Sentence, row: int) -> Sentence:
    """A sentence that a program made, or whose text it changed, is its own text as given."""
    if sentence.given and sentence.given.text.startswith(sentence.text, sentence.offset):
        return sentence
    return replace(sentence, given=replace(sentence.given or GivenText("", row=row), text=sentence.text), offset=0)
