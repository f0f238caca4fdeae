"""Running sentences through a model under many changes: the one sweep behind every ablation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kattn_core.arrays import Floats, Head
from kattn_core.attention.probe import Probe
from kattn_core.attention.replay import Replay
from kattn_core.checkpoints.model import Batch, Model
from kattn_core.checkpoints.predict import empty_probabilities
from kattn_core.patterns.knockout import Cells
from kattn_core.progress import Progress, Step, silent
from kattn_core.text.tokens import Tokens

_CHUNK = 32


@dataclass(frozen=True)
class Change:
    """Silence `silenced`, and forbid `cells[sentence]` in the heads `cut_in`."""

    silenced: Sequence[Head] = ()
    cells: Mapping[int, Cells] | None = None
    cut_in: Sequence[Head] = ()

    @property
    def first_layer(self) -> int | None:
        return min((layer for layer, _ in (*self.silenced, *self.cut_in)), default=None)


@dataclass(frozen=True)
class Run:
    """One sentence under one change: log-probabilities [token, label], and the attention taken from each token."""

    log_probabilities: Floats
    removed: Floats


def sweep(
    model: Model, sentences: Mapping[int, Tokens], changes: Sequence[Change], progress: Progress = silent
) -> Iterator[tuple[int, list[Run]]]:
    """For each sentence, its intact run and then one for each change. Layers below a change are run only once."""
    order = sorted(sentences, key=lambda number: len(sentences[number]))
    total, done = sum(map(len, sentences.values())) * len(changes), 0

    def advance(batch: Batch) -> None:
        nonlocal done
        done = min(total, done + sum(len(row.window.owned) for row in batch.rows))
        progress(Step("ablating", done, total))

    for start in range(0, len(order), _CHUNK):
        yield from _runs(model, {n: sentences[n] for n in order[start : start + _CHUNK]}, changes, advance)


def gate_gradients(
    model: Model, sentences: Sequence[Tokens], targets: Sequence[np.ndarray], progress: Progress
) -> Floats:
    """[layer, head]: the gradient of the summed cross-entropy in a gate on each head. A target of -1 is skipped."""
    total, done = sum(len(model.windows(tokens)) for tokens in sentences), 0

    def work(batch: Batch) -> tuple[int, Floats]:
        wanted = torch.full_like(batch.ids, -1)
        for index, row in enumerate(batch.rows):
            owned, shift = row.window.owned, batch.offset - row.window.start
            wanted[index, owned.start + shift : owned.stop + shift] = torch.from_numpy(targets[row.sentence][owned])
        with torch.enable_grad():
            gates = model.gates().requires_grad_()
            logits = model.run(batch, Probe(gates=gates))
            loss = torch.nn.functional.cross_entropy(logits.transpose(1, 2), wanted, ignore_index=-1, reduction="sum")
            return len(batch.rows), torch.autograd.grad(loss, gates)[0].cpu().numpy()

    gradient = np.zeros((model.info.layers, model.info.heads))
    for rows, part in model.each_batch(sentences, work):
        gradient += part
        done += rows
        progress(Step("estimating", done, total))
    return gradient


def _runs(
    model: Model, sentences: Mapping[int, Tokens], changes: Sequence[Change], advance: Callable[[Batch], None]
) -> Iterator[tuple[int, list[Run]]]:
    numbers, tokens = list(sentences), list(sentences.values())
    outputs = [empty_probabilities(model, tokens) for _ in range(len(changes) + 1)]
    removed = [[np.zeros(len(sentence), dtype=np.float32) for sentence in tokens] for _ in outputs]

    def work(batch: Batch) -> None:
        replay = Replay(model.network, model.family)
        batch.scatter(model.run(batch, network=replay.recording).log_softmax(dim=-1), outputs[0])
        for index, change in enumerate(changes, start=1):
            probe = _probe(model, batch, change, numbers)
            logits = model.run(batch, probe, replay.from_layer(probe.next_layer))
            batch.scatter(logits.log_softmax(dim=-1), outputs[index])
            if probe.removed:
                batch.scatter(torch.stack(probe.removed).sum(dim=(0, 2)) / len(change.cut_in), removed[index])
            advance(batch)

    for _ in model.each_batch(tokens, work):
        pass
    for place, number in enumerate(numbers):
        yield number, [Run(output[place], taken[place]) for output, taken in zip(outputs, removed, strict=True)]


def _probe(model: Model, batch: Batch, change: Change, numbers: Sequence[int]) -> Probe:
    probe = Probe(gates=model.gates(change.silenced), next_layer=change.first_layer or 0)
    if change.cells is not None:
        cells, in_head = _cell_mask(batch, change.cells, numbers), model.gates(change.cut_in) == 0
        probe.forbidden = {layer: cells & in_head[layer, :, None, None] for layer in dict(change.cut_in)}
    return probe


def _cell_mask(batch: Batch, cells: Mapping[int, Cells], numbers: Sequence[int]) -> Tensor:
    """[row, 1, query, key]"""
    mask = np.zeros((len(batch.rows), 1, batch.ids.size(1), batch.ids.size(1)), dtype=bool)
    for index, row in enumerate(batch.rows):
        inside, shift = range(row.window.start, row.window.end), batch.offset - row.window.start
        for query, key in cells[numbers[row.sentence]]:
            if query in inside and key in inside:
                mask[index, 0, query + shift, key + shift] = True
    return torch.from_numpy(mask).to(batch.ids.device)
