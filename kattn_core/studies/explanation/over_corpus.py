"""Explaining every name of a corpus, or the answer to each of its rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from kattn_core.attention import METHOD
from kattn_core.attention.gates import OnLinks
from kattn_core.attention.secants import Levels
from kattn_core.attention.shares import Course, Path, Rivals, Tally, in_batches
from kattn_core.attention.target import Target
from kattn_core.base.messages import Message
from kattn_core.base.progress import Progress, Step
from kattn_core.base.result import INTERVALS_NOTE
from kattn_core.loading.questions import journal_of
from kattn_core.loading.study import input_notes
from kattn_core.model.model import Model
from kattn_core.stats.bootstrap import over_sentences
from kattn_core.store.journal import Journal
from kattn_core.studies.explanation.one_answer import Groups, LinkSums, cautions, word_shares
from kattn_core.studies.explanation.schema import (
    Carried,
    Check,
    ClassWord,
    CorpusAnswer,
    CorpusExplanation,
    ExplanationRequest,
    SummedShares,
)
from kattn_core.tasks.asking import CorpusTargets, corpus_targets, task_of
from kattn_core.tasks.labels import as_rows, judged, label_column
from kattn_core.text.sentence import Corpus, Judged, Sentence, Span

_CLASS_WORDS = 20


@dataclass(frozen=True)
class _Explained:
    """One answer's figures. `changed` is None if it wasn't checked."""

    sentence: int
    margin: float
    isolated_margin: float
    shares: LinkSums
    attention: LinkSums
    changed: dict[str, bool] | None


def over_corpus(
    model: Model, corpus: Corpus, request: ExplanationRequest, progress: Progress, keep: bool
) -> CorpusExplanation:
    column = None
    if task_of(model) != "name":
        column = label_column(corpus, request.label_column)
        corpus = as_rows(model, corpus, [column])
    notes = input_notes(model, corpus, map(model.tokenize, corpus))
    asked = corpus_targets(model, corpus, request.spans, {} if model.task == "class" else request.type_map, progress)
    # A bad label stops it now, before the long work.
    verdicts = [judged(target, asked.rows[number], column, request.type_map) for number, target in asked.targets]
    with journal_of(request, model, asked, keep) as journal:
        explained = _each_explained(asked, request, journal, progress)
    answers, by_type = [], defaultdict(list)
    for (_, target), figures, verdict in zip(asked.targets, explained, verdicts, strict=True):
        answers.append(_answer(target, figures, verdict))
        if target.task in ("name", "class") and verdict.answer == target.answer:
            by_type[target.answer].append(figures)
    differences = np.array([row.margin - row.isolated_margin for row in explained])
    left_out = cautions(model, differences, np.array([row.shares.heads.sum() for row in explained]))
    return CorpusExplanation(
        **vars(_summed(explained, len(asked.rows), request.cut)),
        task=str(model.task),
        method=METHOD,
        types={kind: _summed(by_type[kind], len(asked.rows), request.cut) for kind in sorted(by_type)},
        answers=tuple(answers),
        class_words={kind: _class_words(answers, kind) for kind in sorted(by_type) if model.task == "class"},
        model=model.info.name,
        data=corpus.name,
        sentences=len(asked.rows),
        spans=asked.source,
        steps=request.steps,
        notes=(*notes, *asked.notes, *left_out, INTERVALS_NOTE),
    )


def _each_explained(
    asked: CorpusTargets, request: ExplanationRequest, journal: Journal, progress: Progress
) -> list[_Explained]:
    levels, explained = Levels(request.steps, with_gradient=request.cut > 0), dict[int, _Explained]()
    for batch in in_batches([target for _, target in asked.targets], levels):
        progress(Step(Message("explaining"), len(explained), len(asked.targets)))
        together = cache(partial(_explained, batch, asked, request, levels))  # only if the journal lacks one of them
        for number in batch:
            explained[number] = journal.step(str(number), _Explained, partial(_one_of, together, number))
    return [explained[number] for number in range(len(explained))]


def _one_of(together: Callable[[], dict[int, _Explained]], number: int) -> _Explained:
    return together()[number]


def _explained(
    batch: Sequence[int], asked: CorpusTargets, request: ExplanationRequest, levels: Levels
) -> dict[int, _Explained]:
    targets = [asked.targets[number][1] for number in batch]
    path, folds = Path(targets[0].model, [target.texts for target in targets], levels), {}
    for number in batch:
        sentence, target = asked.targets[number]
        folds[number] = _Fold(path.course(path.as_explained(target)), asked.rows[sentence], request)
    path.follow({fold.course: fold.add for fold in folds.values()})
    return {number: fold.figures(asked.targets[number][0]) for number, fold in folds.items()}


class _Fold:
    """Gathers one answer's figures on the way back. Only an answer that the model gave is checked."""

    def __init__(self, course: Course, row: Sentence, request: ExplanationRequest) -> None:
        self.course, target, offset = course, course.target, course.target.offsets[0]
        moved = (Span(span.start - offset, span.end - offset, span.type) for span in row.spans or ())
        self._groups = Groups(target, [span for span in moved if 0 <= span.start < len(target.texts[0].text)], request)
        self._shares, self._attention = Tally(target, self._groups.cells), Tally(target, self._groups.cells)
        self._rivals = Rivals(target, request.cut, 1) if request.cut and course.top.answer == target.answer else None

    def add(self, found: OnLinks) -> None:
        self._shares.add_shares(found)
        self._attention.add(found, found.attention)
        if self._rivals:
            self._rivals.add(found)

    def figures(self, sentence: int) -> _Explained:
        course, shares, attention = self.course, self._groups.sums(self._shares), self._groups.sums(self._attention)
        course.require_sum(shares.heads)
        after_cuts = self._rivals.after_cuts() if self._rivals else {}
        changed = {rival: after.answer != course.target.answer for rival, after in after_cuts.items()}
        return _Explained(sentence, course.top.margin, course.bottom.margin, shares, attention, changed or None)


def _answer(target: Target, figures: _Explained, verdict: Judged) -> CorpusAnswer:
    first, *others = (tokens.text for tokens in target.texts)
    return CorpusAnswer(
        sentence=figures.sentence,
        text=first,
        second=others[0] if others else None,
        entity=target.entity,
        **vars(verdict),
        margin=figures.margin,
        words=word_shares(target, figures.shares.by_key),
    )


def _class_words(answers: Sequence[CorpusAnswer], kind: str) -> tuple[ClassWord, ...]:
    shares = defaultdict(list)
    for word in (word for row in answers if row.answer == kind for word in row.words):
        if plain := re.sub(r"^\W+|\W+$", "", word.text).casefold():
            shares[plain].append(word.share)
    words = (ClassWord(word, sum(parts), len(parts)) for word, parts in shares.items() if sum(parts) > 0)
    return tuple(sorted(words, key=lambda word: -word.share)[:_CLASS_WORDS])


def _summed(rows: Sequence[_Explained], size: int, cut: int) -> SummedShares:
    sentences, totals = [row.sentence for row in rows], [row.shares.heads.sum() for row in rows]
    all_attention = sum(row.attention.heads.sum() for row in rows) or 1

    def carried(part: Callable[[LinkSums], float]) -> Carried:
        share = over_sentences(sentences, size, [part(row.shares) for row in rows], totals).at()
        return Carried(share.value, share.low, share.high, sum(part(row.attention) for row in rows) / all_attention)

    def each(parts: Callable[[LinkSums], dict[str, float]]) -> dict[str, Carried]:
        return {key: carried(partial(lambda key, sums: parts(sums)[key], key)) for key in parts(rows[0].shares)}

    heads = over_sentences(sentences, size, [row.shares.heads for row in rows], totals)
    return SummedShares(
        names=len(rows),
        enough=heads.enough,
        margin=over_sentences(sentences, size, [row.margin for row in rows]).at(),
        isolated_margin=over_sentences(sentences, size, [row.isolated_margin for row in rows]).at(),
        heads=heads.value,
        heads_low=heads.interval[0],
        heads_high=heads.interval[1],
        head_attention=np.sum([row.attention.heads for row in rows], axis=0) / all_attention,
        roles=each(lambda sums: sums.roles),
        patterns=each(lambda sums: sums.patterns),
        on_patterns=carried(lambda sums: sums.on_patterns) if rows[0].shares.roles else None,
        check=_check(rows, size, cut),
    )


def _check(rows: Sequence[_Explained], size: int, cut: int) -> Check | None:
    sentences, outcomes = [row.sentence for row in rows if row.changed], [row.changed for row in rows if row.changed]
    if not outcomes:
        return None
    changed = {rival: over_sentences(sentences, size, [row[rival] for row in outcomes]).at() for rival in outcomes[0]}
    return Check(cut, len(outcomes), changed)
