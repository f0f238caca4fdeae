"""Values on links, summed by head, by the token and the word looked at, and for a name by role and pattern."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kattn_core.attention.shares import Tally
from kattn_core.attention.target import Target
from kattn_core.base.arrays import Floats
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.studies.explanation.result import TextShare
from kattn_core.text.sentence import Span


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
