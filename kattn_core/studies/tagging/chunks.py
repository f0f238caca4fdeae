"""Tagging a few hundred sentences at a time, so that memory stays flat and an interrupted run loses little."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from kattn_core.base.progress import Progress, Step
from kattn_core.base.wording import Message
from kattn_core.model.model import Model
from kattn_core.store.journal import Journal
from kattn_core.studies.tagging.texts import CHUNK_SENTENCES, Chunks, CutText, sentences_of
from kattn_core.tasks.names.predict import tag_all
from kattn_core.text.sentence import Sentence, Span
from kattn_core.text.tokens import Tokens


@dataclass(frozen=True)
class SentenceTags:
    """What a run keeps of a sentence that it has done."""

    spans: tuple[Span, ...]
    confidences: tuple[float, ...]


def model_notes(model: Model, chunks: Chunks, total: int, has_words: bool, progress: Progress) -> tuple[Message, ...]:
    """Refuses, before any long work, a model that can't tag or can't read these texts."""

    def tokenized() -> Iterator[Tokens]:
        for done, sentence in enumerate(chain.from_iterable(map(sentences_of, chunks))):
            if done and not done % CHUNK_SENTENCES:
                progress(Step(Message("checking the text"), min(done, total), total))
            yield model.tokenize(sentence)

    model.require_tagging()
    return model.notes_on(tokenized(), has_words)


def tagged_chunks(
    model: Model, chunks: Chunks, total: int, kept: Journal, progress: Progress
) -> Iterator[list[CutText]]:
    """`total` counts their sentences. A chunk that `kept` holds is not tagged again."""
    done = 0

    def report(step: Step) -> None:
        progress(replace(step, done=min(done + step.done, total), total=total))

    for number, texts in enumerate(chunks):
        sentences = sentences_of(texts)
        tags = iter(kept.step(str(number), tuple[SentenceTags, ...], partial(_tags, model, sentences, report)))
        done += len(sentences)
        yield [_with_tags(text, [next(tags) for _ in text.sentences]) for text in texts]


def _tags(model: Model, sentences: Sequence[Sentence], progress: Progress) -> tuple[SentenceTags, ...]:
    return tuple(
        SentenceTags(tagged.spans, tuple(round(tagged.confidence(span), 4) for span in tagged.spans))
        for tagged in tag_all(model, [model.tokenize(sentence) for sentence in sentences], progress)
    )


def _with_tags(text: CutText, tags: Sequence[SentenceTags]) -> CutText:
    sentences = [replace(sentence, spans=each.spans) for sentence, each in zip(text.sentences, tags, strict=True)]
    return CutText(text.given, sentences, [each.confidences for each in tags])
