"""A short lesson on the three patterns, worked out on one sentence with a real model's attention."""

from collections.abc import Iterator, Sequence

import numpy as np

from kattn_core.attention.view import Attention
from kattn_core.base.arrays import Floats, Head, ranked_heads
from kattn_core.base.wording import say, worded
from kattn_core.figures.arcs import Arc, arcs_drawing
from kattn_core.figures.blocks import Block, Drawing, Text
from kattn_core.figures.cells import number
from kattn_core.patterns.catalogue import BUILT_IN, PAPER_PATTERNS
from kattn_core.patterns.edges import Edge, Instance
from kattn_core.scoring.absence import absence
from kattn_core.scoring.scored import Scored
from kattn_core.text.sentence import Span

TEXT = "어제 신윤복이 남긴 그림을 모은 작은 전시가 오랜 준비 끝에 부산에서 열렸다."
SPANS = (Span(3, 6, "PS"), Span(34, 36, "LC"))


def lesson(scored: Scored, attention: Attention) -> Iterator[Block]:
    yield Text(
        say(
            "In each head, every token shares out one unit of attention among the sentence's tokens. A pattern is a "
            "few of those links around a name, and its score is their weighted sum."
        ),
        "lead",
    )
    for place, pattern in enumerate(PAPER_PATTERNS, start=1):
        yield Text(f"{place}. {worded(BUILT_IN[pattern].title)}", "heading")
        if not (indices := scored.indices(pattern)):
            yield Text(absence(scored, pattern))
            continue
        index = indices[0]
        head, instance = _best_head(scored, index), scored.plan.instances[index][1]
        yield Text(BUILT_IN[pattern].meaning)
        yield _drawing(scored, instance.edges, attention.weights[head])
        yield Text(
            say(
                "At layer {layer}, head {head}: {sum}",
                layer=head[0],
                head=head[1],
                sum=_worked(instance, attention.weights[head]),
            )
        )
    yield from _why_a_baseline(scored, attention)


def _why_a_baseline(scored: Scored, attention: Attention) -> Iterator[Block]:
    with_places = [
        index for index in scored.indices("alignment") if not np.isnan(scored.values("baseline")[index]).all()
    ]
    if not with_places:
        return
    index, anchored = with_places[0], scored.layout.tokens.anchored
    head = ranked_heads(np.nanmean(np.diagonal(attention.weights, -1, 2, 3), axis=-1))[0]
    backwards = [(token, token - 1, 1.0) for token in anchored if token - 1 in anchored][:12]
    figures = {
        measure: number(scored.values(measure)[index, *head], digits=2) for measure in ("score", "baseline", "excess")
    }
    yield Text(f"4. {say('Why a baseline is needed')}", "heading")
    yield Text(
        say(
            "Layer {layer}, head {head} looks one token back more than any other head, whatever that token is.",
            layer=head[0],
            head=head[1],
        )
    )
    yield _drawing(scored, backwards, attention.weights[head])
    yield Text(
        say(
            "So it scores {score} on alignment, and need know nothing of names. The same link scores {baseline} "
            "elsewhere in the sentence: that is its baseline. Only the excess, {excess}, could be about the name.",
            **figures,
        )
    )


def _best_head(scored: Scored, index: int) -> Head:
    return (ranked_heads(scored.values("excess")[index]) or ranked_heads(scored.values()[index]))[0]


def _drawing(scored: Scored, edges: Sequence[Edge], weights: Floats) -> Drawing:
    tokens = scored.layout.tokens
    places = list(zip(tokens.starts, tokens.ends, strict=True))
    arcs = [Arc(places[query], places[key], number(weights[query, key], digits=2)) for query, key, _ in edges]
    return arcs_drawing(scored.layout.sentence, arcs)


def _worked(instance: Instance, weights: Floats) -> str:
    """All of an instance's edges have one weight, which is 1 over a whole number."""
    values, divisor = [weights[query, key] for query, key, _ in instance.edges], round(1 / instance.edges[0][2])
    terms, total = " + ".join(number(value, digits=2) for value in values), number(sum(values) / divisor, digits=2)
    if len(values) == 1:
        return total
    return f"{terms} = {total}" if divisor == 1 else f"({terms}) / {divisor} = {total}"
