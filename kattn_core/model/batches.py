"""Windows of sentences, padded into tensors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kattn_core.model.tokenizer import Tokenizer
from kattn_core.text.windows import Window


@dataclass(frozen=True)
class BatchRow:
    """One window of sentence number `sentence`."""

    sentence: int
    window: Window
    ids: Sequence[int]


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

    def repeated(self, copies: int) -> "Batch":
        ids, mask, content = (values.repeat(copies, 1) for values in (self.ids, self.mask, self.content))
        segments = None if self.segments is None else self.segments.repeat(copies, 1)
        return Batch(list(self.rows) * copies, ids, mask, content, self.offset, segments)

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


def padded(rows: Sequence[BatchRow], tokenizer: Tokenizer, device: torch.device) -> Batch:
    framed = [tokenizer.framed(row.ids) for row in rows]
    length, offset = max(map(len, framed)), len(tokenizer.prefix)
    ids = torch.tensor([row + [tokenizer.pad_id] * (length - len(row)) for row in framed])
    positions = torch.arange(length)
    mask = positions < torch.tensor([len(row) for row in framed])[:, None]
    content = (positions >= offset) & (positions < torch.tensor([offset + len(row.ids) for row in rows])[:, None])
    return Batch(rows, ids.to(device), mask.long().to(device), content.float().to(device), offset)


def joined(texts: Sequence[Sequence[int]], tokenizer: Tokenizer, device: torch.device, has_segments: bool) -> Batch:
    """The ids of one text, or of a pair with the model's marks between them, as one row."""
    first, *others = texts
    between, segment = tokenizer.pair_frame if others else ((), 0)
    ids = [*first, *between, *(token_id for second in others for token_id in second)]
    batch = padded([BatchRow(0, Window(0, len(ids), range(len(ids))), ids)], tokenizer, device)
    first_end = batch.offset + len(first)
    batch.content[0, first_end : first_end + len(between)] = 0
    if not (segment and has_segments):
        return batch
    is_second = torch.arange(batch.ids.size(1), device=device) >= first_end + min(1, len(between))
    return replace(batch, segments=segment * is_second.long()[None])
