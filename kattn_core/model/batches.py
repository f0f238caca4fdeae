"""Windows of sentences, padded into tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
    """Padded rows. `content` is 1 on content tokens, which begin at position `offset`."""

    rows: Sequence[BatchRow]
    ids: Tensor
    mask: Tensor
    content: Tensor
    offset: int

    def repeated(self, copies: int) -> "Batch":
        ids, mask, content = (values.repeat(copies, 1) for values in (self.ids, self.mask, self.content))
        return Batch(list(self.rows) * copies, ids, mask, content, self.offset)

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
