"""Explaining one name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from kattn_core.base.arrays import Bools, Floats
from kattn_core.base.wording import Message, warning
from kattn_core.studies.explanation.check import cut_top_links
from kattn_core.studies.explanation.name import Name
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.studies.explanation.result import Explanation, Link, Part
from kattn_core.studies.explanation.shares import (
    ABSOLUTE_TOLERANCE,
    RELATIVE_TOLERANCE,
    both_ends,
    integrated,
    plain_gradient,
)
from kattn_core.studies.explanation.sums import layout_around, pattern_masks, role_masks
from kattn_core.tasks.names.token_layer import entity_labels, outside_label
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.sentence import Entity, Span, entities_of

LISTED_LINKS = 250


@dataclass(frozen=True)
class Sums:
    """Of values on links."""

    heads: Floats
    roles: dict[str, float]
    patterns: dict[str, float]
    on_patterns: float
    by_key: Floats


class Explainer:
    """Keeps what one name's explanations share. `spans` are the sentence's other names; by default the model's."""

    def __init__(self, name: Name, request: ExplanationRequest, spans: Sequence[Span] | None = None) -> None:
        self.name, self.ends, self._request = name, both_ends(name), request
        layout, entity = layout_around(name, self.ends.tagged.spans if spans is None else spans, request.min_distance)
        self._roles, self._patterns = role_masks(name, layout), pattern_masks(layout, entity, request.patterns)
        self._as_given = _as_given(name, self.ends.tagged.spans)
        self.given = self._as_given is not None

    @cached_property
    def shares(self) -> tuple[Tensor, int]:
        return integrated(self.name, self.ends)

    def sums(self, values: Tensor) -> Sums:
        content = slice(self.name.batch.offset, self.name.batch.offset + len(self.name.tokens))
        cells = values.sum(dim=(0, 1))[content, content].cpu().numpy().astype(np.float64)

        def over(masks: dict[str, Bools]) -> dict[str, float]:
            return {label: float(cells[mask].sum()) for label, mask in masks.items()}

        on_any = np.logical_or.reduce([np.zeros(cells.shape, bool), *self._patterns.values()])
        heads = values.sum(dim=(2, 3)).cpu().numpy().astype(np.float64)
        return Sums(heads, over(self._roles), over(self._patterns), float(cells[on_any].sum()), cells.sum(axis=0))

    def first_picture(self, notes: Sequence[Message] = ()) -> Explanation:
        """From the plain gradient, which takes one step."""
        return self._explanation(plain_gradient(self.name, self.ends), 0, 0, notes)

    def explain(self, cut: int, notes: Sequence[Message] = ()) -> Explanation:
        return self._explanation(*self.shares, cut, notes)

    def _explanation(self, shares: Tensor, steps: int, cut: int, notes: Sequence[Message]) -> Explanation:
        name, ends, text, sums = self.name, self.ends, self.name.tokens.text, self.sums(shares)
        difference, total = ends.margin - ends.isolated_margin, float(sums.heads.sum())
        if steps and abs(difference - total) > max(RELATIVE_TOLERANCE * abs(difference), ABSOLUTE_TOLERANCE):
            notes = [
                *notes,
                warning(
                    "Warning: after {steps} steps the shares still don't add up, so read them with care.", steps=steps
                ),
            ]
        if self._as_given and self._as_given != name.span:
            whole_tokens = Message(
                "The model tags whole tokens, so it gives this name as “{name}”.",
                name=Entity.of(text, self._as_given).text,
            )
            notes = [whole_tokens, *notes]
        places = zip(name.tokens.labels(), name.tokens.starts, name.tokens.ends, sums.by_key.tolist(), strict=True)
        tokens = tuple(Part(*place, name.batch.offset + index) for index, place in enumerate(places))
        return Explanation(
            text=text,
            offset=name.offset,
            entity=Entity.of(text, name.span),
            given=self.given,
            confidence=self._confidence(),
            entities=entities_of(text, ends.tagged.spans),
            isolated_entities=entities_of(text, ends.isolated.spans),
            margin=ends.margin,
            isolated_margin=ends.isolated_margin,
            total=total,
            residual=difference - total,
            steps=steps,
            heads=sums.heads,
            roles=sums.roles,
            patterns=sums.patterns,
            on_patterns=sums.on_patterns,
            tokens=tokens,
            words=_words(text, tokens),
            links=_largest(shares, max(LISTED_LINKS, cut)),
            cut=cut,
            check=cut_top_links(name, ends, shares, cut, self.given) if cut else None,
            model=name.model.info.name,
            notes=tuple(notes),
        )

    def _confidence(self) -> float:
        """The probability of the least likely of the tags in question."""
        span, decisions = self.name.span, self.ends.tagged.decisions
        if self.given:
            return self.ends.tagged.confidence(span)
        units = decisions.within(span)
        labels = entity_labels(decisions.labels, [span.type], len(units))
        if span.type == OUTSIDE:
            labels = [outside_label(decisions.labels)] * len(units)
        pairs = zip(units, labels, strict=True)
        return min(0.0 if label is None else float(decisions.probabilities[unit, label]) for unit, label in pairs)


def _as_given(name: Name, predicted: Sequence[Span]) -> Span | None:
    """The model's own span with these tags. By token, it may hold the particle that is fused with the name."""
    if name.span.type == OUTSIDE:
        return None if any(map(name.span.overlaps, predicted)) else name.span
    tokens = name.tokens
    [wanted] = [name.span] if name.model.character_head else tokens.decode(tokens.tags([name.span]))
    return wanted if wanted in predicted else None


def _words(text: str, tokens: Sequence[Part]) -> tuple[Part, ...]:
    """A token with no anchor goes with the word after it."""
    words = list(re.finditer(r"\S+", text))
    owners = np.searchsorted([word.end() for word in words], [token.start for token in tokens], side="right")
    shares = np.bincount(np.minimum(owners, len(words) - 1), [token.share for token in tokens], len(words))
    return tuple(
        Part(word[0], word.start(), word.end(), float(share)) for word, share in zip(words, shares, strict=True)
    )


def _largest(shares: Tensor, count: int) -> tuple[Link, ...]:
    """The `count` links most for the tag and the `count` most against it, the largest in size first."""
    flat = shares.flatten()
    ends = (flat.topk(min(count, len(flat)), largest=largest).indices.tolist() for largest in (True, False))
    cells = sorted({cell for end in ends for cell in end})
    places = zip(
        *(axis.tolist() for axis in np.unravel_index(cells, tuple(shares.shape))), flat[cells].tolist(), strict=True
    )
    return tuple(sorted((Link(*place) for place in places if place[-1]), key=lambda link: -abs(link.share)))
