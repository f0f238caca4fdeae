"""What training and the fitting of a character head both end with."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kattn_core.base.arrays import Json
from kattn_core.base.progress import Progress
from kattn_core.base.wording import Message, warning
from kattn_core.evaluation.measure import evaluate
from kattn_core.evaluation.request import EvaluationRequest
from kattn_core.evaluation.result import Evaluation
from kattn_core.loading import registry
from kattn_core.loading.head_file import write_head
from kattn_core.loading.load import token_layer_revision
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.model.model import Model
from kattn_core.text.sentence import Corpus
from kattn_core.training.result import Trained, held_out_names, recorded_figures
from kattn_core.training.type_plan import without_types

_LEAST_F1 = 0.05
_COLLAPSED = warning(
    "The model has learned next to nothing. If its loss stopped falling early, lower the learning rate; otherwise "
    "train for longer."
)


def measured(
    model: Model, held_out: Corpus, unlabelled: Sequence[str], notes: Sequence[Message], progress: Progress
) -> Evaluation:
    """On all but the `unlabelled` types, and with no trace of the folder's path, which may change."""
    model = replace(model, info=replace(model.info, name=model.checkpoint.folder.name))
    corpus, request = without_types(held_out, unlabelled), EvaluationRequest(empty_rows="keep")
    figures = evaluate(model, corpus, request, progress, leaving_out=unlabelled)
    # Too high a rate can leave a model that tags every token O, with a loss that looks sensible.
    has_collapsed = figures.micro_f1 < _LEAST_F1 and held_out_names(figures)
    notes = [*notes, *figures.notes, *([_COLLAPSED] if has_collapsed else [])]
    return replace(figures, notes=tuple(dict.fromkeys(notes)))


def save_head(folder: Path, model: Model, training: Corpus, more: Json) -> None:
    assert model.character_head is not None
    record = {"token_layer": token_layer_revision(model), "data": training.name, "sentences": len(training), **more}
    write_head(folder, model.character_head, record)


def listed(folder: Path, **reading_options: str) -> Trained:
    figures = recorded_figures(Checkpoint(registry.add(str(folder), **reading_options), folder))
    assert figures is not None
    return figures
