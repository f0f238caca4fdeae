"""Each link's share of a margin, by integrated gradients over the link gates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kattn_core.attention.gates import GateGradients, Links
from kattn_core.attention.probe import Probe
from kattn_core.attention.replay import Replay
from kattn_core.attention.target import Reading, Target
from kattn_core.model.mps import mps_turns

MIDPOINTS = 6
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 0.05, 0.1
_MOST_STEPS = 256
_KEPT_CELLS = 2**26  # 270 MB of gradients; any others are computed again when their step is split


@dataclass(frozen=True)
class Ends:
    """The intact model and the isolated one. `attention` is the intact one's on links, as [layer, head, query, key].

    `by_layer` is the logit lens: what the model's own head makes of each layer's states.
    """

    intact: Reading
    isolated: Reading
    attention: Tensor
    by_layer: list[Reading]

    @property
    def difference(self) -> float:
        return self.intact.margin - self.isolated.margin

    def is_met_by(self, total: float) -> bool:
        return abs(total - self.difference) <= max(_RELATIVE_TOLERANCE * abs(self.difference), _ABSOLUTE_TOLERANCE)


@dataclass(frozen=True)
class _Point:
    """The margin with all gates at one level, and its slope in that level."""

    margin: float
    slope: float


def both_ends(target: Target) -> Ends:
    model, links, attention = target.model, Links(target.batch.linked), []
    gates = torch.tensor([1.0, 0.0], device=model.device)[:, None, None, None]

    def reweigh(layer: int, logits: Tensor, weights: Tensor) -> Tensor:
        attention.append(weights[0] * links.mask[0])
        return links.gated(logits, weights, gates)

    replay = Replay(model.network.base_model, model.family)
    intact, isolated = target.readings(target.run(Probe(reweigh=reweigh), 2, replay.recording))
    by_layer = target.readings(target.run(copies=model.info.layers, body=replay.every_depth(row=0)))
    return Ends(intact, isolated, torch.stack(attention), by_layer)


def plain_gradient(target: Target) -> Tensor:
    """The margin's gradient in each gate, in the intact model."""
    [(_, gradient)] = _gradients(target, [1.0])
    return gradient


def integrated(target: Target, ends: Ends) -> tuple[Tensor, int]:
    """The shares, and the number of steps that they took.

    The path from isolated (0) to intact (1) is cut into steps, each measured at its middle. Until the shares add up,
    the step where the margin bends most is cut in three, which keeps its middle.
    """
    widths = {(index + 0.5) / MIDPOINTS: 1 / MIDPOINTS for index in range(MIDPOINTS)}
    path = _Sum(target, ends.attention)
    path.add(widths)
    while not ends.is_met_by(float(path.shares.sum())) and len(widths) < _MOST_STEPS:
        middle = _most_bent(widths, path.points, ends)
        third = widths[middle] / 3
        path.add({middle - third: third, middle: -2 * third, middle + third: third})
        widths |= dict.fromkeys((middle - third, middle, middle + third), third)
    return path.shares, len(widths)


class _Sum:
    """A weighted sum of the gradients at some levels of the gates."""

    def __init__(self, target: Target, like: Tensor) -> None:
        self._target = target
        self._kept: dict[float, Tensor] = {}
        self.points: dict[float, _Point] = {}
        self.shares = torch.zeros_like(like)

    def add(self, weights: Mapping[float, float]) -> None:
        new_levels = [level for level in weights if level not in self._kept]
        for level in weights.keys() - new_levels:
            self.shares += weights[level] * self._kept[level]
        for level, (margin, gradient) in zip(new_levels, _gradients(self._target, new_levels), strict=True):
            self.shares += weights[level] * gradient
            self.points[level] = _Point(margin, float(gradient.sum()))
            if (len(self._kept) + 1) * gradient.numel() <= _KEPT_CELLS:
                self._kept[level] = gradient


def _most_bent(widths: Mapping[float, float], points: Mapping[float, _Point], ends: Ends) -> float:
    """The middle of the step whose tangent most misses those of its neighbours, or the path's known ends."""
    middles = sorted(widths)
    margins = np.array([points[middle].margin for middle in middles])
    half_rises = np.array([points[middle].slope * widths[middle] / 2 for middle in middles])
    gaps = np.abs(np.append(margins - half_rises, ends.intact.margin) - [ends.isolated.margin, *margins + half_rises])
    misses = (gaps[:-1] + gaps[1:]) * np.sqrt([widths[middle] for middle in middles])
    return middles[int(misses.argmax())]


def _gradients(target: Target, levels: Sequence[float]) -> Iterator[tuple[float, Tensor]]:
    """With all gates at each level: the margin, and its gradient in each gate as [layer, head, query, key]."""
    links = Links(target.batch.linked)
    for part in torch.tensor(levels, device=target.model.device).split(target.rows_at_once):
        with torch.enable_grad(), mps_turns():
            gates = GateGradients(links, part)
            margins = target.margins(target.run(Probe(reweigh=gates), len(part)))
            torch.autograd.grad(margins.sum(), gates.levels)
        margins = margins.detach()  # lets go of the pass's graph before the next is built
        for row, margin in enumerate(margins.tolist()):
            yield margin, torch.stack([gates.by_layer[layer][row] for layer in sorted(gates.by_layer)])
