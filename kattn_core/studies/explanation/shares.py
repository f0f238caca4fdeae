"""Each link's share of a margin, by integrated gradients over the link gates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kattn_core.attention.gates import GateGradients, Links
from kattn_core.attention.probe import Probe
from kattn_core.studies.explanation.name import Name
from kattn_core.tasks.names.tagged import Tagged

MIDPOINTS = 16
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 0.05, 0.1
_SPLIT_AT_ONCE = 2
_MOST_STEPS = 256


@dataclass(frozen=True)
class Ends:
    """The intact model and the isolated one. `attention` is the intact one's on links, as [layer, head, query, key]."""

    margin: float
    tagged: Tagged
    isolated_margin: float
    isolated: Tagged
    attention: Tensor


@dataclass(frozen=True, order=True)
class _Step:
    """A stretch of the path from isolated (0) to intact (1), with the margin and its slope at its middle."""

    middle: float
    width: float
    margin: float
    slope: float


def both_ends(name: Name) -> Ends:
    links, kept = Links(name.batch.content), []
    gates = torch.tensor([1.0, 0.0], device=name.model.device)[:, None, None, None]

    def reweigh(layer: int, logits: Tensor, weights: Tensor) -> Tensor:
        kept.append(weights[0] * links.mask[0])
        return links.gated(logits, weights, gates)

    intact, isolated = name.read(Probe(reweigh=reweigh), copies=2)
    return Ends(*intact, *isolated, torch.stack(kept))


def plain_gradient(name: Name, ends: Ends) -> Tensor:
    """The margin's gradient in each gate, in the intact model."""
    shares = torch.zeros_like(ends.attention)
    _add(name, [1.0], [1.0], shares)
    return shares


def integrated(name: Name, ends: Ends) -> tuple[Tensor, int]:
    """The shares, and the number of midpoints that they took.

    Until they add up, the steps where the margin bends most are cut in three, which keeps their midpoints.
    """
    shares, difference = torch.zeros_like(ends.attention), ends.margin - ends.isolated_margin
    middles, width = [(index + 0.5) / MIDPOINTS for index in range(MIDPOINTS)], 1 / MIDPOINTS
    steps = [
        _Step(middle, width, *found)
        for middle, found in zip(middles, _add(name, middles, [width] * MIDPOINTS, shares), strict=True)
    ]
    tolerance = max(RELATIVE_TOLERANCE * abs(difference), ABSOLUTE_TOLERANCE)
    while abs(sum(step.slope * step.width for step in steps) - difference) > tolerance and len(steps) < _MOST_STEPS:
        worst = [steps[index] for index in np.argsort(-_errors(steps, ends))[:_SPLIT_AT_ONCE]]
        thirds = [(step.middle + side * step.width / 3, step.width / 3) for step in worst for side in (-1, 0, 1)]
        # The old midpoint was counted with its whole step's width, so two thirds of that are taken back.
        weights = [step.width * part / 3 for step in worst for part in (1, -2, 1)]
        found = _add(name, [middle for middle, _ in thirds], weights, shares)
        finer = [_Step(*third, *own) for third, own in zip(thirds, found, strict=True)]
        steps = sorted([*(step for step in steps if step not in worst), *finer])
    return shares, len(steps)


def _errors(steps: Sequence[_Step], ends: Ends) -> np.ndarray:
    """For each step, how far its straight line misses those of its neighbours, or the path's known ends."""
    lefts = [step.margin - step.slope * step.width / 2 for step in steps]
    rights = [step.margin + step.slope * step.width / 2 for step in steps]
    gaps = np.abs(np.subtract([*lefts, ends.margin], [ends.isolated_margin, *rights]))
    return np.asarray((gaps[:-1] + gaps[1:]) * np.sqrt([step.width for step in steps]))


def _add(name: Name, levels: Sequence[float], weights: Sequence[float], shares: Tensor) -> list[tuple[float, float]]:
    """Add the weighted gradients at each level of the gates to `shares`. Returns each level's margin and slope."""
    links, found = Links(name.batch.content), list[tuple[float, float]]()
    for part in torch.tensor([levels, weights], device=name.model.device).split(name.rows_at_once, dim=1):
        with torch.enable_grad():
            gates = GateGradients(links, part[0], shares)
            margins = name.margins(Probe(reweigh=gates), part.size(1))
            [slopes] = torch.autograd.grad(margins @ part[1], gates.levels)
        found += zip(margins.tolist(), (slopes / part[1]).tolist(), strict=True)
    return found
