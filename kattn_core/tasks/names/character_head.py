"""A small second head that tags each character, so that a name can end inside a token."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from kattn_core.base.arrays import Floats, Ints
from kattn_core.tasks.names import token_layer
from kattn_core.text.bio import bio_chain, bio_labels, decode, parse_label
from kattn_core.text.sentence import Span
from kattn_core.text.tokens import Tokens
from kattn_core.text.unicode import as_read, is_blank

WIDTH = 96
DEPTH = 2
_FLOOR = 1e-3  # the token layer can't rule a character's tag out
_PRIOR_SCALE = 4
_FURTHEST = 4  # places in a token are told apart up to this far from each of its ends
_PLACES = (_FURTHEST + 1) ** 2 * 4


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
        leader = _holders(tokens, sorted(token_layer.labelled_tokens(tokens, subwords)), starts)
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


class CharacterHead(nn.Module):
    """It adds a correction to the token layer's own opinion, so before any fitting it tags as the tokens do."""

    def __init__(
        self, token_labels: Sequence[str], hidden: int, alphabet: str, width: int = WIDTH, depth: int = DEPTH
    ) -> None:
        super().__init__()
        self.token_labels, self.alphabet = tuple(token_labels), alphabet
        self.types = sorted({parse_label(label)[1] for label in token_labels} - {""})
        self.labels = bio_labels(self.types)
        self._letter_ids = {letter: index for index, letter in enumerate(alphabet, start=1)}
        self.project = nn.Sequential(nn.LayerNorm(hidden, elementwise_affine=False), nn.Linear(hidden, width))
        self.letters, self.places = nn.Embedding(len(alphabet) + 1, width), nn.Embedding(_PLACES, width)
        self.opinion = nn.Linear(len(self.labels), width)
        self.convolutions = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(depth))
        self.correction, self.dropout = nn.Linear(width, len(self.labels)), nn.Dropout(0.1)
        for weight in (self.letters.weight, self.places.weight):
            nn.init.normal_(weight, std=0.1)
        for weight in self.correction.parameters():
            nn.init.zeros_(weight)
        self.register_buffer("spread", self._spread(), persistent=False)

    def forward(
        self, sentences: Sequence[Characters], by_token: Tensor, features: Tensor, lengths: Sequence[int]
    ) -> Tensor:
        """Log-probabilities of all the sentences' characters in a row, from their `lengths` tokens each.

        A token comes as the token layer's log-probabilities, and as `features`: `project` of its last hidden state.
        """
        shifts = np.repeat(np.cumsum([0, *lengths[:-1]]), [len(sentence.text) for sentence in sentences])

        def column(name: str, shift: np.ndarray | int = 0) -> Tensor:
            values = np.concatenate([getattr(sentence, name) for sentence in sentences])
            return torch.from_numpy(values + shift).to(features.device)

        letter_ids = [self._letter_ids.get(letter, 0) for sentence in sentences for letter in sentence.text]
        both = by_token[column("leader", shifts)].exp() @ self.spread
        prior = (torch.where(column("opens")[:, None] == 1, both[1], both[0]) + _FLOOR).log()
        states = features[column("token", shifts)] + self.opinion(prior / _PRIOR_SCALE) + self.places(column("place"))
        states = states + self.letters(torch.tensor(letter_ids, dtype=torch.long, device=features.device))
        # Each convolution sees one neighbour on each side, but never another sentence's.
        same_sentence = torch.from_numpy(np.diff(shifts) == 0).to(features.device)[:, None]
        for convolution in self.convolutions:
            given = self.dropout(states)
            left = nn.functional.pad(given[:-1] * same_sentence, (0, 0, 1, 0))
            right = nn.functional.pad(given[1:] * same_sentence, (0, 0, 0, 1))
            states = states + nn.functional.gelu(convolution(torch.cat([left, given, right], dim=1)))
        return (prior + self.correction(self.dropout(states))).log_softmax(dim=-1)

    @torch.no_grad()
    def with_labels(self, token_labels: Sequence[str], heirs: Mapping[str, str]) -> "CharacterHead":
        """A copy for another token layer, which has each of this one's types under the name in `heirs`, if at all.

        A new type starts as the mean of the old ones, since where a name ends depends little on its type.
        """
        hidden, width = self.project[1].in_features, self.correction.in_features
        head = CharacterHead(token_labels, hidden, self.alphabet, width, len(self.convolutions))
        old_types = {heirs[kind]: kind for kind in self.types if kind in heirs}
        mixture = torch.zeros(len(head.labels), len(self.labels))
        for row, (role, kind) in enumerate(map(parse_label, head.labels)):
            sources = [old_types[kind]] if kind in old_types else self.types
            columns = [self.labels.index(f"{role}-{source}") for source in sources] if kind else [-1]
            mixture[row, columns] = 1 / len(columns)
        weights = {name: value.cpu() for name, value in self.state_dict().items()}
        opinion = weights["opinion.weight"] @ mixture.T
        # A tag that the token layer rules out still gives the floor as its input, which the bias has to offset.
        at_floor = (weights["opinion.weight"].sum(dim=1) - opinion.sum(dim=1)) * np.log(_FLOOR) / _PRIOR_SCALE
        weights |= {"opinion.weight": opinion, "opinion.bias": weights["opinion.bias"] + at_floor}
        weights |= {name: mixture @ weights[name] for name in ("correction.weight", "correction.bias")}
        head.load_state_dict(weights)
        return head

    def _spread(self) -> Tensor:
        """[opens, token label, character label]: a token's tag goes to its first character, and I to the rest."""
        spread = torch.zeros(2, len(self.token_labels), len(self.labels))
        for index, (role, kind) in enumerate(map(parse_label, self.token_labels)):
            if kind:
                spread[0, index, self.labels.index(f"I-{kind}")] = 1
                spread[1, index, self.labels.index(f"B-{kind}" if role in "BS" else f"I-{kind}")] = 1
            else:
                spread[:, index, -1] = 1
        return spread


def read_characters(
    tokens: Tokens, characters: Characters, log_probabilities: Floats, labels: Sequence[str]
) -> token_layer.Tagged:
    """A token shows its anchor's tag."""
    starts = characters.starts.tolist()
    log_probabilities = token_layer.ruled_out(token_layer.barred_in(tokens.text), starts, log_probabilities, labels)
    chosen = viterbi(log_probabilities)
    decisions = token_layer.Decisions(starts, chosen, labels, np.exp(log_probabilities))
    spans = decode([labels[label] for label in chosen], list(zip(starts, characters.ends.tolist(), strict=True)))
    spans = token_layer.without_half_pairs(tokens.text, spans)
    tags: list[str | None] = [None] * len(tokens)
    confidences: list[float | None] = [None] * len(tokens)
    for token in tokens.anchored:
        unit = decisions.at(tokens.starts[token])
        tags[token], confidences[token] = labels[chosen[unit]], decisions.confidence(unit)
    return token_layer.Tagged(tuple(tags), tuple(confidences), spans, spans, decisions)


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
