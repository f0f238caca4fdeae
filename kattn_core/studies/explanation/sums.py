"""Values on links, summed by head, by the token and the word looked at, and for a name by role and pattern."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from kattn_core.attention.target import Target
from kattn_core.base.arrays import Bools, Floats
from kattn_core.patterns.edges import Layout, Pattern
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.studies.explanation.result import TextShare
from kattn_core.tasks.names.name import Name
from kattn_core.text.sentence import Sentence, Span


@dataclass(frozen=True)
class LinkSums:
    """`by_key` is by the model's own position."""

    heads: Floats
    by_key: Floats
    roles: dict[str, float]
    patterns: dict[str, float]
    on_patterns: float


def link_sums(values: Tensor, target: Target, spans: Sequence[Span], request: ExplanationRequest) -> LinkSums:
    """`values` is [layer, head, query, key], and `spans` are the names of a name's sentence."""
    heads, cells = (values.sum(dim=axes).cpu().numpy().astype(np.float64) for axes in ((2, 3), (0, 1)))
    if not isinstance(target, Name):
        return LinkSums(heads, cells.sum(axis=0), {}, {}, 0.0)
    names = sorted([target.span, *(span for span in spans if not span.overlaps(target.span))])
    sentence = Sentence(target.tokens.text, tuple(names))
    layout = Layout(sentence, target.tokens, target.model.info.causal, request.min_distance)
    patterns = _pattern_masks(target, layout, names.index(target.span), request.patterns)
    on_any_pattern = np.logical_or.reduce([np.zeros(cells.shape, bool), *patterns.values()])
    return LinkSums(
        heads,
        cells.sum(axis=0),
        {role: float(cells[mask].sum()) for role, mask in _role_masks(target, layout).items()},
        {pattern: float(cells[mask].sum()) for pattern, mask in patterns.items()},
        float(cells[on_any_pattern].sum()),
    )


def token_shares(target: Target, by_key: Floats) -> tuple[TextShare, ...]:
    return tuple(
        TextShare(label, start, end, float(by_key[position]), position, in_second=bool(number))
        for number, (tokens, positions) in enumerate(zip(target.texts, target.positions, strict=True))
        for label, start, end, position in zip(tokens.labels(), tokens.starts, tokens.ends, positions, strict=True)
    )


def word_shares(target: Target, by_key: Floats) -> tuple[TextShare, ...]:
    """A token with no anchor goes with the word after it."""
    shares = []
    for number, (tokens, positions) in enumerate(zip(target.texts, target.positions, strict=True)):
        words = list(re.finditer(r"\S+", tokens.text))
        owners = np.searchsorted([word.end() for word in words], tokens.starts, side="right")
        totals = np.bincount(np.minimum(owners, len(words) - 1), by_key[positions], len(words)).tolist()
        pairs = zip(words, totals, strict=True)
        shares += [TextShare(word[0], *word.span(), total, in_second=bool(number)) for word, total in pairs]
    return tuple(shares)


def _role_masks(name: Name, layout: Layout) -> dict[str, Bools]:
    """[query, key]. Each cell has one role, and the model's own marks count as context."""

    def marking(tokens: Sequence[int]) -> Bools:
        return np.isin(np.arange(name.batch.ids.size(1)), [name.positions[0][token] for token in tokens])

    inside = marking(name.members)
    following = marking([token for token in name.tokens.anchored if token > name.members[-1]][:1])
    other_name = marking([token for span in layout.spans for token in span.tokens]) & ~inside & ~following
    return {
        "within_name": np.outer(inside, inside),
        "name_to_next": np.outer(inside, following),
        "name_to_other_name": np.outer(inside, other_name),
        "name_to_context": np.outer(inside, ~(inside | following | other_name)),
        "to_name": np.outer(~inside, inside),
        "context_to_context": np.outer(~inside, ~inside),
    }


def _pattern_masks(name: Name, layout: Layout, entity: int, patterns: Mapping[str, Pattern]) -> dict[str, Bools]:
    """The same for the edges of each pattern's instances that involve this name."""
    masks = {}
    for label, pattern in patterns.items():
        involved = (instance for instance in pattern(layout) if entity in instance.entities or not instance.entities)
        cells = [(query, key) for instance in involved for query, key, _ in instance.edges]
        masks[label] = name.batch.cell_mask([cells])[0, 0].cpu().numpy()
    return masks
