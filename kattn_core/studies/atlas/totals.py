"""Sums over a corpus, of a size that doesn't grow with it, and the habits and specialities that they show."""

from functools import cached_property

import numpy as np

from kattn_core.base.arrays import Bools, Floats, ratio
from kattn_core.patterns.rules import ANY, WHAT, WHO
from kattn_core.stats.bootstrap import halves, ratio_of_sums
from kattn_core.studies.atlas.schema import Habit, RuleMap, Speciality
from kattn_core.studies.atlas.watching import Watched

LEAST_TOKENS = 30
LEAST_EXCESS = 0.1
_LEAST_PART_OF_SCORE = 1 / 3
_KEPT_BY_WIDENING = 2 / 3
_GROUPS = 128
_DIGITS = 4


class HalfTotals:
    """Sentences are added up in `groups`, which are what is resampled. Distances run from `-reach` to `reach`."""

    def __init__(self, groups: int, heads: int, reach: int) -> None:
        rules, distances = (len(WHO), len(WHAT)), 2 * reach + 1
        self._reach = reach
        self._tokens = np.zeros((groups, *rules))
        self._scores = np.zeros((groups, heads, *rules))
        self._rule_cells = np.zeros((groups, len(WHAT), distances, len(WHO)), dtype=np.int32)
        self.attention, self.cells = np.zeros((heads, distances)), np.zeros(distances)

    def add(self, group: int, watched: Watched) -> None:
        count, lookers = len(watched.lookers), watched.lookers.astype(np.float32)
        self._tokens[group] += lookers.T @ watched.targets.any(axis=1)
        self._scores[group] += np.tensordot(lookers, watched.scores, (0, 0)).swapaxes(0, 1)
        query, key, what = np.nonzero(watched.targets)
        np.add.at(self._rule_cells[group], (what, key - query + self._reach), watched.lookers[query].astype(np.int32))
        distances = slice(self._reach - count + 1, self._reach + count)
        self.attention[:, distances] += watched.by_distance
        self.cells[distances] += np.convolve(watched.owned[::-1], np.ones(count))

    @cached_property
    def _profile(self) -> Floats:
        """[head, distance]: a head's mean attention at that distance."""
        return np.nan_to_num(ratio(self.attention, self.cells))

    @cached_property
    def tokens(self) -> Floats:
        """[who, what]. A rule's other figures are [head, who, what]."""
        return np.asarray(self._tokens.sum(axis=0))

    @cached_property
    def score(self) -> Floats:
        return ratio(self._scores.sum(axis=0), self.tokens)

    @cached_property
    def position(self) -> Floats:
        return ratio(np.tensordot(self._profile, self._rule_cells.sum(axis=0), (1, 1)).swapaxes(1, 2), self.tokens)

    @cached_property
    def counts(self) -> Bools:
        excess = self.score - self.position
        is_large = (excess >= LEAST_EXCESS) & (excess >= _LEAST_PART_OF_SCORE * self.score)
        return np.asarray(is_large & (self.tokens >= LEAST_TOKENS))

    def speciality(self, head: int, who: int, what: int) -> Speciality:
        predicted = self._rule_cells[:, what, :, who] @ self._profile[head]
        groups = np.arange(len(predicted))
        sums, tokens = self._scores[:, head, who, what] - predicted, self._tokens[:, who, what]
        excess = ratio_of_sums([(sums[:, None], tokens[:, None], groups)], len(groups)).at(0)
        score, position = (float(values[head, who, what]) for values in (self.score, self.position))
        return Speciality(list(WHO)[who], list(WHAT)[what], score, position, excess, int(tokens.sum()))


class Totals:
    """One half of the sentences chooses each head's rule, and the other judges it. `longest` is in tokens."""

    def __init__(self, sentences: int, shape: tuple[int, int], longest: int) -> None:
        self._shape, self._reach = shape, max(1, longest - 1)
        self._chooses = halves(sentences)
        self._group_of = (np.cumsum(~self._chooses) - 1) % _GROUPS
        groups, heads = min(_GROUPS, int((~self._chooses).sum())), shape[0] * shape[1]
        self._choosing, self._judging = HalfTotals(1, heads, self._reach), HalfTotals(groups, heads, self._reach)

    def add(self, watched: Watched) -> None:
        if self._chooses[watched.number]:
            self._choosing.add(0, watched)
        else:
            self._judging.add(self._group_of[watched.number], watched)

    def habit(self, head: int) -> Habit:
        queries = self._choosing.cells[self._reach] + self._judging.cells[self._reach]
        by_distance = (self._choosing.attention[head] + self._judging.attention[head]) / max(1, queries)
        previous, itself, following = by_distance[self._reach - 1 : self._reach + 2].tolist()
        on_text = float(by_distance.sum())
        shares = {"marks": max(0.0, 1 - on_text), "itself": itself, "previous": previous, "next": following}
        shares["spread"] = max(0.0, on_text - previous - itself - following)
        kind = max(shares, key=shares.__getitem__)
        return Habit(kind, shares[kind], shares)

    def speciality(self, head: int) -> Speciality | None:
        excess, counts = self._choosing.score[head] - self._choosing.position[head], self._choosing.counts[head]
        if not counts.any():
            return None
        who, what = divmod(int(np.where(counts, excess, 0).argmax()), len(WHAT))
        everyone = list(WHO).index(ANY)
        if counts[everyone, what] and excess[everyone, what] >= _KEPT_BY_WIDENING * excess[who, what]:
            who = everyone
        if not self._judging.counts[head, who, what]:
            return None
        judged = self._judging.speciality(head, who, what)
        return judged if (judged.excess.low or 0) > 0 else None

    def rule_maps(self) -> tuple[RuleMap, ...]:
        """Of the rules that have enough tokens in both halves."""
        choosing, judging = self._choosing, self._judging
        return tuple(
            RuleMap(
                list(WHO)[who],
                list(WHAT)[what],
                int(judging.tokens[who, what]),
                judging.score[:, who, what].reshape(self._shape).round(_DIGITS),
                judging.position[:, who, what].reshape(self._shape).round(_DIGITS),
                (choosing.counts & judging.counts)[:, who, what].reshape(self._shape),
            )
            for who, what in np.argwhere(np.minimum(choosing.tokens, judging.tokens) >= LEAST_TOKENS)
        )
