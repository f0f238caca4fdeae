"""Windows of sentences, padded into tensors, and what a model gives for them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kattn_core.base.arrays import Floats
from kattn_core.text.tokens import Window


@dataclass(frozen=True)
class BatchRow:
    """One window of sentence number `sentence`."""

    sentence: int
    window: Window
    ids: Sequence[int]


@dataclass(frozen=True)
class Outputs:
    """What a head gives for a batch: `logits` as [row, place, option]. A tagger's places are the model's positions.

    `features` are what its character head reads at each, if it has one.
    """

    logits: Tensor
    features: Tensor | None = None

    def rows(self, chosen: slice | list[int]) -> "Outputs":
        return Outputs(self.logits[chosen], None if self.features is None else self.features[chosen])


@dataclass(frozen=True)
class SentenceOutputs:
    """A tagger's `log_probabilities` as [token, label], and the character head's `features` as [token, width].

    `first_mark` and `last_mark` are the log-probabilities at the two ends of the framed input, which a CRF reads.
    """

    log_probabilities: Floats
    features: Floats
    first_mark: Floats
    last_mark: Floats

    @staticmethod
    def empty(tokens: int, labels: int, features: int) -> "SentenceOutputs":
        shapes = (tokens, labels), (tokens, features), (labels,), (labels,)
        return SentenceOutputs(*(np.zeros(shape, np.float32) for shape in shapes))


@dataclass(frozen=True)
class Batch:
    """Padded rows. `content` is 1 on content tokens, which begin at position `offset`.

    `segments` tell the two texts of a pair apart, for a model that has such ids.
    """

    rows: Sequence[BatchRow]
    ids: Tensor
    mask: Tensor
    content: Tensor
    offset: int
    segments: Tensor | None = None
    causal: bool = False

    @property
    def linked(self) -> Tensor:
        """The content that links look at. A decoder's first token is structural whatever it is, as heads rest there."""
        if not self.causal:
            return self.content
        return self.content * (torch.arange(self.content.size(1), device=self.content.device) > 0)

    def repeated(self, copies: int) -> "Batch":
        ids, mask, content = (values.repeat(copies, 1) for values in (self.ids, self.mask, self.content))
        segments = None if self.segments is None else self.segments.repeat(copies, 1)
        return replace(self, rows=list(self.rows) * copies, ids=ids, mask=mask, content=content, segments=segments)

    def cell_mask(self, cells: Sequence[Iterable[tuple[int, int]]]) -> Tensor:
        """[row, 1, query, key] at the model's positions, from each row's cells among its sentence's tokens."""
        mask = np.zeros((len(self.rows), 1, self.ids.size(1), self.ids.size(1)), dtype=bool)
        for index, row in enumerate(self.rows):
            inside, shift = range(row.window.start, row.window.end), self.offset - row.window.start
            for query, key in cells[index]:
                if query in inside and key in inside:
                    mask[index, 0, query + shift, key + shift] = True
        return torch.as_tensor(mask, device=self.ids.device)

    def scatter(self, values: Tensor, into: Sequence[Any]) -> None:
        """Copy [row, position, ...] to each sentence's own array, taking a token from its most central window."""
        array = values.detach().cpu().numpy()
        for index, row in enumerate(self.rows):
            owned, shift = row.window.owned, self.offset - row.window.start
            into[row.sentence][owned.start : owned.stop] = array[index, owned.start + shift : owned.stop + shift]

    def scatter_outputs(
        self, outputs: Outputs, into: Sequence[SentenceOutputs] | Mapping[int, SentenceOutputs]
    ) -> None:
        """`scatter` for a tagger's outputs."""
        for row, given in zip(self.rows, self.by_row(outputs), strict=True):
            whole, owned = into[row.sentence], row.window.owned
            kept = slice(owned.start - row.window.start, owned.stop - row.window.start)
            whole.log_probabilities[owned.start : owned.stop] = given.log_probabilities[kept]
            whole.features[owned.start : owned.stop] = given.features[kept]
            if owned.start == 0:
                whole.first_mark[:] = given.first_mark
            if owned.stop == len(whole.features):
                whole.last_mark[:] = given.last_mark

    def by_row(self, outputs: Outputs) -> list[SentenceOutputs]:
        """A tagger's outputs for each row's own tokens."""
        scores = outputs.logits.detach().log_softmax(dim=-1).cpu().numpy()
        features = scores[..., :0] if outputs.features is None else outputs.features.detach().cpu().numpy()
        rows = []
        for index, (row, length) in enumerate(zip(self.rows, self.mask.sum(dim=1).tolist(), strict=True)):
            tokens = slice(self.offset, self.offset + len(row.ids))
            first_mark, last_mark = scores[index, 0], scores[index, length - 1]
            rows.append(SentenceOutputs(scores[index, tokens], features[index, tokens], first_mark, last_mark))
        return rows
