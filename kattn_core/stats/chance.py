"""The random sets of heads that a chosen set is judged against."""

import random
from collections import Counter
from collections.abc import Sequence

from kattn_core.base.arrays import Head

RANDOM_SETS = 20


def layer_matched(heads: Sequence[Head], heads_in_a_layer: int) -> list[list[Head]]:
    """Seeded random sets with as many heads from each layer."""
    draw, per_layer = random.Random(0), sorted(Counter(layer for layer, _ in heads).items())
    return [
        [(layer, head) for layer, count in per_layer for head in draw.sample(range(heads_in_a_layer), count)]
        for _ in range(RANDOM_SETS)
    ]
