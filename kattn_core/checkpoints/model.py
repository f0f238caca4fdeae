"""A loaded model, and the batches that it reads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from kattn_core.arrays import Head
from kattn_core.attention.families import Family
from kattn_core.attention.probe import Probe
from kattn_core.attention.weighting import projection_grams
from kattn_core.checkpoints.checkpoint import Checkpoint
from kattn_core.checkpoints.info import ModelInfo
from kattn_core.checkpoints.tokenizer import Tokenizer
from kattn_core.corpora import label_order
from kattn_core.errors import InputError, is_out_of_memory
from kattn_core.text.bio import parse_label
from kattn_core.text.tokens import Tokens
from kattn_core.text.windows import Window, windows

T = TypeVar("T")
_TOKEN_BUDGET = {"cpu": 1024, "mps": 4096, "cuda": 8192}


@dataclass(frozen=True)
class Row:
    """One window of sentence number `sentence`."""

    sentence: int
    window: Window
    ids: Sequence[int]


@dataclass(frozen=True)
class Batch:
    """Padded rows. `content` is 1 on content tokens, which begin at position `offset`."""

    rows: Sequence[Row]
    ids: Tensor
    mask: Tensor
    content: Tensor
    offset: int

    def scatter(self, values: Tensor, into: Sequence[Any]) -> None:
        """Copy [row, position, ...] to each sentence's own array, taking a token from its most central window."""
        array = values.detach().cpu().numpy()
        for index, row in enumerate(self.rows):
            owned, shift = row.window.owned, self.offset - row.window.start
            into[row.sentence][owned.start : owned.stop] = array[index, owned.start + shift : owned.stop + shift]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Made by `load_model`. It never changes, so threads can share it."""

    info: ModelInfo
    checkpoint: Checkpoint
    network: Any
    tokenizer: Tokenizer
    family: Family
    width: int
    has_head: bool = False
    why_not_tagging: str = ""
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Model({self.info.name!r}, {self.info.family}, {self.info.layers} x {self.info.heads} heads)"

    @property
    def device(self) -> torch.device:
        return torch.device(self.network.device)

    @property
    def tags(self) -> bool:
        return bool(self.info.labels)

    @cached_property
    def types(self) -> tuple[str, ...]:
        return tuple(sorted({parse_label(label)[1] for label in self.info.labels} - {""}))

    @cached_property
    def grams(self) -> list[Tensor]:
        return projection_grams(self.network, self.family, self.info.heads)

    def require_tagging(self) -> None:
        if not self.tags:
            raise InputError(self.why_not_tagging)

    def check_label_order(self, order: str | None) -> tuple[str, ...]:
        """The tags that `order` stands for, if it names each of the model's outputs."""
        given, count = label_order(order) if order else (), self.network.config.num_labels
        if order and len(given) != count:
            raise InputError(f"The label order {order!r} has {len(given)} tags, but the model has {count}. Give all.")
        return given

    def gates(self, silenced: Sequence[Head] = ()) -> Tensor:
        """[layer, head]: 0 for a silenced head and 1 for the others."""
        gates = torch.ones(self.info.layers, self.info.heads, device=self.device)
        for head in self.info.check_heads(list(silenced)):
            gates[head] = 0
        return gates

    def windows(self, tokens: Tokens) -> list[Window]:
        return windows(len(tokens), self.width)

    def batch(self, rows: Sequence[Row]) -> Batch:
        framed = [self.tokenizer.framed(row.ids) for row in rows]
        length, offset = max(map(len, framed)), len(self.tokenizer.prefix)
        ids = torch.tensor([row + [self.tokenizer.pad_id] * (length - len(row)) for row in framed])
        positions = torch.arange(length)
        mask = positions < torch.tensor([len(row) for row in framed])[:, None]
        content = (positions >= offset) & (positions < torch.tensor([offset + len(row.ids) for row in rows])[:, None])
        return Batch(rows, ids.to(self.device), mask.long().to(self.device), content.float().to(self.device), offset)

    def each_batch(self, sentences: Sequence[Tokens], work: Callable[[Batch], T]) -> Iterator[T]:
        """`work` on batches of windows of like length. A batch that runs out of memory is halved."""
        rows = [
            Row(index, window, tokens.ids[window.start : window.end])
            for index, tokens in enumerate(sentences)
            for window in self.windows(tokens)
        ]
        rows.sort(key=lambda row: -len(row.ids))
        budget = _TOKEN_BUDGET.get(self.device.type, 1024)
        while rows:
            size = min(len(rows), max(1, budget // (len(rows[0].ids) + 2)))
            try:
                result = work(self.batch(rows[:size]))
            except (RuntimeError, MemoryError) as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
                budget = size // 2 * (len(rows[0].ids) + 2)
                continue
            del rows[:size]
            yield result

    def run(self, batch: Batch, probe: Probe | None = None, network: Any = None) -> Tensor:
        """Logits as [row, position, label]. `network` stands in for the model's own, to replay layers."""
        inputs = {"input_ids": batch.ids, "attention_mask": batch.mask}
        logits: Tensor = (self.network if network is None else network)(**inputs, probe=probe).logits
        return logits.float()
