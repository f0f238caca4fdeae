"""Every attention cell that scoring one sentence needs, as plain index arrays."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kattn_core.arrays import Floats, Ints, ratio
from kattn_core.errors import InputError
from kattn_core.patterns.baseline import Places
from kattn_core.patterns.edges import Instance, Layout, Pattern
from kattn_core.text.windows import Window, most_central

SLOTS = 3  # an instance's own edges, all its baseline places, and the word-matched ones


@dataclass(frozen=True)
class Cells:
    """Cell i belongs to sum `slot[i]` = instance * SLOTS + which, in that order. Tokens count from the window."""

    slot: Ints
    query: Ints
    key: Ints
    weight: Floats


class Plan:
    """`instances` are (pattern, instance) pairs. `left_out` counts by pattern those that fit in no window."""

    def __init__(self, layout: Layout, patterns: Mapping[str, Pattern], windows: Sequence[Window]) -> None:
        self.layout = layout
        self.instances: list[tuple[str, Instance]] = []
        self.left_out: Counter[str] = Counter()
        places = {window: Places(layout, window.start, window.end) for window in windows}
        parts: dict[Window, list[Floats]] = defaultdict(list)
        for name, pattern in patterns.items():
            for instance in pattern(layout):
                _check(name, instance, layout)
                if window := most_central(windows, min(instance.touched), max(instance.touched)):
                    parts[window] += _cell_rows(instance, places[window], SLOTS * len(self.instances))
                    self.instances.append((name, instance))
                else:
                    self.left_out[name] += 1
        self.cells: dict[Window, Cells] = {}
        for window, rows in parts.items():
            table = np.concatenate(rows)
            slot, query, key = table[:, :3].astype(np.int64).T
            self.cells[window] = Cells(slot, query - window.start, key - window.start, table[:, 3])
        self.total_weights = np.array([sum(abs(w) for *_, w in instance.edges) for _, instance in self.instances])

    def uniform_excess(self, structural_keys: int) -> Floats:
        """[instance, baseline]: the excess of a head that spreads evenly. A decoder's early rows make it non-zero."""
        sums, weights = np.zeros((2, len(self.instances) * SLOTS))
        for cells in self.cells.values():
            share = (cells.key <= cells.query) / (cells.query + 1 + structural_keys) if self.layout.causal else 0
            np.add.at(sums, cells.slot, share * cells.weight)
            np.add.at(weights, cells.slot, np.abs(cells.weight))
        scores = ratio(sums, weights).reshape(-1, SLOTS) * self.total_weights[:, None]
        return np.asarray(scores[:, :1] - scores[:, 1:])


def _cell_rows(instance: Instance, places: Places, first_slot: int) -> list[Floats]:
    """Rows of (slot, query, key, weight)."""
    edges = np.array(instance.edges, dtype=float)
    elsewhere, word_matched = places.of(instance)
    rows: list[Floats] = []
    for which, cells in enumerate((edges[None, :, :2], elsewhere, elsewhere[word_matched])):
        block = np.empty((len(cells), len(edges), 4))
        block[..., 0], block[..., 1:3], block[..., 3] = first_slot + which, cells, edges[:, 2]
        rows.append(block.reshape(-1, 4))
    return rows


def _check(name: str, instance: Instance, layout: Layout) -> None:
    entities = range(len(layout.sentence.spans or ()))
    if not instance.edges or not all(token in range(len(layout.tokens)) for token in instance.touched):
        raise InputError(
            f"The pattern {name!r} gave the edges {instance.edges} for a sentence of {len(layout.tokens)} tokens. "
            "Give one or more edges whose queries and keys index layout.tokens."
        )
    if not all(entity in entities for entity in instance.entities):
        raise InputError(f"The pattern {name!r} names entities {instance.entities}. Use indices of the spans.")
