"""Explaining one answer."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from kattn_core.attention import METHOD
from kattn_core.attention.check import Rivals, TopLinks
from kattn_core.attention.gates import OnLinks
from kattn_core.attention.secants import Levels
from kattn_core.attention.shares import Path, Tally
from kattn_core.attention.target import Reading, Target
from kattn_core.base.arrays import Floats
from kattn_core.base.wording import Message, warning
from kattn_core.model.model import Model
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.studies.explanation.result import AfterCut, Explanation, LayerAnswer, Link, sign_of
from kattn_core.studies.explanation.sums import Groups, token_shares, word_shares
from kattn_core.tasks.asking import target_of
from kattn_core.text.sentence import Entity, entities_of

LISTED_LINKS = 250


def explanation_of(model: Model, request: ExplanationRequest) -> Explanation:
    levels = Levels(request.steps, with_gradient=request.cut > 0)
    path_of = cache(lambda texts: Path(model.answering, [texts], levels))
    asked = target_of(model, request, lambda texts: path_of(texts).intact(texts))
    path: Path = path_of(asked.texts)
    target = path.as_explained(asked)
    course = path.course(target)
    intact, isolated = course.top, course.bottom
    is_given, details = intact.answer == target.answer, target.details(intact)

    groups = Groups(target, intact.spans, request)
    tally = Tally(target, groups.cells)
    most_for, most_against = (TopLinks(max(LISTED_LINKS, request.cut), model.device) for _ in range(2))
    rivals = Rivals(target, request.cut, sign_of(intact.margin, target.against, is_given or details.edge_moved))

    def fold(found: OnLinks) -> None:
        tally.add_shares(found)
        most_for.add(found, found.shares)
        most_against.add(found, -found.shares)
        if request.cut:
            rivals.add(found)

    path.follow({course: fold})
    sums = groups.sums(tally)
    course.require_sum(sums.heads)

    layers = tuple(LayerAnswer(layer, read.answer, read.margin) for layer, read in enumerate(path.lens(target)))
    check = {
        rival: AfterCut(after.answer != intact.answer, after.margin, _entities(target, after), after.answer)
        for rival, after in (rivals.after_cuts() if request.cut else {}).items()
    }
    total, stretch, (first, *others) = float(sums.heads.sum()), target.stretch, target.texts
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
        text=first.text,
        offset=target.offsets[0],
        second=others[0].text if others else None,
        second_offset=target.offsets[1] if others else 0,
        stretch=(stretch.start, stretch.end) if stretch else None,
        margin=intact.margin,
        isolated_margin=isolated.margin,
        total=total,
        residual=intact.margin - isolated.margin - total,
        steps=request.steps,
        heads=sums.heads,
        tokens=token_shares(target, sums.by_key),
        marks=_marks(target),
        words=word_shares(target, sums.by_key),
        links=tuple(sorted([*_listed(most_for, 1), *_listed(most_against, -1)], key=lambda link: -abs(link.share))),
        layers=layers,
        settles=1 + max((row.layer for row in layers[:-1] if row.answer != intact.answer), default=-1),
        cut=request.cut,
        check=check or None,
        entities=_entities(target, intact),
        isolated_entities=_entities(target, isolated),
        roles=sums.roles,
        patterns=sums.patterns,
        on_patterns=sums.on_patterns,
        model=model.info.name,
        notes=(*target.notes_on(intact), *cautions(model, intact.margin - isolated.margin, total), *target.notes),
    )


def cautions(model: Model, differences: Floats | float, totals: Floats | float) -> Iterator[Message]:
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


def _entities(target: Target, reading: Reading) -> tuple[Entity, ...]:
    return entities_of(target.texts[-1].text, reading.spans)


def _marks(target: Target) -> dict[str, str]:
    positions = (target.batch.content[0] == 0).nonzero().flatten().tolist()
    pieces = target.model.tokenizer.pieces(target.batch.ids[0, positions].tolist())
    return dict(zip(map(str, positions), pieces, strict=True))


def _listed(top: TopLinks, sign: int) -> list[Link]:
    pairs = zip(top.places.tolist(), top.scores.tolist(), strict=True)
    return [Link(layer, head, query, key, sign * score) for (layer, head, query, key), score in pairs if score > 0]
