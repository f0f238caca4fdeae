"""Tag sequences: to spans, in every common spelling, and the best one where each step between two tags has a score."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from kattn_core.base.arrays import Floats
from kattn_core.text.sentence import Span

OUTSIDE = "O"
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_ROLE_FIRST = re.compile(r"([BIMELSU])[-_](\w[\w.\-/]*)")
_ROLE_LAST = re.compile(r"(\w[\w.\-/]*)[-_]([BIMELSU])")


@lru_cache(maxsize=4096)
def parse_tag(tag: str) -> tuple[str, str] | None:
    """The role (O, B, I, E or S) and entity type of a tag, or None if it is no tag. A bare `I` has no type."""
    if tag in (OUTSIDE, "-"):
        return OUTSIDE, ""
    if tag == "I":
        return "I", ""
    if match := _ROLE_FIRST.fullmatch(tag):
        return _ROLES[match[1]], match[2]
    if match := _ROLE_LAST.fullmatch(tag):
        return _ROLES[match[2]], match[1]
    return None


def parse_label(label: str | None) -> tuple[str, str]:
    """The same for a model's label, whose type may be any text. Anything else, such as [PAD], is outside."""
    if label and label[:2] in ("B-", "I-"):
        return label[0], label[2:]
    return parse_tag(label or OUTSIDE) or (OUTSIDE, "")


def bio_labels(types: Iterable[str]) -> list[str]:
    """B then I of each type, and O last: the order of KLUE-NER on the hub."""
    return [f"{role}-{kind}" for kind in types for role in "BI"] + [OUTSIDE]


def decode(tags: Sequence[str], offsets: Sequence[tuple[int, int]]) -> tuple[Span, ...]:
    """The spans that `tags` mark. An I-tag after O or after another type opens a new one."""
    spans: list[Span] = []
    is_open = False
    for tag, (start, end) in zip(tags, offsets, strict=True):
        role, kind = parse_label(tag)
        if role in "IE" and is_open and kind in ("", spans[-1].type):
            spans[-1] = Span(spans[-1].start, end, spans[-1].type)
        elif kind:
            spans.append(Span(start, end, kind))
        else:
            role = OUTSIDE
        is_open = role in "BI"
    return tuple(spans)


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
