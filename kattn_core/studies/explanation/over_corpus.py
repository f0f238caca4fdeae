"""Explaining every name of a corpus, or the answer to each of its rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kattn_core.attention.check import cut_top_links
from kattn_core.attention.shares import both_ends, integrated
from kattn_core.attention.target import Target
from kattn_core.base.notes import INTERVALS_NOTE
from kattn_core.base.progress import Progress, Step
from kattn_core.base.wording import Message
from kattn_core.loading.inputs import input_notes
from kattn_core.loading.questions import journal_of
from kattn_core.model.model import Model
from kattn_core.stats.over_sentences import over_sentences
from kattn_core.studies.explanation.one_answer import MIXING_NOTE
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.studies.explanation.result import (
    METHOD,
    Carried,
    Check,
    ClassWord,
    CorpusAnswer,
    CorpusExplanation,
    SummedShares,
)
from kattn_core.studies.explanation.sums import LinkSums, link_sums, word_shares
from kattn_core.tasks.asking import corpus_targets
from kattn_core.tasks.names.name import Name
from kattn_core.tasks.text_class import class_number
from kattn_core.text.rows import column
from kattn_core.text.sentence import Corpus, Entity, Sentence, Span

_LABEL_COLUMNS = ("label", "labels", "class", "answer")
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
    notes = input_notes(model, corpus, map(model.tokenize, corpus))
    asked = corpus_targets(model, corpus, request.spans, request.type_map, progress)
    labels = [_label(target, asked.rows[number]) for number, target in asked.targets]  # a bad one stops it now
    explained, answers, by_type = [], [], defaultdict(list)
    with journal_of(request, model, asked, keep) as journal:
        for done, (number, target) in enumerate(asked.targets):
            progress(Step(Message("explaining"), done, len(asked.targets)))
            row = asked.rows[number]
            figures = journal.step(str(done), _Explained, partial(_explained, number, target, row, request))
            explained.append(figures)
            answers.append(_answer(target, figures, labels[done]))
            if target.task in ("name", "class"):
                by_type[target.answer].append(figures)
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
        notes=(_closeness(explained), *notes, *asked.notes, *[MIXING_NOTE] * model.mixes_neighbours, INTERVALS_NOTE),
    )


def _explained(number: int, asked: Target, row: Sentence, request: ExplanationRequest) -> _Explained:
    target, offset = asked.as_explained(), asked.offsets[0]
    ends = both_ends(target)
    shares, _ = integrated(target, ends)
    changed = None
    if request.cut and ends.intact.answer == target.answer:
        after_cuts = cut_top_links(target, ends.attention, shares, request.cut, sign=1)
        changed = {rival: after.answer != target.answer for rival, after in after_cuts.items()}
    moved = (Span(span.start - offset, span.end - offset, span.type) for span in row.spans or ())
    spans = [span for span in moved if 0 <= span.start < len(target.texts[0].text)]
    share_sums, attention_sums = (link_sums(values, target, spans, request) for values in (shares, ends.attention))
    return _Explained(number, ends.intact.margin, ends.isolated.margin, share_sums, attention_sums, changed)


def _label(target: Target, row: Sentence) -> str | None:
    label = None if target.task == "name" else column(row, _LABEL_COLUMNS)
    return target.written([class_number(target.model, label)]) if label and target.task == "class" else label


def _answer(target: Target, figures: _Explained, label: str | None) -> CorpusAnswer:
    first, *others = (tokens.text for tokens in target.texts)
    return CorpusAnswer(
        sentence=figures.sentence,
        text=first,
        second=others[0] if others else None,
        entity=Entity.of(first, target.span) if isinstance(target, Name) else None,
        answer=target.answer,
        label=label,
        is_error=label is not None and label.strip().casefold() != target.answer.strip().casefold(),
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


def _closeness(explained: Sequence[_Explained]) -> Message:
    misses = [abs(row.margin - row.isolated_margin - row.shares.heads.sum()) for row in explained]
    return Message(
        "An answer's shares add up to its margin minus its isolated margin to within {median:.2f} at the median, and "
        "{largest:.2f} at most.",
        median=float(np.median(misses)),
        largest=float(max(misses)),
    )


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
