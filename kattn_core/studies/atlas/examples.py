"""A few sentences kept from the pass, enough for every rule, from which each head's card takes three."""

from dataclasses import dataclass

import numpy as np

from kattn_core.base.arrays import Bools, Floats
from kattn_core.patterns.edges import Layout
from kattn_core.patterns.rules import WHAT, WHO
from kattn_core.studies.atlas.schema import ShownLink, ShownSentence, Speciality
from kattn_core.studies.atlas.watching import SHOWN_TOKENS, Watched

_SENTENCES_A_RULE = 12
_BEST_CHARACTERS = 32  # what a card shows at its full size
_MOST_LINKS = 3
_LEAST_WEIGHT = 0.05
_FAILING_PART = 1 / 3  # of the rule's score


@dataclass(frozen=True)
class _Kept:
    """`has[query, who, what]` says where a token has such a target. The rest is `Watched`'s, cut short."""

    number: int
    layout: Layout
    has: Bools
    targets: Bools
    scores: Floats
    weights: Floats

    def link(self, head: int, query: int, keys: Bools, follows_rule: bool = True) -> ShownLink:
        """The query's strongest among `keys`."""
        tokens, weights = self.layout.tokens, self.weights[head, query]
        key = int(np.where(keys, weights, -1).argmax())
        ends = ((tokens.starts[token], tokens.ends[token]) for token in (query, key))
        return ShownLink(next(ends), next(ends), round(float(weights[key]), 3), follows_rule)

    @property
    def anchored(self) -> Bools:
        return np.isin(np.arange(len(self.has)), self.layout.tokens.anchored)

    def shown(self, links: list[ShownLink], score: float | None = None, fails: bool = False) -> ShownSentence:
        layout = self.layout
        end = layout.tokens.ends[len(self.has) - 1] if len(layout.tokens) > len(self.has) else None
        text = layout.tokens.text[:end]
        spans = tuple(span for span in layout.sentence.spans or () if span.end <= len(text))
        strong = [links[0], *(link for link in links[1:] if link.weight >= _LEAST_WEIGHT)]
        return ShownSentence(text, spans, tuple(strong), score, fails)


class ExamplePool:
    def __init__(self) -> None:
        self._kept: list[_Kept] = []
        self._rules = np.zeros((0, len(WHO) * len(WHAT)), dtype=bool)

    def offer(self, watched: Watched) -> None:
        """Sentences are ranked by length alone, so no head's attention decides what is kept."""
        if watched.start:
            return
        shown = slice(SHOWN_TOKENS)
        targets = watched.targets[shown, shown]
        has = watched.lookers[shown, :, None] & targets.any(axis=1, keepdims=True)
        place = sum(_rank(kept) < _rank(watched) for kept in self._kept)
        rules = np.insert(self._rules, place, has.any(axis=0).ravel(), axis=0)
        is_needed = np.any(rules & (rules.cumsum(axis=0) <= _SENTENCES_A_RULE), axis=1)
        if is_needed[place]:  # copied, or the whole batch would stay in memory
            arrays = targets.copy(), watched.scores[shown].copy(), watched.weights.copy()
            self._kept.insert(place, _Kept(watched.number, watched.layout, has, *arrays))
            self._kept = [kept for kept, stays in zip(self._kept, is_needed, strict=True) if stays]
            self._rules = rules[is_needed]

    def of(self, head: int, rule: Speciality | None) -> tuple[ShownSentence, ...]:
        """The two sentences where the rule holds best, and the token for which it holds least."""
        if rule is None:
            return tuple(_strongest_links(kept, head) for kept in self._kept[:3])
        who, what = list(WHO).index(rule.who), list(WHAT).index(rule.what)
        scored = [
            (kept, np.where(kept.has[:, who, what], kept.scores[:, head, what], np.nan))
            for kept in self._kept
            if kept.has[:, who, what].any()
        ]
        if not scored:
            return ()
        worst = scored.pop(int(np.argmin([np.nanmin(scores) for _, scores in scored])))
        best = sorted(scored, key=lambda pair: -np.nanmean(pair[1]))[:2]
        return *(_holding(kept, scores, head, what) for kept, scores in best), _weakest(*worst, head, what, rule.score)


def _rank(watched: Watched | _Kept) -> tuple[int, int]:
    return abs(len(watched.layout.tokens.text) - _BEST_CHARACTERS), watched.number


def _holding(kept: _Kept, scores: np.ndarray, head: int, what: int) -> ShownSentence:
    queries = [query for query in np.argsort(-scores)[:_MOST_LINKS].tolist() if not np.isnan(scores[query])]
    links = [kept.link(head, query, kept.targets[query, :, what]) for query in queries]
    return kept.shown(links, float(scores[queries[0]]))


def _weakest(kept: _Kept, scores: np.ndarray, head: int, what: int, usual: float) -> ShownSentence:
    query = int(np.nanargmin(scores))
    targets = kept.targets[query, :, what]
    links = [kept.link(head, query, targets), kept.link(head, query, ~targets & kept.anchored, follows_rule=False)]
    return kept.shown(links, float(scores[query]), fails=bool(scores[query] < _FAILING_PART * usual))


def _strongest_links(kept: _Kept, head: int) -> ShownSentence:
    anchored = kept.anchored
    links = [kept.link(head, query, anchored, follows_rule=False) for query in np.flatnonzero(anchored).tolist()]
    return kept.shown(sorted(links, key=lambda link: -link.weight)[:_MOST_LINKS])
