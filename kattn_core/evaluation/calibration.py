"""Whether a tagger's confidence can be believed, and how many errors a review of its least sure sentences catches."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kattn_core.base.arrays import Floats, ratio
from kattn_core.evaluation.result import Calibration, ConfidenceBand
from kattn_core.stats.bootstrap import Interval, of_sums

_EDGES = (0.0, 0.5, 0.7, 0.9, 0.99, 1.0)  # most names are near 1, so equal bands would be nearly empty
_FEWEST = 30


def calibration(names: Sequence[tuple[float, bool]], sureness: Floats, errors: Floats) -> Calibration | None:
    """From each predicted name's confidence and whether it is right, and each sentence's confidence and errors.

    None with too few of either to tell.
    """
    if min(len(names), len(sureness)) < _FEWEST:
        return None
    confidence, right = np.array(names, dtype=float).T
    band_of, bands = np.digitize(confidence, _EDGES[1:-1]), []
    for band, (low, high) in enumerate(pairwise(_EDGES)):
        if (inside := band_of == band).any():
            means = float(confidence[inside].mean()), float(right[inside].mean())
            bands.append(ConfidenceBand(low, high, int(inside.sum()), *means))
    least_sure = np.argsort(sureness, kind="stable")[: round(len(sureness) / 10)]
    counts = np.stack([errors * np.isin(np.arange(len(errors)), least_sure), errors], axis=-1)
    share = of_sums(lambda sums: ratio(sums[..., 0], sums[..., 1]), counts, np.arange(len(errors)), len(errors)).at()
    return Calibration(
        confidence=float(confidence.mean()),
        right=float(right.mean()),
        error=sum(band.names * abs(band.confidence - band.right) for band in bands) / len(names),
        bands=tuple(bands),
        least_sure_sentences=len(least_sure),
        errors=int(errors.sum()),
        caught=int(errors[least_sure].sum()),
        caught_share=share if errors.sum() >= _FEWEST else Interval(share.value, None, None),
    )
