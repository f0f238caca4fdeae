"""Explaining one answer, or all those of a corpus."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kattn_core.attention import METHOD
from kattn_core.attention.gates import Fold, OnLinks
from kattn_core.attention.secants import Levels
from kattn_core.attention.shares import Course, LinkSums, Passes, Path, Rivals, ShareSums, TopLinks, in_batches
from kattn_core.attention.target import Target
from kattn_core.base.arrays import Floats, Json
from kattn_core.base.messages import InputError, Message, Progress, Step, silent, warning
from kattn_core.base.result import INTERVALS_NOTE
from kattn_core.figures.tables import frame, write_csv
from kattn_core.loading.questions import journal_of
from kattn_core.loading.study import as_messages, input_notes, provenance_of, study
from kattn_core.model.model import Model
from kattn_core.model.tokenizer import BROKEN
from kattn_core.stats.bootstrap import over_sentences
from kattn_core.store.storage import digest
from kattn_core.studies.explanation.precedents import precedents
from kattn_core.studies.explanation.schema import (
    AfterCut,
    Carried,
    Check,
    ClassWord,
    CorpusAnswer,
    CorpusExplanation,
    Explanation,
    ExplanationRequest,
    LayerAnswer,
    Link,
    SummedShares,
    TextShare,
    by_passage,
    by_word,
    sign_of,
)
from kattn_core.studies.explanation.sources import top_sentence
from kattn_core.tasks.asking import CorpusTargets, corpus_targets, target_of, task_of
from kattn_core.tasks.labels import as_rows, judged, label_column
from kattn_core.tasks.reply import Reply
from kattn_core.tasks.table import UNFINISHED
from kattn_core.text.sentence import Corpus, Judged, Sentence, Span, entities_of
from kattn_core.text.tokens import Tokens

_LISTED_LINKS = 250
_CLASS_WORDS = 20


@study
def explain(
    model: Model,
    corpus: Corpus | None,
    request: ExplanationRequest,
    progress: Progress = silent,
    keep: bool = False,
    training: Corpus | None = None,
) -> Explanation | CorpusExplanation:
    """Of the request's text, or else of `corpus`. With `keep`, the work is saved as it goes, and can be resumed.

    `training` is the corpus that the request's `train_data` names.
    """
    if request.label_column and model.task in ("name", "similar"):
        raise _idle(request.named("label_column"), Message("for this model, whose rows have no such label"))
    if corpus is not None and (request.reply or model.task == "similar"):
        if request.changed().get("cut"):
            raise _idle(request.named("cut"), Message("over a table of replies or matches"))
        request = replace(request, cut=0)
    result = _one_answer(model, request) if corpus is None else _over_corpus(model, corpus, request, progress, keep)
    if training is not None and isinstance(result, Explanation) and result.entity:
        found = precedents(model, training, result.text, result.entity.span)
        result = replace(result, precedents=found, notes=(*result.notes, *as_messages(training.notes)))
    if request.csv:
        origin = replace(result.origin(), provenance=provenance_of([model, corpus]))
        result = replace(result, notes=result.notes + write_csv(request.csv, [frame(result.word_rows(), origin)]))
    return result


def _idle(setting: str, when: Message) -> InputError:
    return InputError("{setting} does nothing {when}. Leave it out.", setting=setting, when=when)


def _one_answer(model: Model, request: ExplanationRequest) -> Explanation:
    passes = Passes(levels := Levels(request.step_count, with_gradient=request.cut > 0 and not request.reply))
    asked = target_of(model, request, passes)
    if isinstance(asked, Reply):
        result = _explained(asked, replace(request, cut=0), passes)
        return _tested(result, asked) if request.cut else result
    if len(asked.parts) == 1:
        return _explained(asked, request, passes)
    # Each text's path is let go before the next is made.
    first, passage, *other = (_explained(part, request, Passes(levels)) for part in asked.parts)
    return replace(passage, first=first, other=next(iter(other), None), notes=(*passage.notes, *asked.notes))


def _tested(result: Explanation, reply: Reply) -> Explanation:
    """A reply's check deletes the top sentence, and lets the model write again."""
    if (top := top_sentence(result)) is None:
        return result
    after = reply.without(top.start, top.end, top.in_second).read()
    return replace(result, check={"shares": AfterCut(not after.goes_on, after.margin, (), after.answer)})


def _explained(asked: Target, request: ExplanationRequest, passes: Passes) -> Explanation:
    model, path = asked.model, passes.path(asked.model, asked.texts)
    target = path.as_explained(asked)
    course = path.course(target)
    apart = passes.rival_apart(target)
    intact = target.with_own_answer(replace(course.top, margin=course.top.margin - apart.margin))
    isolated = replace(course.bottom, margin=course.bottom.margin - apart.isolated_margin)
    is_given, details = intact.goes_on or intact.answer == target.answer, target.details(intact)

    tally = ShareSums(target, *target.link_groups(intact.spans, request.patterns, request.min_distance))
    largest = _LargestLinks(model, max(_LISTED_LINKS, request.cut))
    rivals = Rivals(target, request.cut, sign_of(intact.margin, target.against, is_given or details.edge_moved))
    path.follow({course: [tally.add_shares, largest.add, rivals.add]})
    sums = course.completed(tally.sums())

    texts, tokens = [each.text for each in target.texts], _token_shares(target, sums.by_key - apart.by_key)
    layers = tuple(
        LayerAnswer(layer, read.answer, read.margin - apart.by_layer[layer])
        for layer, read in enumerate(path.lens(target) if target.has_lens else ())
    )
    unsettled = (row.layer for row in layers[:-1] if row.answer != course.top.answer)
    check = {  # the links that are cut are the answer's, so a rival apart stays intact
        rival: AfterCut(
            changed=after.answer != course.top.answer,
            margin=after.margin - apart.margin,
            entities=entities_of(texts[-1], after.spans),
            answer=after.answer,
        )
        for rival, after in rivals.after_cuts().items()
    }
    heads, stretch = sums.heads - apart.heads, target.stretch
    total = float(heads.sum()) + sums.pooling
    return Explanation(
        **vars(details),
        task=target.task,
        method=METHOD,
        answer=target.answer,
        against=target.against,
        model_answer=intact.answer,
        isolated_answer=isolated.answer,
        given=is_given,
        score=intact.score,
        confidence=intact.probability,
        text=texts[0],
        offset=target.offsets[0],
        second=texts[1] if texts[1:] else None,
        second_offset=target.offsets[1] if texts[1:] else 0,
        stretch=(stretch.start, stretch.end) if stretch else None,
        margin=intact.margin,
        isolated_margin=isolated.margin,
        total=total,
        residual=intact.margin - isolated.margin - total,
        steps=request.step_count,
        heads=heads,
        tokens=tokens,
        marks=_marks(target),
        **_by_part(target, texts, tokens),
        summed=target.summed,
        links=largest.listed(),
        layers=layers,
        settles=1 + max(unsettled, default=-1) if layers and course.top.answer != UNFINISHED else None,
        cut=request.cut,
        check=check or None,
        entities=entities_of(texts[-1], intact.spans),
        isolated_entities=entities_of(texts[-1], isolated.spans),
        roles=sums.roles,
        patterns=sums.patterns,
        on_patterns=sums.on_patterns,
        pooling=sums.pooling,
        model=model.info.name,
        notes=(*target.notes_on(intact), *_cautions(model, intact.margin - isolated.margin, total), *target.notes),
    )


def _cautions(model: Model, differences: Floats | float, totals: Floats | float) -> Iterator[Message]:
    """What the shares of this model leave out, from what each answer's should add up to and what they do."""
    if model.mixes_neighbours:
        yield warning(
            "This model also mixes neighbouring tokens in a convolution, which no gate closes. So its isolated model "
            "still sees them, and the shares leave that part out."
        )
    rounding = float(np.mean(np.abs(differences - totals)))
    if rounding > max(0.1, 0.05 * np.mean(np.abs(differences))):
        yield warning(
            "In {precision}, rounding moves this model's margins by about {rounding:.1f}, so read the shares with "
            "care. Use the precision float32.",
            precision=model.info.precision,
            rounding=rounding,
        )


def _marks(target: Target) -> dict[str, str]:
    """A byte of a reply goes by its syllable, which the answer's last token may finish."""
    positions, tokenizer = (target.batch.content[0] == 0).nonzero().flatten().tolist(), target.model.tokenizer
    ids = target.batch.ids[0, positions].tolist()
    text = tokenizer.decoded([*ids, *target.wanted[-1:]] if target.texts[0].whole else ids).replace(BROKEN, "…")
    spans = tokenizer.characters(ids)
    anchors = tuple(end - len(text[start:end].lstrip(" ")) for start, end in spans)
    labels = Tokens(text.replace("\n", "↵"), tuple(ids), anchors, tuple(end for _, end in spans)).labels()
    return dict(zip(map(str, positions), labels, strict=True))


def _by_part(target: Target, texts: Sequence[str], tokens: Sequence[TextShare]) -> Json:
    words = by_word(texts, tokens)
    return {"words": words} | (by_passage(texts, words) if target.task == "reply" else {})


def _token_shares(target: Target, by_key: Floats) -> tuple[TextShare, ...]:
    is_linked = target.batch.linked[0].bool().tolist()
    return tuple(
        TextShare(label, start, end, float(by_key[position]), position, bool(number), is_linked[position])
        for number, (tokens, positions) in enumerate(zip(target.texts, target.positions, strict=True))
        for label, start, end, position in zip(tokens.labels(), tokens.starts, tokens.ends, positions, strict=True)
    )


class _LargestLinks:
    """The `count` links that speak most for an answer, and as many against it."""

    def __init__(self, model: Model, count: int) -> None:
        self._by_sign = {sign: TopLinks(count, model.device) for sign in (1, -1)}

    def add(self, found: OnLinks) -> None:
        for sign, top in self._by_sign.items():
            top.add(found, sign * found.shares)

    def listed(self) -> tuple[Link, ...]:
        links = [
            Link(layer, head, query, key, sign * score)
            for sign, top in self._by_sign.items()
            for (layer, head, query, key), score in zip(top.places.tolist(), top.scores.tolist(), strict=True)
            if score > 0
        ]
        return tuple(sorted(links, key=lambda link: -abs(link.share)))


@dataclass(frozen=True)
class _Explained:
    """One answer's figures. `changed` is empty if it wasn't checked."""

    sentence: int
    margin: float
    isolated_margin: float
    shares: LinkSums
    attention: LinkSums
    changed: dict[str, bool]


def _over_corpus(
    model: Model, corpus: Corpus, request: ExplanationRequest, progress: Progress, keep: bool
) -> CorpusExplanation:
    column = None
    if task_of(model) != "name":
        column = None if model.task == "similar" else label_column(corpus, request.label_column)
        corpus = as_rows(model, corpus, [column], request.reply)
    notes = input_notes(model.answering, corpus, map(model.tokenize, corpus))
    type_map = {} if model.task == "class" else request.type_map
    asked = corpus_targets(model, corpus, request, request.spans, type_map, progress)
    # A bad label stops it now, before the long work.
    verdicts = [judged(target, asked.rows[number], column, request.type_map) for number, target in asked.targets]
    parts = [(number, part) for number, target in asked.targets for part in target.parts]
    explained = _each_explained(model, replace(asked, targets=parts), request, progress, keep)
    answers, by_type = [], defaultdict[str, list[_Explained]](list)
    in_turn = iter(explained)
    for (_, target), verdict in zip(asked.targets, verdicts, strict=True):
        figures = [next(in_turn) for _ in target.parts]
        answers.append(_answer(target, figures, verdict))
        if target.task in ("name", "class") and verdict.answer == target.answer:
            by_type[target.answer] += figures
    differences = np.array([row.margin - row.isolated_margin for row in explained])
    left_out = _cautions(model, differences, np.array([row.shares.total for row in explained]))
    return CorpusExplanation(
        **vars(_summed(explained, len(asked.rows), request.cut)),
        task=task_of(model, request.reply),
        method=METHOD,
        types={kind: _summed(by_type[kind], len(asked.rows), request.cut) for kind in sorted(by_type)},
        answers=tuple(answers),
        class_words={kind: _class_words(answers, kind) for kind in sorted(by_type) if model.task == "class"},
        model=model.info.name,
        data=corpus.name,
        sentences=len(asked.rows),
        spans=asked.source,
        steps=request.step_count,
        notes=(*notes, *asked.notes, *left_out, INTERVALS_NOTE),
    )


def _each_explained(
    model: Model, asked: CorpusTargets, request: ExplanationRequest, progress: Progress, keep: bool
) -> list[_Explained]:
    levels, explained = Levels(request.step_count, with_gradient=request.cut > 0), dict[int, _Explained]()
    with journal_of(request, model, asked, keep) as journal:
        for batch in in_batches([target for _, target in asked.targets], levels):
            progress(Step(Message("explaining"), len(explained), len(asked.targets)))
            work = partial(_together, [asked.targets[number] for number in batch], asked.rows, request, levels)
            explained |= zip(batch, journal.step(digest(batch), list[_Explained], work), strict=True)
    return [explained[number] for number in range(len(explained))]


def _together(
    targets: Sequence[tuple[int, Target]], rows: Sequence[Sentence], request: ExplanationRequest, levels: Levels
) -> list[_Explained]:
    path = Path(targets[0][1].model, [target.texts for _, target in targets], levels)
    gatherers = [_Gatherer(path.course(path.as_explained(target)), rows[number], request) for number, target in targets]
    path.follow({each.course: each.folds for each in gatherers})
    return [each.figures(number) for each, (number, _) in zip(gatherers, targets, strict=True)]


class _Gatherer:
    """Gathers one answer's figures on the way back. Only an answer that the model gave is checked."""

    def __init__(self, course: Course, row: Sentence, request: ExplanationRequest) -> None:
        self.course, target, offset = course, course.target, course.target.offsets[0]
        moved = (Span(span.start - offset, span.end - offset, span.type) for span in row.spans or ())
        names = [span for span in moved if 0 <= span.start < len(target.texts[0].text)]
        groups = target.link_groups(names, request.patterns, request.min_distance)
        self._shares, self._attention = ShareSums(target, *groups), ShareSums(target, *groups)
        self._rivals = Rivals(target, request.cut if course.top.answer == target.answer else 0, sign=1)
        self.folds: list[Fold] = [self._shares.add_shares, self._attention.add_attention, self._rivals.add]

    def figures(self, sentence: int) -> _Explained:
        course, shares = self.course, self.course.completed(self._shares.sums())
        changed = {rival: after.answer != course.target.answer for rival, after in self._rivals.after_cuts().items()}
        return _Explained(sentence, course.top.margin, course.bottom.margin, shares, self._attention.sums(), changed)


def _answer(target: Target, figures: Sequence[_Explained], verdict: Judged) -> CorpusAnswer:
    """From the figures of each of its parts."""
    texts, tokens = [each.text for part in target.parts for each in part.texts], list[TextShare]()
    for number, (part, explained) in enumerate(zip(target.parts, figures, strict=True)):
        shares = _token_shares(part, explained.shares.by_key)
        tokens += (replace(token, in_second=True) for token in shares) if number else shares
    return CorpusAnswer(
        sentence=figures[0].sentence,
        text=texts[0],
        second=texts[1] if texts[1:] else None,
        entity=target.entity,
        **vars(verdict),
        margin=figures[0].margin,
        **_by_part(target, texts, tokens),
    )


def _class_words(answers: Sequence[CorpusAnswer], kind: str) -> tuple[ClassWord, ...]:
    shares = defaultdict(list)
    for word in (word for row in answers if row.answer == kind for word in row.words):
        if plain := re.sub(r"^\W+|\W+$", "", word.text).casefold():
            shares[plain].append(word.share)
    words = (ClassWord(word, sum(parts), len(parts)) for word, parts in shares.items() if sum(parts) > 0)
    return tuple(sorted(words, key=lambda word: -word.share)[:_CLASS_WORDS])


def _summed(rows: Sequence[_Explained], size: int, cut: int) -> SummedShares:
    sentences, totals = [row.sentence for row in rows], [row.shares.total for row in rows]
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
