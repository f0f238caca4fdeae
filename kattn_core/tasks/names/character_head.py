"""A small second head that tags each character, so that a name can end inside a token."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from kattn_core.tasks.names.characters import PLACES, Characters
from kattn_core.text.bio import bio_labels, parse_label

WIDTH = 96
DEPTH = 2
_FLOOR = 1e-3  # the token layer can't rule a character's tag out


class CharacterHead(nn.Module):
    """It adds a correction to the token layer's own opinion, so before any fitting it tags as the tokens do.

    A token's *outputs* are the token layer's log-probabilities, followed by `project` of its last hidden state.
    """

    def __init__(
        self, token_labels: Sequence[str], hidden: int, alphabet: str, width: int = WIDTH, depth: int = DEPTH
    ) -> None:
        super().__init__()
        self.token_labels, self.alphabet = tuple(token_labels), alphabet
        self.types = sorted({parse_label(label)[1] for label in token_labels} - {""})
        self.labels = bio_labels(self.types)
        self._letter_ids = {letter: index for index, letter in enumerate(alphabet, start=1)}
        self.project = nn.Sequential(nn.LayerNorm(hidden, elementwise_affine=False), nn.Linear(hidden, width))
        self.letters, self.places = nn.Embedding(len(alphabet) + 1, width), nn.Embedding(PLACES, width)
        self.opinion = nn.Linear(len(self.labels), width)
        self.convolutions = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(depth))
        self.correction, self.dropout = nn.Linear(width, len(self.labels)), nn.Dropout(0.1)
        for weight in (self.letters.weight, self.places.weight):
            nn.init.normal_(weight, std=0.1)
        for weight in self.correction.parameters():
            nn.init.zeros_(weight)
        self.register_buffer("spread", self._spread(), persistent=False)

    def forward(self, sentences: Sequence[Characters], outputs: Tensor, lengths: Sequence[int]) -> Tensor:
        """Log-probabilities of all the sentences' characters in a row. `outputs` holds their `lengths` tokens each."""
        shifts = np.repeat(np.cumsum([0, *lengths[:-1]]), [len(sentence.text) for sentence in sentences])

        def column(name: str, shift: np.ndarray | int = 0) -> Tensor:
            return torch.from_numpy(np.concatenate([getattr(own, name) for own in sentences]) + shift).to(
                outputs.device
            )

        count = len(self.token_labels)
        letter_ids = [self._letter_ids.get(letter, 0) for sentence in sentences for letter in sentence.text]
        both = outputs[column("leader", shifts), :count].exp() @ self.spread
        prior = (torch.where(column("opens")[:, None] == 1, both[1], both[0]) + _FLOOR).log()
        states = outputs[column("token", shifts), count:] + self.opinion(prior / 4) + self.places(column("place"))
        states = states + self.letters(torch.tensor(letter_ids, dtype=torch.long, device=outputs.device))
        # Each convolution sees one neighbour on each side, but never another sentence's.
        same_sentence = torch.from_numpy(np.diff(shifts) == 0).to(outputs.device)[:, None]
        for convolution in self.convolutions:
            given = self.dropout(states)
            left = nn.functional.pad(given[:-1] * same_sentence, (0, 0, 1, 0))
            right = nn.functional.pad(given[1:] * same_sentence, (0, 0, 0, 1))
            states = states + nn.functional.gelu(convolution(torch.cat([left, given, right], dim=1)))
        return (prior + self.correction(self.dropout(states))).log_softmax(dim=-1)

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
