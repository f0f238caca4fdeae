"""Rules of who looks at what, in which an atlas describes heads. Each is a pattern too, such as `noun_at_next_verb`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, permutations

import numpy as np

from kattn_core.base.arrays import Bools, Ints
from kattn_core.base.messages import Message
from kattn_core.patterns.edges import Instance, Layout, Pattern
from kattn_core.text.morphemes import tags_at, word_class
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import has_hangul

ANY = "any"
_NONE = -1
ROLES = {
    "first": Message("First token"),
    "inner": Message("Inner tokens"),
    "last": Message("Last token"),
    "before": Message("Token before"),
    "after": Message("Token after"),
    "other": Message("Another name"),
}


class TokenFacts:
    """What rules ask of a sentence, as an array over its tokens each. Words and names are numbered, and -1 is none."""

    def __init__(self, layout: Layout) -> None:
        self._layout, tokens = layout, layout.tokens
        self._anchored = np.array(tokens.anchored, dtype=int)
        self.is_anchored = np.isin(np.arange(len(tokens)), self._anchored)
        self.place = np.cumsum(self.is_anchored) - 1  # among the anchored tokens
        self.word = np.cumsum(np.isin(np.arange(len(tokens)), list(tokens.word_starts)))
        self.id = np.array([_NONE if token in tokens.unknown else id for token, id in enumerate(tokens.ids)])
        self.name, self.name_start, self.name_end = np.full((3, len(tokens)), _NONE)
        for span in layout.spans:
            members = list(span.tokens)
            self.name[members] = span.entity
            self.name_start[members], self.name_end[members] = self.place[span.first], self.place[span.last]

    @cached_property
    def kind(self) -> np.ndarray:
        """By the morpheme at its anchor, and empty inside a name."""
        tokens = self._layout.tokens
        kinds, is_korean = np.full(len(tokens), "", dtype=object), has_hangul(tokens.text)
        kinds[self._anchored] = [_kind_of(tag, is_korean) for tag in tags_at(tokens.text, tokens.anchors)]
        return np.where(self.name == _NONE, kinds, "")

    @cached_property
    def next_verb(self) -> Ints:
        verbs = np.flatnonzero(self.kind == "verb")
        return np.append(verbs, _NONE)[np.searchsorted(verbs, np.arange(len(self.kind)), side="right")]

    @cached_property
    def tree(self) -> Ints:
        """[0] is each token's node in the dependency tree, and [1] that node's governor."""
        words, nodes = self._layout.sentence.words or (), np.full((2, len(self.id)), _NONE)
        for span in self._layout.tokens.align([Span(word.start, word.end, "") for word in words]):
            governor = words[span.entity].head
            nodes[:, list(span.tokens)] = [[span.entity], [_NONE if governor is None else governor]]
        return nodes

    def lookers(self, who: str) -> Bools:
        return np.asarray(WHO[who].holds(self) & self.is_anchored)

    def targets(self, what: str, queries: Ints, keys: Ints) -> Bools:
        """[query, key]. A token is never its own target, and in a decoder no later token is."""
        query, key = queries[:, None], keys[None, :]
        is_visible = key < query if self._layout.causal else key != query
        return np.asarray(WHAT[what].holds(self, query, key) & is_visible & self.is_anchored[key])


def _kind_of(tag: str, is_korean: bool) -> str:
    """Kiwi takes every word of another language for a noun."""
    if tag.startswith(("SN", "NR")):
        return "number"
    if tag.startswith("E"):
        return "ending"
    kinds = {"nominal": "noun" if is_korean else "", "predicate": "verb", "particle": "particle", "symbol": "symbol"}
    return kinds.get(word_class(tag), "")


@dataclass(frozen=True)
class Looker:
    words: Message
    holds: Callable[[TokenFacts], Bools]


@dataclass(frozen=True)
class LookedAt:
    """With `needs_name`, only a token of a name has such a target."""

    words: Message
    holds: Callable[[TokenFacts, Ints, Ints], Bools]
    needs_name: bool = False


def _of_kind(words: Message, kind: str) -> Looker:
    return Looker(words, lambda facts: facts.kind == kind)


def _equal(first: Ints, second: Ints) -> Bools:
    return np.asarray((first == second) & (first != _NONE))


WHO = {
    ANY: Looker(Message("any token"), lambda facts: facts.is_anchored),
    "name": Looker(Message("a name"), lambda facts: facts.name != _NONE),
    "name_first": Looker(Message("a name's first token"), lambda facts: facts.place == facts.name_start),
    "name_last": Looker(Message("a name's last token"), lambda facts: facts.place == facts.name_end),
    "particle": _of_kind(Message("a particle"), "particle"),
    "ending": _of_kind(Message("an ending"), "ending"),
    "verb": _of_kind(Message("a verb"), "verb"),
    "number": _of_kind(Message("a number"), "number"),
    "noun": _of_kind(Message("a noun"), "noun"),
    "symbol": _of_kind(Message("a symbol"), "symbol"),
}
WHAT = {
    "own_word": LookedAt(Message("the rest of its word"), lambda facts, q, k: facts.word[k] == facts.word[q]),
    "previous_word": LookedAt(Message("the previous word"), lambda facts, q, k: facts.word[k] == facts.word[q] - 1),
    "next_word": LookedAt(Message("the next word"), lambda facts, q, k: facts.word[k] == facts.word[q] + 1),
    "own_name": LookedAt(
        Message("the rest of the name"), lambda facts, q, k: _equal(facts.name[q], facts.name[k]), needs_name=True
    ),
    "before_name": LookedAt(
        Message("the token before the name"),
        lambda facts, q, k: _equal(facts.name_start[q], facts.place[k] + 1),
        needs_name=True,
    ),
    "after_name": LookedAt(
        Message("the token after the name"),
        lambda facts, q, k: _equal(facts.name_end[q], facts.place[k] - 1),
        needs_name=True,
    ),
    "other_name": LookedAt(
        Message("names elsewhere"), lambda facts, q, k: (facts.name[k] != _NONE) & (facts.name[k] != facts.name[q])
    ),
    "same_token": LookedAt(Message("the same token elsewhere"), lambda facts, q, k: _equal(facts.id[q], facts.id[k])),
    "next_verb": LookedAt(Message("the next verb"), lambda facts, q, k: k == facts.next_verb[q]),
    "particles": LookedAt(Message("particles"), lambda facts, q, k: facts.kind[k] == "particle"),
    "symbols": LookedAt(Message("punctuation and symbols"), lambda facts, q, k: facts.kind[k] == "symbol"),
    "first_token": LookedAt(Message("the sentence's first token"), lambda facts, q, k: facts.place[k] == 0),
    "last_token": LookedAt(Message("the sentence's last token"), lambda facts, q, k: facts.place[k] == facts.place[-1]),
    "governor": LookedAt(
        Message("the word that it depends on"), lambda facts, q, k: _equal(facts.tree[1][q], facts.tree[0][k])
    ),
}


def rule_name(who: str, what: str) -> str:
    return f"{who}_at_{what}"


def rule_of(name: str) -> tuple[str, str] | None:
    who, _, what = name.partition("_at_")
    return (who, what) if who in WHO and what in WHAT else None


def rule_words(who: str, what: str) -> Message:
    """What a head that follows the rule does."""
    if WHAT[what].needs_name and who in (ANY, "name"):
        return Message("inside a name looks at {what}", what=WHAT[what].words)
    if who == ANY:
        return Message("looks at {what}", what=WHAT[what].words)
    return Message("looks from {who} to {what}", who=WHO[who].words, what=WHAT[what].words)


def rule_pattern(who: str, what: str) -> Pattern:
    """One instance for each token that has such a target: all its attention to them."""

    def pattern(layout: Layout) -> Iterator[Instance]:
        facts, every_token = TokenFacts(layout), np.arange(len(layout.tokens))
        for query in np.flatnonzero(facts.lookers(who)).tolist():
            if keys := np.flatnonzero(facts.targets(what, np.array([query]), every_token)).tolist():
                names = () if facts.name[query] == _NONE else (int(facts.name[query]),)
                yield Instance(tuple((query, key, 1.0) for key in keys), names)

    return pattern


def between(who: str, what: str) -> Pattern:
    """One instance a name: the mean share of attention that `who` gives to `what`, leaving out a token's to itself.

    The tokens before and after count only outside all names. Another name is its first token, one instance each.
    """

    def pattern(layout: Layout) -> Iterator[Instance]:
        after = dict(pairwise(layout.tokens.anchored))
        before = {later: earlier for earlier, later in after.items()}
        pairs = permutations(layout.spans, 2) if "other" in (who, what) else ((span, span) for span in layout.spans)
        for span, other in pairs:
            tokens = {
                "first": [span.first],
                "inner": span.tokens[1:-1],
                "last": [span.last],
                "before": [before[span.first]] if before.get(span.first) in layout.outside else [],
                "after": [after[span.last]] if after.get(span.last) in layout.outside else [],
                "other": [other.first],
            }
            weight = 1 / max(1, len(tokens[who]))
            edges = tuple((query, key, weight) for query in tokens[who] for key in tokens[what] if query != key)
            if edges and other is span:
                yield Instance(edges, (span.entity,))
            elif edges:
                yield Instance(edges, (span.entity, other.entity), distance=abs(other.centre - span.centre))

    return pattern
