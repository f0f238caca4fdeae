"""Running a corpus through the model once, and summing each batch's raw attention by rule and by distance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.base.arrays import Bools, Floats
from kattn_core.base.messages import Message
from kattn_core.base.progress import Progress, Step
from kattn_core.model.batches import Batch, BatchRow
from kattn_core.model.model import Model
from kattn_core.patterns.edges import Layout
from kattn_core.patterns.rules import WHAT, WHO, TokenFacts
from kattn_core.scoring.score import held_layers
from kattn_core.tasks.names.predict import empty_outputs, read_tags, tag
from kattn_core.text.sentence import Corpus, Sentence

SHOWN_TOKENS = 64  # of an example
_SENTENCES_AT_ONCE = 512
_HELD_TOKENS = 512  # every layer's attention over a longer text would take gigabytes


@dataclass(frozen=True)
class Watched:
    """One window of sentence `number`, of n tokens. Heads are one axis, layer after layer.

    `lookers[query, who]` and `targets[query, key, what]` hold only the queries that are `owned`, as do
    `scores[query, head, what]` and `by_distance[head, key - query + n - 1]`. `weights[head, query, key]` is cut short.
    """

    number: int
    layout: Layout
    start: int
    owned: Bools
    lookers: Bools
    targets: Bools
    scores: Floats
    by_distance: Floats
    weights: Floats


class Watcher:
    """Call `add` with each layer's weights in turn, then `windows`. `layouts` are those of the batch's rows."""

    def __init__(self, batch: Batch, layouts: Sequence[Layout]) -> None:
        self._batch, self._layouts = batch, layouts
        self._length = length = max(len(row.ids) for row in batch.rows)
        self._lookers = np.zeros((len(layouts), length, len(WHO)), dtype=bool)
        self._targets = np.zeros((len(layouts), length, length, len(WHAT)), dtype=bool)
        cells = np.zeros((len(layouts), 1, length, length), dtype=np.float32)
        for index, (row, layout) in enumerate(zip(batch.rows, layouts, strict=True)):
            facts, window = TokenFacts(layout), row.window
            queries, keys = np.array(window.owned), np.arange(window.start, window.end)
            owned = queries - window.start
            self._lookers[index, owned] = np.stack([facts.lookers(who)[queries] for who in WHO], axis=-1)
            targets = np.stack([facts.targets(what, queries, keys) for what in WHAT], axis=-1)
            self._targets[index, owned, : len(keys)] = targets
            cells[index, 0, owned, : len(keys)] = 1
        self._cells = torch.from_numpy(cells).to(batch.ids.device)
        self._target_cells = torch.from_numpy(self._targets).to(batch.ids.device, torch.float32)
        self._scores: list[Tensor] = []
        self._by_distance: list[Tensor] = []
        self._weights: list[Tensor] = []

    def add(self, weights: Tensor) -> None:
        content = slice(self._batch.offset, self._batch.offset + self._length)
        weights = weights[:, :, content, content].nan_to_num() * self._cells
        self._scores.append(weights.transpose(1, 2) @ self._target_cells)
        self._by_distance.append(_diagonal_sums(weights))
        self._weights.append(weights[:, :, :SHOWN_TOKENS, :SHOWN_TOKENS].half())

    def windows(self, first_number: int) -> list[Watched]:
        scores = torch.cat(self._scores, dim=2).cpu().numpy()
        by_distance = torch.cat(self._by_distance, dim=1).cpu().numpy()
        weights = torch.cat(self._weights, dim=1).cpu().numpy()

        def unpadded(index: int, row: BatchRow) -> Watched:
            count = len(row.ids)
            return Watched(
                first_number + row.sentence,
                self._layouts[index],
                row.window.start,
                np.isin(np.arange(row.window.start, row.window.end), row.window.owned),
                self._lookers[index, :count],
                self._targets[index, :count, :count],
                scores[index, :count],
                by_distance[index, :, self._length - count : self._length + count - 1],
                weights[index, :, :count, :count],
            )

        return [unpadded(index, row) for index, row in enumerate(self._batch.rows)]


def _diagonal_sums(cells: Tensor) -> Tensor:
    """[..., query, key] to [..., key - query + n - 1]. Padding shifts each row one further than the row after it."""
    length = cells.size(-1)
    padded = torch.nn.functional.pad(cells.flip(-2), (0, length)).flatten(-2)
    return padded[..., : length * (2 * length - 1)].unflatten(-1, (length, -1)).sum(dim=-2)


def watch(model: Model, corpus: Corpus, predicts: bool, progress: Progress) -> Iterator[Watched]:
    """The names are the sentences' own, or if it `predicts`, the model's."""
    stage, done = Message("describing the heads"), 0
    for first in range(0, len(corpus), _SENTENCES_AT_ONCE):
        progress(Step(stage, first, len(corpus)))
        for windows in _batches(model, corpus.sentences[first : first + _SENTENCES_AT_ONCE], first, predicts):
            yield from windows
            done += sum(window.start == 0 for window in windows)
            progress(Step(stage, done, len(corpus)))


def _batches(model: Model, sentences: Sequence[Sentence], first: int, predicts: bool) -> Iterator[list[Watched]]:
    tokens = [model.tokenize(sentence) for sentence in sentences]
    sentences = list(sentences)
    untagged = set(range(len(tokens))) if predicts else set()
    for number in [number for number in untagged if len(tokens[number]) > min(model.width, _HELD_TOKENS)]:
        sentences[number] = replace(sentences[number], spans=tag(model, [tokens[number]])[0].spans)
        untagged.remove(number)

    def watcher_of(batch: Batch) -> Watcher:
        numbers = [row.sentence for row in batch.rows]
        return Watcher(batch, [Layout(sentences[number], tokens[number], model.info.causal) for number in numbers])

    def work(batch: Batch) -> list[Watched]:
        numbers = sorted(untagged.intersection(row.sentence for row in batch.rows))
        if not numbers:
            watcher = watcher_of(batch)
            model.states(batch, Probe(observe=lambda layer: watcher.add(layer.weights)))
            return watcher.windows(first)
        outputs = {row.sentence: empty_outputs(model, [tokens[row.sentence]])[0] for row in batch.rows}
        held = held_layers(model, batch, outputs)
        tagged = read_tags(model, [tokens[number] for number in numbers], [outputs[number] for number in numbers])
        for number, tags in zip(numbers, tagged, strict=True):
            sentences[number] = replace(sentences[number], spans=tags.spans)
        watcher = watcher_of(batch)
        for weights, _ in held:
            watcher.add(weights)
        return watcher.windows(first)

    return model.each_batch(tokens, work)
