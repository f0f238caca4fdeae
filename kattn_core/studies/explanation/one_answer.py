"""Explaining one answer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from kattn_core.attention.check import cut_top_links
from kattn_core.attention.shares import Ends, both_ends, integrated
from kattn_core.attention.target import Reading, Target
from kattn_core.base.wording import Message, warning
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.studies.explanation.result import METHOD, AfterCut, Explanation, LayerAnswer, Link
from kattn_core.studies.explanation.sums import link_sums, token_shares, word_shares
from kattn_core.tasks.names.name import Name
from kattn_core.text.particles import particle_end
from kattn_core.text.sentence import Entity, entities_of
from kattn_core.text.unicode import has_hangul

LISTED_LINKS = 250
MIXING_NOTE = warning(
    "This model also mixes neighbouring tokens in a convolution, which no gate closes. So its isolated model still "
    "sees them, and the shares leave that part out."
)


def explanation_of(target: Target, request: ExplanationRequest) -> Explanation:
    target = target.as_explained()
    ends = both_ends(target)
    shares, steps = integrated(target, ends)
    sums, (first, *others) = link_sums(shares, target, ends.intact.spans, request), target.texts
    layers = tuple(LayerAnswer(layer, reading.answer, reading.margin) for layer, reading in enumerate(ends.by_layer))
    total, stretch = float(sums.heads.sum()), target.stretch
    result = Explanation(
        task=target.task,
        method=METHOD,
        answer=target.answer,
        against=target.against,
        model_answer=ends.intact.answer,
        isolated_answer=ends.isolated.answer,
        given=ends.intact.answer == target.answer,
        score=ends.intact.score,
        confidence=ends.intact.probability,
        text=first.text,
        offset=target.offsets[0],
        second=others[0].text if others else None,
        second_offset=target.offsets[1] if others else 0,
        stretch=(stretch.start, stretch.end) if stretch else None,
        margin=ends.intact.margin,
        isolated_margin=ends.isolated.margin,
        total=total,
        residual=ends.difference - total,
        steps=steps,
        heads=sums.heads,
        tokens=token_shares(target, sums.by_key),
        marks=_marks(target),
        words=word_shares(target, sums.by_key),
        links=_largest(shares, max(LISTED_LINKS, request.cut)),
        layers=layers,
        settles=1 + max((row.layer for row in layers[:-1] if row.answer != ends.intact.answer), default=-1),
        cut=request.cut,
        check=None,
        entities=_entities(target, ends.intact),
        isolated_entities=_entities(target, ends.isolated),
        roles=sums.roles,
        patterns=sums.patterns,
        on_patterns=sums.on_patterns,
        model=target.model.info.name,
        notes=(*_notes(target, ends, total, steps), *target.notes),
        **_about_the_name(target, ends) if isinstance(target, Name) else {"entity": None},
    )
    if not request.cut:
        return result
    check = {
        rival: AfterCut(after.answer != ends.intact.answer, after.margin, _entities(target, after), after.answer)
        for rival, after in cut_top_links(target, ends.attention, shares, request.cut, result.sign).items()
    }
    return replace(result, check=check)


def _about_the_name(name: Name, ends: Ends) -> dict[str, Any]:
    text, span, labels = name.tokens.text, name.span, name.tokens.labels()
    particle = text[span.end : particle_end(text, span.end)] if has_hangul(text) else ""
    is_given = ends.intact.answer == name.answer
    is_fused = is_given and particle and name.tokens.ends[name.members[-1]] > span.end
    alone, bare = _after_edit(name, "no_context"), _after_edit(name, "no_particle") if is_fused else None
    return {
        "entity": Entity.of(text, span),
        "differs_at": () if is_given or name.edge_moved or name.rival else tuple(labels[t] for t in name.judged),
        "edge_moved": name.edge_moved,
        "particle": particle,
        "fused_particle_effect": ends.intact.margin - bare.margin if bare else None,
        "alone": alone.answer if alone else None,
    }


def _after_edit(name: Name, edit: str) -> Reading | None:
    edited = name.after(edit, {}, seed=0)
    return None if isinstance(edited, Message) else edited.read()


def _notes(target: Target, ends: Ends, total: float, steps: int) -> Iterator[Message]:
    if isinstance(target, Name) and ends.intact.answer == target.answer and target.at_best != target.span:
        yield Message(
            "The model tags whole tokens, so it gives this name as “{name}”.",
            name=target.text_at_best,
        )
    if not ends.is_met_by(total):
        yield warning(
            "Warning: after {steps} steps the shares still don't add up, so read them with care.", steps=steps
        )
    if target.model.mixes_neighbours:
        yield MIXING_NOTE


def _entities(target: Target, reading: Reading) -> tuple[Entity, ...]:
    return entities_of(target.texts[-1].text, reading.spans)


def _marks(target: Target) -> dict[str, str]:
    positions = (target.batch.content[0] == 0).nonzero().flatten().tolist()
    pieces = target.model.tokenizer.pieces(target.batch.ids[0, positions].tolist())
    return dict(zip(map(str, positions), pieces, strict=True))


def _largest(shares: Tensor, count: int) -> tuple[Link, ...]:
    """The `count` links most for the answer and the `count` most against it, the largest in size first."""
    flat = shares.flatten()
    extremes = (flat.topk(min(count, len(flat)), largest=largest).indices.tolist() for largest in (True, False))
    cells = sorted({cell for extreme in extremes for cell in extreme})
    axes = [axis.tolist() for axis in np.unravel_index(cells, tuple(shares.shape))]
    links = (Link(*values) for values in zip(*axes, flat[cells].tolist(), strict=True) if values[-1])
    return tuple(sorted(links, key=lambda link: -abs(link.share)))
