"""A trained checkpoint, with its figures on held-out sentences."""

from dataclasses import dataclass, replace

from kattn_core.base.serialization import from_stored
from kattn_core.evaluation.result import Evaluation
from kattn_core.loading.head_file import read_head_record
from kattn_core.model.checkpoint import Checkpoint


@dataclass(frozen=True, kw_only=True)
class Trained(Evaluation):
    """`name` is what the model is listed under."""

    path: str
    name: str


def recorded_figures(checkpoint: Checkpoint) -> Evaluation | None:
    """From when its character head was fitted, or else from the end of its training."""
    figures = read_head_record(checkpoint.folder).get("figures") or checkpoint.record.get("figures")
    return replace(from_stored(figures, Evaluation), model=checkpoint.name) if figures else None
