"""Tagging a few hundred sentences at a time, so that memory stays flat and an interrupted run loses little."""

import hashlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from kattn_core.base.progress import Progress, Step
from kattn_core.base.wording import Message
from kattn_core.corpora.options import KEEP_PARAGRAPHS
from kattn_core.corpora.sources import TextStream
from kattn_core.model.info import short_name
from kattn_core.model.model import Model
from kattn_core.store.journal import Journal
from kattn_core.studies.tagging.survey import survey_of
from kattn_core.studies.tagging.texts import CutText, in_chunks, sentences_of
from kattn_core.tasks.names.predict import tag_all
from kattn_core.text.coverage import Coverage, coverage_notes
from kattn_core.text.sentence import Corpus, ListedSentence, Sentence, Span
from kattn_core.text.tokens import Tokens
from kattn_core.text.unicode import Composed

_SHOWN = 5


@dataclass(frozen=True)
class SentenceTags:
    """What a run keeps of a sentence that it has done."""

    spans: tuple[Span, ...]
    confidences: tuple[float, ...]


class Tagger:
    """One run over a source, and what it has counted so far. Making it checks the model and every row."""

    def __init__(self, model: Model, source: Corpus | TextStream, progress: Progress) -> None:
        model.require_tagging()
        self._model, self._source, self._progress = model, source, progress
        self.survey = survey_of(source, progress)
        self.sentences = 0
        self.types: Counter[str] = Counter()
        self.first: list[ListedSentence] = []
        self.fingerprint = hashlib.sha256()  # as that of a corpus of the same sentences
        self._paragraphs = 0
        self._coverage = Coverage()

    def chunks(self, kept: Journal) -> Iterator[list[CutText]]:
        """The texts with their names. A chunk that `kept` holds is not tagged again."""
        for number, texts in enumerate(in_chunks(self._source)):
            sentences = sentences_of(texts)
            self.fingerprint.update(b"".join(sentence.content() for sentence in sentences))
            shown = [part for text in texts for part in text.without_markup()]
            tokens = list(map(self._tokens, sentences, shown))
            self._coverage_notes(tokens)  # refuses as soon as most of the text so far is unreadable to the model
            tags = iter(kept.step(str(number), tuple[SentenceTags, ...], partial(self._tags, tokens, shown)))
            tagged = [_with_tags(text, [next(tags) for _ in text.sentences]) for text in texts]
            self._count(tagged)
            yield tagged

    def notes(self) -> list[Message]:
        """On the splitting and on the model, once the chunks are done."""
        notes = [*self._coverage_notes([]), *self._model.notes_on([], self.survey.has_words)]
        if self._paragraphs and isinstance(self._source, TextStream):  # a corpus has said so itself
            split = Message(
                "Split {count:,} paragraph{count:/s} into sentences. Use {option} to stop that.",
                count=self._paragraphs,
                option=KEEP_PARAGRAPHS,
            )
            notes.insert(0, split)
        return notes

    def _coverage_notes(self, more: Sequence[Tokens]) -> tuple[Message, ...]:
        return coverage_notes(short_name(self._model.info.name), more, self._coverage)

    def _tokens(self, sentence: Sentence, shown: Composed) -> Tokens:
        words = sentence.word_starts and tuple(bisect_left(shown.starts, start) for start in sentence.word_starts)
        return self._model.tokenize(replace(sentence, text=shown.text, word_starts=words))

    def _tags(self, sentences: Sequence[Tokens], shown: Sequence[Composed]) -> tuple[SentenceTags, ...]:
        """With offsets into the sentences as they were given."""
        return tuple(
            SentenceTags(
                tuple(Span(part.starts[span.start], part.ends[span.end - 1], span.type) for span in tagged.spans),
                tuple(round(tagged.confidence(span), 4) for span in tagged.spans),
            )
            for tagged, part in zip(tag_all(self._model, sentences, self._report), shown, strict=True)
        )

    def _report(self, step: Step) -> None:
        total = self.survey.sentences
        self._progress(replace(step, done=min(self.sentences + step.done, total), total=total))

    def _count(self, texts: Sequence[CutText]) -> None:
        sentences = sentences_of(texts)
        self.sentences += len(sentences)
        self.types.update(span.type for sentence in sentences for span in sentence.spans or ())
        self.first += map(ListedSentence.of, sentences[: _SHOWN - len(self.first)])
        self._paragraphs += sum(len(text.sentences) > 1 for text in texts)


def _with_tags(text: CutText, tags: Sequence[SentenceTags]) -> CutText:
    sentences = [replace(sentence, spans=each.spans) for sentence, each in zip(text.sentences, tags, strict=True)]
    return CutText(text.given, sentences, [each.confidences for each in tags])
