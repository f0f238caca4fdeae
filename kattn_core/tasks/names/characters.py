"""A sentence as the character head reads it, and the best valid sequence of its characters' tags. No torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kattn_core.base.arrays import Floats, Ints
from kattn_core.tasks.names.token_layer import (
    Decisions,
    Tagged,
    barred_in,
    labelled_tokens,
    ruled_out,
    without_half_pairs,
)
from kattn_core.text.bio import bio_chain, decode
from kattn_core.text.sentence import Span
from kattn_core.text.tokens import Tokens
from kattn_core.text.unicode import as_read, is_blank

_FURTHEST = 4  # places in a token are told apart up to this far from each of its ends
PLACES = (_FURTHEST + 1) ** 2 * 4


@dataclass(frozen=True)
class Characters:
    """The visible characters. Each has its `token`, the `leader` token whose tag it would get, and whether it `opens`
    that one. `place` numbers its distances from its token's two ends and the spaces beside it.
    """

    text: str
    starts: Ints
    ends: Ints
    token: Ints
    leader: Ints
    opens: Ints
    place: Ints

    @staticmethod
    def of(tokens: Tokens, subwords: str) -> "Characters":
        composed = as_read(tokens.text)
        visible = [index for index, letter in enumerate(composed.text) if not is_blank(letter)]
        if not tokens.anchored:
            visible = []
        starts, ends = (np.array(offsets, dtype=int)[visible] for offsets in (composed.starts, composed.ends))
        token = _holders(tokens, tokens.anchored, starts)
        leader = _holders(tokens, sorted(labelled_tokens(tokens, subwords)), starts)
        order = np.arange(len(visible))
        before = np.minimum(order - np.searchsorted(token, token), _FURTHEST)
        after = np.minimum(np.searchsorted(token, token, side="right") - 1 - order, _FURTHEST)
        gaps = np.diff(np.array([-2, *visible, len(composed.text) + 1])) > 1
        place = (before * (_FURTHEST + 1) + after) * 4 + 2 * gaps[:-1] + gaps[1:]
        opens = (order == np.searchsorted(leader, leader)).astype(int)
        return Characters("".join(composed.text[index] for index in visible), starts, ends, token, leader, opens, place)

    def gold(self, spans: Sequence[Span], types: Sequence[str]) -> Ints:
        """Each character's tag, numbered as `bio_labels(types)`. -1 for those of any other type."""
        tags = np.full(len(self.text), 2 * len(types))
        for span in spans:
            first, end = np.searchsorted(self.starts, [span.start, span.end])
            if span.type not in types:
                tags[first:end] = -1
            elif first < end:
                tags[first:end] = 2 * types.index(span.type) + 1
                tags[first] -= 1
        return tags


def read_characters(tokens: Tokens, characters: Characters, log_probabilities: Floats, labels: Sequence[str]) -> Tagged:
    """A token shows its anchor's tag."""
    starts = characters.starts.tolist()
    log_probabilities = ruled_out(barred_in(tokens.text), starts, log_probabilities, labels)
    chosen = viterbi(log_probabilities)
    decisions = Decisions(starts, chosen, labels, np.exp(log_probabilities))
    spans = decode([labels[label] for label in chosen], list(zip(starts, characters.ends.tolist(), strict=True)))
    spans = without_half_pairs(tokens.text, spans)
    tags: list[str | None] = [None] * len(tokens)
    confidences: list[float | None] = [None] * len(tokens)
    for token in tokens.anchored:
        unit = decisions.at(tokens.starts[token])
        tags[token], confidences[token] = labels[chosen[unit]], decisions.confidence(unit)
    return Tagged(tuple(tags), tuple(confidences), spans, spans, decisions)


def viterbi(scores: Floats) -> list[int]:
    """The best sequence in which an I-tag (an odd number) follows only its own type's B or I."""
    best = scores.argmax(axis=1)
    before = np.append(-2, best[:-1])
    if ((best % 2 == 0) | (before // 2 == best // 2)).all():
        return list(best.tolist())
    return bio_chain(scores.shape[1]).best(scores)


def _holders(tokens: Tokens, candidates: Sequence[int], offsets: Ints) -> Ints:
    """For each offset, the last of the `candidates` to start at or before it; of a syllable's bytes, the first."""
    anchors, first = np.unique([tokens.starts[token] for token in candidates], return_index=True)
    return np.array(candidates, dtype=int)[first][np.maximum(np.searchsorted(anchors, offsets, side="right") - 1, 0)]
