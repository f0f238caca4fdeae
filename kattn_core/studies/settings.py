"""The choices that a scan or an analysis offers."""

from collections.abc import Collection
from dataclasses import dataclass

from kattn_core.errors import InputError

SPAN_SOURCES = ("gold", "predicted")
WEIGHTINGS = ("rescaled", "raw", "norm")
BASELINES = ("position", "word")
MEASURES = ("score", "baseline", "excess", "kept")
READINGS = ("score", "kept", *BASELINES)
UNITS = ("subword", "morpheme", "word")
ABLATION_PARTS = ("estimate", "exact", "sets", "knockout", "pruning")
IMPORTANCE_GRIDS = ("importance", "importance_low", "importance_high", "entity_importance", "f1_change")
MIN_DISTANCE = 10
LEAST_EFFECT = 0.02


@dataclass(frozen=True)
class Settings:
    spans: str = "predicted"
    min_distance: int = MIN_DISTANCE
    weighting: str = "rescaled"

    def __post_init__(self) -> None:
        require_choice("source of spans", self.spans, SPAN_SOURCES)
        require_choice("weighting", self.weighting, WEIGHTINGS)
        if self.min_distance < 0:
            raise InputError(f"The least distance is {self.min_distance}, which is negative. Give 0 or more tokens.")


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{value!r} is not a {what}. Choose from: {', '.join(choices)}.")
