"""Running sentences through a model under many changes: the one sweep behind every ablation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kattn_core.attention.gates import DoseMatch, Forbidding
from kattn_core.attention.patching import scaled_heads
from kattn_core.attention.probe import Probe, Replay
from kattn_core.base.arrays import Floats, Head
from kattn_core.base.messages import Message, Progress, Step, silent
from kattn_core.model.batches import Batch
from kattn_core.model.model import Model
from kattn_core.patterns.controls import CellSet
from kattn_core.tasks.names.predict import empty_outputs, read_tags
from kattn_core.tasks.names.token_layer import Tagged
from kattn_core.text.tokens import Tokens


@dataclass(frozen=True)
class Change:
    """Silence `silenced`, and forbid `cells[sentence]` in the heads `cut_in`.

    If `dose_matched`, the cells are turned down instead, and a second outcome follows for their control.
    """

    silenced: Sequence[Head] = ()
    cells: Mapping[int, CellSet] | None = None
    cut_in: Sequence[Head] = ()
    dose_matched: bool = False

    @property
    def first_layer(self) -> int:
        return min((layer for layer, _ in (*self.silenced, *self.cut_in)), default=0)

    @property
    def outcomes(self) -> int:
        return 2 if self.dose_matched else 1


@dataclass(frozen=True)
class Outcome:
    """One sentence under one change: log-probabilities [token, label], and the attention taken from each token."""

    log_probabilities: Floats
    removed: Floats
    tagged: Tagged


def sweep(
    model: Model, sentences: Mapping[int, Tokens], changes: Sequence[Change], progress: Progress = silent
) -> Iterator[tuple[int, list[Outcome]]]:
    """For each sentence, its intact outcome and then those of the changes. Layers below a change are run only once."""
    total, done = sum(map(len, sentences.values())) * len(changes), 0

    def advance(batch: Batch) -> None:
        nonlocal done
        done = min(total, done + sum(len(row.window.owned) for row in batch.rows))
        progress(Step(Message("ablating"), done, total))

    group: dict[int, Tokens] = {}
    for number in sorted(sentences, key=lambda number: len(sentences[number])):
        if group and len(group) >= model.rows_that_fit(len(sentences[number])):
            yield from _outcomes(model, group, changes, advance)
            group = {}
        group[number] = sentences[number]
    yield from _outcomes(model, group, changes, advance)


def head_gate_gradients(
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
            gates = model.head_gates().requires_grad_()
            logits = model.logits(model.states(batch, Probe(replace=scaled_heads(gates))))
            loss = torch.nn.functional.cross_entropy(logits.transpose(1, 2), wanted, ignore_index=-1, reduction="sum")
            return len(batch.rows), torch.autograd.grad(loss, gates)[0].cpu().numpy()

    gradient = np.zeros((model.info.layers, model.info.heads))
    for rows, part in model.each_batch(sentences, work):
        gradient += part
        done += rows
        progress(Step(Message("estimating"), done, total))
    return gradient


def _outcomes(
    model: Model, sentences: Mapping[int, Tokens], changes: Sequence[Change], advance: Callable[[Batch], None]
) -> Iterator[tuple[int, list[Outcome]]]:
    numbers, tokens = list(sentences), list(sentences.values())
    outputs = [empty_outputs(model, tokens) for _ in range(1 + sum(change.outcomes for change in changes))]
    removed = [[np.zeros(len(sentence), dtype=np.float32) for sentence in tokens] for _ in outputs]

    def work(batch: Batch) -> None:
        replay = Replay(model.network.base_model, model.family)
        batch.scatter_outputs(model.outputs(batch, body=replay.recording), outputs[0])
        place = 1
        for change in changes:
            probe, taken = _probe(model, batch, change, numbers)
            body = replay.from_layer(change.first_layer, change.outcomes)
            sides, size = model.outputs(batch.repeated(change.outcomes), probe, body), len(batch.rows)
            for side in range(change.outcomes):
                batch.scatter_outputs(sides.rows(slice(side * size, (side + 1) * size)), outputs[place])
                if taken:
                    batch.scatter(torch.stack(taken).sum(dim=(0, 2)) / len(change.cut_in), removed[place])
                place += 1
            advance(batch)

    for _ in model.each_batch(tokens, work):
        pass
    tagged = [read_tags(model, tokens, output) for output in outputs]
    for place, number in enumerate(numbers):
        outcomes = [
            Outcome(output[place].log_probabilities, taken[place], tags[place])
            for output, taken, tags in zip(outputs, removed, tagged, strict=True)
        ]
        yield number, outcomes


def _probe(model: Model, batch: Batch, change: Change, numbers: Sequence[int]) -> tuple[Probe, list[Tensor]]:
    """The probe that makes a change, and a list that it fills with the attention that each layer loses."""
    probe = Probe(replace=scaled_heads(model.head_gates(change.silenced)), next_layer=change.first_layer)
    if change.cells is None:
        return probe, []
    cells = batch.cell_mask([change.cells[numbers[row.sentence]] for row in batch.rows])
    heads = model.head_gates(change.cut_in) == 0
    probe.reweigh = cut = DoseMatch(batch.content, cells, heads) if change.dose_matched else Forbidding(cells, heads)
    return probe, cut.removed
