"""Tagging a few hundred sentences at a time, so that memory stays flat and an interrupted run loses little."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from kattn_core.base.progress import Progress, Step
from kattn_core.base.wording import Message
from kattn_core.model.model import Model
from kattn_core.store.journal import Journal
from kattn_core.studies.tagging.texts import CutText, texts_of
from kattn_core.tasks.names.predict import tag_all
from kattn_core.text.sentence import Corpus, Sentence, Span
from kattn_core.text.tokens import Tokens

CHUNK_SENTENCES = 500


@dataclass(frozen=True)
class SentenceTags:
    """What a run keeps of a sentence that it has done."""

    spans: tuple[Span, ...]
    confidences: tuple[float, ...]


def model_notes(model: Model, corpus: Corpus, progress: Progress) -> tuple[Message, ...]:
    """Refuses, before any long work, a model that can't tag or can't read these texts."""

    def tokenized() -> Iterator[Tokens]:
        for done, sentence in enumerate(corpus):
            if done and not done % CHUNK_SENTENCES:
                progress(Step(Message("checking the text"), done, len(corpus)))
            yield model.tokenize(sentence)

    model.require_tagging()
    return model.notes_on(tokenized(), any(sentence.word_starts for sentence in corpus))


def tagged_chunks(model: Model, corpus: Corpus, kept: Journal, progress: Progress) -> Iterator[list[CutText]]:
    """The corpus's texts in their order. A chunk that `kept` holds is not tagged again."""
    done = 0

    def report(step: Step) -> None:
        progress(replace(step, done=min(done + step.done, len(corpus)), total=len(corpus)))

    for number, texts in enumerate(_chunks(texts_of(corpus))):
        sentences = [sentence for text in texts for sentence in text.sentences]
        tags = iter(kept.step(str(number), tuple[SentenceTags, ...], partial(_tags, model, sentences, report)))
        done += len(sentences)
        yield [_with_tags(text, [next(tags) for _ in text.sentences]) for text in texts]


def _chunks(texts: Iterable[CutText]) -> Iterator[list[CutText]]:
    chunk, size = [], 0
    for text in texts:
        chunk.append(text)
        if (size := size + len(text.sentences)) >= CHUNK_SENTENCES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _tags(model: Model, sentences: Sequence[Sentence], progress: Progress) -> tuple[SentenceTags, ...]:
    return tuple(
        SentenceTags(tagged.spans, tuple(round(tagged.confidence(span), 4) for span in tagged.spans))
        for tagged in tag_all(model, [model.tokenize(sentence) for sentence in sentences], progress)
    )


def _with_tags(text: CutText, tags: Sequence[SentenceTags]) -> CutText:
    sentences = [replace(sentence, spans=each.spans) for sentence, each in zip(text.sentences, tags, strict=True)]
    return CutText(text.given, sentences, [each.confidences for each in tags])
