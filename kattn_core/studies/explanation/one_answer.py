"""Explaining one answer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from kattn_core.attention import METHOD
from kattn_core.attention.gates import OnLinks
from kattn_core.attention.secants import Levels
from kattn_core.attention.shares import Path, Rivals, Tally, TopLinks
from kattn_core.attention.target import Reading, Target
from kattn_core.base.arrays import Floats
from kattn_core.base.messages import Message, warning
from kattn_core.model.model import Model
from kattn_core.studies.explanation.schema import (
    AfterCut,
    Explanation,
    ExplanationRequest,
    LayerAnswer,
    Link,
    TextShare,
    sign_of,
)
from kattn_core.tasks.asking import target_of
from kattn_core.text.sentence import Entity, Span, entities_of

LISTED_LINKS = 250


@dataclass(frozen=True)
class LinkSums:
    """`by_key` is by the model's own position."""

    heads: Floats
    by_key: Floats
    roles: dict[str, float]
    patterns: dict[str, float]
    on_patterns: float


class Groups:
    """A target's links by role and by pattern, if its task has such. `spans` are the names of its sentence."""

    def __init__(self, target: Target, spans: Sequence[Span], request: ExplanationRequest) -> None:
        self._roles, self._patterns = target.link_groups(spans, request.patterns, request.min_distance)
        on_any_pattern = [np.logical_or.reduce([*self._patterns.values()])] if self._patterns else []
        self.cells = [*self._roles.values(), *self._patterns.values(), *on_any_pattern]

    def sums(self, tally: Tally) -> LinkSums:
        """From a tally over these `cells`."""
        heads, by_key, by_group = tally.sums()
        totals = iter(by_group.tolist())
        roles, patterns = ({name: next(totals) for name in names} for names in (self._roles, self._patterns))
        return LinkSums(heads, by_key, roles, patterns, next(totals, 0.0))


def token_shares(target: Target, by_key: Floats) -> tuple[TextShare, ...]:
    is_linked = target.batch.linked[0].bool().tolist()
    return tuple(
        TextShare(label, start, end, float(by_key[position]), position, bool(number), is_linked[position])
        for number, (tokens, positions) in enumerate(zip(target.texts, target.positions, strict=True))
        for label, start, end, position in zip(tokens.labels(), tokens.starts, tokens.ends, positions, strict=True)
    )


def word_shares(target: Target, by_key: Floats) -> tuple[TextShare, ...]:
    """A token with no anchor goes with the word after it."""
    shares, is_linked = [], target.batch.linked[0].cpu().numpy()
    for number, (tokens, positions) in enumerate(zip(target.texts, target.positions, strict=True)):
        words = list(re.finditer(r"\S+", tokens.text))
        owners = np.searchsorted([word.end() for word in words], tokens.starts, side="right").clip(max=len(words) - 1)
        totals = np.bincount(owners, by_key[positions], len(words)).tolist()
        unmeasured = set(owners) - set(owners[is_linked[positions] > 0])
        for index, (word, total) in enumerate(zip(words, totals, strict=True)):
            shares.append(TextShare(word[0], *word.span(), total, None, bool(number), index not in unmeasured))
    return tuple(shares)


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
