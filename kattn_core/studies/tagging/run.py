"""Tagging every text of a corpus, and writing them out as they are done."""

import hashlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from kattn_core import __version__
from kattn_core.base.messages import InputError, Message, Progress, Step
from kattn_core.base.processes import mps_turns
from kattn_core.base.request import STANDARD_OUTPUT
from kattn_core.corpora.options import KEEP_PARAGRAPHS
from kattn_core.corpora.sources import TextStream
from kattn_core.evaluation.errors import unlike_notes
from kattn_core.loading.study import as_messages, provenance_of
from kattn_core.model.info import short_name
from kattn_core.model.model import Model
from kattn_core.store.journal import Journal, journal
from kattn_core.store.outputs import check_outputs, check_writable, write_output
from kattn_core.store.storage import digest, home
from kattn_core.studies.tagging.files import RowShape, written
from kattn_core.studies.tagging.schema import SUFFIXES, TaggedSentence, TaggingRequest, TaggingResult
from kattn_core.studies.tagging.texts import (
    CHUNK_SENTENCES,
    CutText,
    in_chunks,
    is_uncut,
    parts_of,
    sentences_of,
    texts_of,
)
from kattn_core.tasks.names.predict import tag_all
from kattn_core.tasks.names.token_layer import Tagged
from kattn_core.text.mending import PredictedName
from kattn_core.text.paragraphs import most_sentences
from kattn_core.text.sentence import Corpus, Sentence
from kattn_core.text.tokens import Coverage, Tokens, coverage_notes
from kattn_core.text.unicode import Composed

Names = tuple[PredictedName, ...]
_SHOWN = 5
_SPLIT = Message("Split {count:,} paragraph{count:/s} into sentences. Use {option} to stop that.")
_LABELS_REPLACED = Message("The corpus has labels of its own. The file holds the model's tags in their place.")


@mps_turns()
def tag_texts(
    model: Model,
    source: Corpus | TextStream,
    request: TaggingRequest,
    progress: Progress,
    stdout: BinaryIO | None = None,
) -> TaggingResult:
    """Unlike other studies, it takes the texts as their file has them. Only the command has a `stdout`."""
    form = request.form
    if request.out == STANDARD_OUTPUT and not stdout:
        raise InputError("Only the command writes to standard output. Give a file.")
    check_outputs(request.outputs(), source.paths if isinstance(source, TextStream) else ())
    if not request.out:
        check_writable(home("tagged"))
    tagger = Tagger(model, source, progress)
    survey = tagger.survey
    if not survey.sentences:
        raise InputError("There is no text to tag. Give at least one sentence.")
    identity = [model.info.identity, survey.content.hexdigest(), model.rules.fingerprint]
    path = request.out or str(home("tagged") / (digest(identity) + SUFFIXES[form]))
    check_outputs([] if request.out else [path])  # the user may have corrected the last one where it lay
    on_the_file = [_LABELS_REPLACED] if survey.has_labels else []
    is_long = survey.sentences > CHUNK_SENTENCES
    with journal(["tag", __version__, CHUNK_SENTENCES, *identity] if is_long else None) as kept:
        parts = written(tagger.chunks(kept), form, survey.shape, on_the_file, is_piped=bool(stdout))
        if stdout:
            for part in parts:
                stdout.write(part)
                stdout.flush()
        else:
            write_output(path, parts)
    provenance = provenance_of([model, source])
    if isinstance(source, TextStream):
        provenance = replace(provenance, data_hashes={source.name: tagger.fingerprint.hexdigest()})
        if source.limit and tagger.sentences >= source.limit:
            selection = Message("the first {count:,} sentences", count=tagger.sentences)
            provenance = replace(provenance, selections={source.name: selection})
    return TaggingResult(
        path=path,
        sentences=tagger.sentences,
        entities=tagger.types.total(),
        types=dict(sorted(tagger.types.items())),
        first=tuple(tagger.first),
        model=model.info.name,
        data=source.name,
        notes=(*tagger.notes(), *on_the_file),
        provenance=provenance,
    )


class Tagger:
    """One run over a source, and what it has counted so far. Making it checks the model and every row."""

    def __init__(self, model: Model, source: Corpus | TextStream, progress: Progress) -> None:
        model.require_tagging()
        self._model, self._source, self._progress = model, source, progress
        self.survey = Survey(source, progress)
        self.survey.shape = replace(self.survey.shape, has_rules=bool(model.rules))
        self.sentences = 0
        self.types: Counter[str] = Counter()
        self.first: list[TaggedSentence] = []
        self.fingerprint = hashlib.sha256()  # as that of a corpus of the same sentences
        self._paragraphs = 0
        self._confidences: Counter[float] = Counter()
        self._coverage = Coverage()
        self._is_judged = False

    def chunks(self, kept: Journal) -> Iterator[list[CutText]]:
        """The texts with their names. A chunk that `kept` holds is not tagged again."""
        for number, texts in enumerate(in_chunks(self._source)):
            self.fingerprint.update(b"".join(sentence.content() for sentence in sentences_of(texts)))
            shown, tokens = self._as_read(texts)
            self._coverage.add(tokens)
            if self._coverage.is_mostly_lost and not self._is_judged:
                self._judge_whole()
            tags = iter(kept.step(str(number), list[Names], partial(self._tags, tokens, shown)))
            tagged = [_with_tags(text, [next(tags) for _ in text.sentences]) for text in texts]
            self._count(tagged)
            yield tagged

    def notes(self) -> list[Message]:
        """On the reading and on the model, once the chunks are done."""
        notes = list(self.survey.notes)
        if self._paragraphs and isinstance(self._source, TextStream):  # a corpus has said so itself
            notes.append(Message(_SPLIT.template, count=self._paragraphs, option=KEEP_PARAGRAPHS))
        notes += coverage_notes(short_name(self._model.info.name), [], self._coverage)
        notes += unlike_notes(self._model, self._confidences)
        return [*notes, *self._model.notes_on([], self.survey.has_words), *self._model.rules.notes]

    def _judge_whole(self) -> None:
        """Refuse a source that the model mostly can't read. Its opening may be unlike the rest, so all is tokenised."""
        coverage, done = Coverage(), 0
        for texts in in_chunks(self._source):
            _, tokens = self._as_read(texts)
            coverage.add(tokens)
            done += len(tokens)
            self._progress(Step(Message("reading"), done, max(done, self.survey.sentences)))
        coverage_notes(short_name(self._model.info.name), [], coverage)
        self._is_judged = True

    def _as_read(self, texts: Sequence[CutText]) -> tuple[list[Composed], list[Tokens]]:
        """Each sentence without its markup, and the tokens of that."""
        shown = [part for text in texts for part in text.without_markup()]
        return shown, list(map(self._tokens, sentences_of(texts), shown))

    def _tokens(self, sentence: Sentence, shown: Composed) -> Tokens:
        words = sentence.word_starts and tuple(bisect_left(shown.starts, start) for start in sentence.word_starts)
        return self._model.tokenize(replace(sentence, text=shown.text, word_starts=words))

    def _tags(self, sentences: Sequence[Tokens], shown: Sequence[Composed]) -> list[Names]:
        tagged = tag_all(self._model, sentences, self._report)
        return [tuple(_as_given(*sentence)) for sentence in zip(tagged, shown, strict=True)]

    def _report(self, step: Step) -> None:
        total = self.survey.sentences
        self._progress(replace(step, done=min(self.sentences + step.done, total), total=total))

    def _count(self, texts: Sequence[CutText]) -> None:
        sentences = sentences_of(texts)
        self.sentences += len(sentences)
        self.types.update(span.type for sentence in sentences for span in sentence.spans or ())
        found = [names for text in texts for names in text.found]
        self._confidences.update(name.confidence for names in found for name in names if name.given_by == "model")
        for sentence, names in zip(sentences[: _SHOWN - len(self.first)], found, strict=False):
            self.first.append(TaggedSentence(sentence.text, tuple(names), sentence.id))
        self._paragraphs += sum(len(text.sentences) > 1 for text in texts)


def _as_given(tagged: Tagged, shown: Composed) -> Iterator[PredictedName]:
    """The names, with offsets into the sentence as it was given."""
    for span in tagged.spans:
        name = tagged.name(shown.text, span)
        start, end = shown.starts[span.start], shown.ends[span.end - 1]
        yield replace(name, start=start, end=end, confidence=round(name.confidence, 4))


def _with_tags(text: CutText, found: Sequence[Names]) -> CutText:
    spans = (tuple(name.span for name in names) for names in found)
    sentences = [replace(sentence, spans=each) for sentence, each in zip(text.sentences, spans, strict=True)]
    return CutText(text.given, sentences, found)


class Survey:
    """A first pass, which checks every row. `sentences` may be too many, as a stream is not yet cut."""

    def __init__(self, source: Corpus | TextStream, progress: Progress) -> None:
        limit = source.limit if isinstance(source, TextStream) else None
        self.shape = RowShape()
        self.sentences = 0
        self.has_words = self.has_labels = False
        self.notes: list[Message] = []
        self.content = hashlib.sha256(str(limit).encode())  # all that decides the output
        for part in parts_of(source, progress):
            texts = list(texts_of(part))
            self.shape = self.shape.widened_for(texts)
            for text in texts:
                uncut = is_uncut(text, source)
                self.sentences += most_sentences(text.given.text) if uncut else len(text.sentences)
                cuts = [(sentence.offset, sentence.word_starts) for sentence in text.sentences]
                self.content.update(repr([text.given, text.id, uncut, cuts]).encode(errors="backslashreplace"))
            self.has_words |= part.has_words
            self.has_labels |= any(sentence.spans is not None for sentence in part)
            self.notes += as_messages(part.notes)
        self.sentences = min(self.sentences, limit or self.sentences)
