"""A checkpoint's CRF, as pytorch-crf, AllenNLP and TorchCRF save it."""

from collections.abc import Sequence

import numpy as np

from kattn_core.loading.network import stored_weights
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.text.chain import Chain

_LAYOUTS = (("start_transitions", "transitions", "end_transitions"), ("start_trans", "trans_matrix", "end_trans"))
_ALLOWED_MOVES = "_constraint_mask"  # AllenNLP's, with a row for the start and a column for the end


def is_crf(weight: str) -> bool:
    return "crf" in weight.lower()


def read_crf(checkpoint: Checkpoint, weights: Sequence[str], label_count: int) -> Chain | None:
    """None unless `weights` are the whole of a CRF in a known layout. Others differ in which way their matrix runs."""
    names = {weight.rpartition(".")[2]: weight for weight in weights}
    layout = next((layout for layout in _LAYOUTS if set(layout) == names.keys() - {_ALLOWED_MOVES}), None)
    if layout is None:
        return None
    stored = stored_weights(checkpoint)
    saved = {part: stored[name].double().numpy() for part, name in names.items() if name in stored}
    shapes = [saved[part].shape for part in layout if part in saved]
    if shapes != [(label_count,), (label_count, label_count), (label_count,)]:
        return None
    start, moves, end = (saved[part] for part in layout)
    penalty = np.where(saved.get(_ALLOWED_MOVES, np.ones((label_count + 2, label_count + 2))), 0, -1e4)
    return Chain(start + penalty[-2, :-2], moves + penalty[:-2, :-2], end + penalty[:-2, -1])
