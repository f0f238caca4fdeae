"""Fitting a planned run's weights, and saving them as an ordinary checkpoint."""

from pathlib import Path

from kattn_core.base import distributed
from kattn_core.base.progress import Progress
from kattn_core.model.checkpoint import CHECKPOINTS
from kattn_core.training import run_folder
from kattn_core.training.anchors import in_order
from kattn_core.training.edited_copies import with_edited_copies
from kattn_core.training.fit import Diverged, examples, fit
from kattn_core.training.plan import RunPlan
from kattn_core.training.start import Start, old_rows


def fit_and_save(plan: RunPlan, start: Start, folder: Path, device: str, progress: Progress) -> list[tuple[int, float]]:
    """Returns the loss by step."""
    run, recipe, taught = folder / CHECKPOINTS, plan.recipe, plan.taught
    rows = old_rows(plan.base_info.labels, plan.types.heirs)
    anchors = [in_order(scores, rows, start.labels) for scores in plan.anchors]
    sentences = with_edited_copies(taught, recipe.seed) if recipe.edited_copies else taught
    data = examples(sentences, plan.tokenizer, start.labels, plan.width, recipe.first_subwords, anchors)
    try:
        losses = fit(start.network, plan.saved_tokenizer, data, recipe, run, device, progress)
    except Diverged:
        if distributed.leads():
            run_folder.discard_run(folder)
        raise
    if distributed.leads():
        with run_folder.saving_into(folder) as temporary:
            start.network.save_pretrained(temporary)
            start.network.config.save_pretrained(temporary)  # PEFT alone would lose the labels' names
            if not recipe.lora_rank or plan.base_info.causal:  # else its base's tokenizer frames a text as it learnt
                plan.saved_tokenizer.save_pretrained(temporary)
            run_folder.make_portable(temporary)
    return losses
