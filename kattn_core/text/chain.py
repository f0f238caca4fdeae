"""Sequences of tags in which each step from one tag to the next has a score: valid BIO, or a checkpoint's CRF."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from kattn_core.base.arrays import Floats


@dataclass(frozen=True, eq=False)
class Chain:
    """`moves` is [from, to]. All are log scores, as are the `scores` of the methods, which are [unit, tag].

    `before` and `after` are the scores of any units that frame the sequence, whose tags nobody asks for.
    """

    start: Floats
    moves: Floats
    end: Floats
    before: Sequence[Floats] = ()
    after: Sequence[Floats] = ()

    def best(self, scores: Floats) -> list[int]:
        """Viterbi's sequence."""
        rows = np.vstack([*self.before, scores, *self.after])
        total, origins = self.start + rows[0], []
        for row in rows[1:]:
            paths = total[:, None] + self.moves
            origins.append(paths.argmax(axis=0))
            total = paths.max(axis=0) + row
        sequence = [int((total + self.end).argmax())]
        for origin in reversed(origins):
            sequence.append(int(origin[sequence[-1]]))
        return sequence[::-1][len(self.before) :][: len(scores)]

    def marginals(self, scores: Floats) -> Floats:
        """Each unit's probability of each tag, over all sequences."""
        rows = np.vstack([*self.before, scores, *self.after])
        forward, backward = [self.start + rows[0]], [self.end]
        for row in rows[1:]:
            forward.append(np.logaddexp.reduce(forward[-1][:, None] + self.moves, axis=0) + row)
        for row in rows[:0:-1]:
            backward.append(np.logaddexp.reduce(self.moves + row + backward[-1], axis=1))
        through = np.array(forward) + np.array(backward[::-1])
        return np.exp(normalised(through[len(self.before) :][: len(scores)]))


@cache
def bio_chain(count: int) -> Chain:
    """For the `count` tags of `bio_labels`: an I-tag, which has an odd number, follows only its own type's B or I."""
    earlier, later = np.ogrid[:count, :count]
    moves = np.where((later % 2 == 0) | (earlier // 2 == later // 2), 0, -np.inf)
    return Chain(moves[-1], moves, np.zeros(count))


def normalised(scores: Floats) -> Floats:
    """Log scores as log-probabilities, along the last axis."""
    return np.asarray(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))
