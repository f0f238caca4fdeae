"""What a pattern is held against: the other places where its edges could have been, and a knockout's control."""

import random
from collections import defaultdict
from itertools import pairwise

import numpy as np

from kattn_core.base.arrays import Bools, Ints
from kattn_core.patterns.edges import Instance, Layout, Pattern
from kattn_core.text.morphemes import tags_at, word_class
from kattn_core.text.tokens import Tokens
from kattn_core.text.unicode import has_hangul

CellSet = frozenset[tuple[int, int]]


class Places:
    """Finds baseline places in one sentence. Without `grammar`, no place is grammar-matched, and Kiwi isn't needed."""

    def __init__(self, layout: Layout, grammar: bool) -> None:
        tokens = layout.tokens
        self._resting = tokens.anchored[0] if tokens.anchored else -1  # heads rest on the first token
        self._outside = np.zeros(len(tokens), dtype=bool)
        self._outside[list(layout.outside)] = True
        self._word_start = np.zeros(len(tokens), dtype=bool)
        self._word_start[list(tokens.word_starts)] = True
        self._ids = np.array(tokens.ids)
        self._grammar = grammar_codes(tokens) if grammar else None

    def of(self, instance: Instance, start: int, end: int) -> tuple[Ints, Ints]:
        """The places within tokens `start` to `end` as [place, edge, (query, key)], and the strictest baseline that
        each belongs to: 0 for position, 1 for word-matched and 2 for grammar-matched.
        """
        touched = np.array(instance.touched).reshape(1, -1, 2)
        if instance.places is not None:
            cells = [token for place in instance.places for query, key, _ in place for token in (query, key)]
            places = np.array(cells, dtype=int).reshape(-1, *touched.shape[1:])
            usable = ((places >= start) & (places < end)).all(axis=(1, 2))
        else:
            shifts = np.arange(start - touched.min(), end - touched.max())
            places = touched + shifts[:, None, None]
            usable = self._outside[places].all(axis=(1, 2)) & (shifts != 0)
        usable &= (places != self._resting).all(axis=(1, 2)) & (touched != self._resting).all()
        places = places[usable]
        strictness = (self._word_start[places] == self._word_start[touched]).all(axis=(1, 2)).astype(int)
        if self._grammar is not None:
            has_grammar = (self._grammar[places] == self._grammar[touched]).all(axis=(1, 2))
            has_repeats = (self._joins_copies(places) == self._joins_copies(touched)).all(axis=1)
            strictness += strictness * (has_grammar & has_repeats)
        return places, strictness

    def _joins_copies(self, places: Ints) -> Bools:
        """[place, edge]. Some heads only look for repeats of a token."""
        return np.asarray(self._ids[places[..., 0]] == self._ids[places[..., 1]])


def grammar_codes(tokens: Tokens) -> Ints:
    """A number for each token's class and for whether it continues. All are equal in text that isn't Korean."""
    codes = np.zeros(len(tokens), dtype=int)
    if not has_hangul(tokens.text):
        return codes
    classes = dict(zip(tokens.anchored, map(word_class, tags_at(tokens.text, tokens.anchors)), strict=True))
    continuing = {
        token
        for token, following in pairwise(tokens.anchored)
        if following not in tokens.word_starts and classes[following] == classes[token]
    }
    numbers: dict[tuple[str, bool], int] = {}
    for token, kind in classes.items():
        codes[token] = numbers.setdefault((kind, token in continuing), len(numbers) + 1)
    return codes


def pattern_cells(pattern: Pattern, layout: Layout) -> CellSet:
    cells = ((query, key) for instance in pattern(layout) for query, key, _ in instance.edges)
    return frozenset((query, key) for query, key in cells if key <= query or not layout.causal)


def control_cells(cells: CellSet, layout: Layout, draw: random.Random) -> CellSet:
    """The same queries, each with as many other keys, at the distances nearest to those of its own."""
    keys_of: dict[int, list[int]] = defaultdict(list)
    for query, key in sorted(cells):
        keys_of[query].append(key)
    control = set()
    for query, keys in keys_of.items():
        free = [key for key in layout.tokens.anchored if key not in keys and (key <= query or not layout.causal)]
        draw.shuffle(free)  # min() takes the first of equally near keys
        draw.shuffle(keys)
        for key in keys[: len(free)]:
            nearest = min(free, key=lambda other: abs(abs(other - query) - abs(key - query)))
            free.remove(nearest)
            control.add((query, nearest))
    return frozenset(control)
