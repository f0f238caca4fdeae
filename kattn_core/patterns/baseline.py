"""Where else an instance's edges could have been: what position alone would score."""

import numpy as np

from kattn_core.arrays import Bools, Ints
from kattn_core.patterns.edges import Instance, Layout


class Places:
    """Finds baseline places within tokens `start` to `end` of one sentence."""

    def __init__(self, layout: Layout, start: int, end: int) -> None:
        self._start, self._end = start, end
        self._resting = layout.tokens.anchored[0] if layout.tokens.anchored else -1  # heads rest on the first token
        self._outside = np.zeros(len(layout.tokens), dtype=bool)
        self._outside[list(layout.outside)] = True
        self._word_start = np.zeros(len(layout.tokens), dtype=bool)
        self._word_start[list(layout.tokens.word_starts)] = True

    def of(self, instance: Instance) -> tuple[Ints, Bools]:
        """Token indices as [place, edge, (query, key)], and which places are word-matched."""
        own = np.array(instance.touched).reshape(1, -1, 2)
        if instance.places is not None:
            cells = [token for place in instance.places for query, key, _ in place for token in (query, key)]
            places = np.array(cells, dtype=int).reshape(-1, *own.shape[1:])
            usable = ((places >= self._start) & (places < self._end)).all(axis=(1, 2))
        else:
            shifts = np.arange(self._start - own.min(), self._end - own.max())
            places = own + shifts[:, None, None]
            usable = self._outside[places].all(axis=(1, 2)) & (shifts != 0)
        usable &= (places != self._resting).all(axis=(1, 2)) & (own != self._resting).all()
        places = places[usable]
        return places, np.asarray((self._word_start[places] == self._word_start[own]).all(axis=(1, 2)))
