"""The cells that a knockout forbids, and those of its control."""

import random
from collections import defaultdict

from kattn_core.patterns.edges import Layout, Pattern

CellSet = frozenset[tuple[int, int]]


def pattern_cells(pattern: Pattern, layout: Layout) -> CellSet:
    cells = ((query, key) for instance in pattern(layout) for query, key, _ in instance.edges)
    return frozenset((query, key) for query, key in cells if key <= query or not layout.causal)


def control_cells(cells: CellSet, layout: Layout, draw: random.Random) -> CellSet:
    """The same queries, each with as many other keys, at the distances nearest to those of its own."""
    keys_of: dict[int, list[int]] = defaultdict(list)
    for query, key in sorted(cells):
        keys_of[query].append(key)
    control = set()
    for query, keys in keys_of.items():
        free = [key for key in layout.tokens.anchored if key not in keys and (key <= query or not layout.causal)]
        draw.shuffle(free)  # min() takes the first of equally near keys
        draw.shuffle(keys)
        for key in keys[: len(free)]:
            nearest = min(free, key=lambda other: abs(abs(other - query) - abs(key - query)))
            free.remove(nearest)
            control.add((query, nearest))
    return frozenset(control)
