"""Fine-tuning a tagger, from reading the data to writing its card."""

import platform
from contextlib import nullcontext
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

from kattn_core.base import distributed
from kattn_core.base.arrays import Json
from kattn_core.base.progress import Progress, Step, staged
from kattn_core.base.serialization import to_stored
from kattn_core.base.wording import Message
from kattn_core.loading.head_file import sentences_behind
from kattn_core.loading.load import load_model
from kattn_core.loading.study import study
from kattn_core.model.checkpoint import (
    RECORD,
    RECORD_VERSION,
)
from kattn_core.model.devices import choose_device, device_name, device_notes
from kattn_core.model.model import Model
from kattn_core.store.storage import user_path, write_json
from kattn_core.text.bio import bio_labels
from kattn_core.text.sentence import Corpus
from kattn_core.training import run_folder
from kattn_core.training.against_base import against_base
from kattn_core.training.card import write_card
from kattn_core.training.characters import WORTHWHILE_CEILING, ceiling, with_fitted_head
from kattn_core.training.defaults import as_in_the_paper
from kattn_core.training.finishing import listed, measured, save_head
from kattn_core.training.head_fitting import FROM_NOTHING, ON_ITS_TYPES, WITH_NEW_TYPES
from kattn_core.training.plan import RunPlan, plan_run, spans_by
from kattn_core.training.recipe import Recipe, TrainingRequest
from kattn_core.training.result import AgainstBase, Trained
from kattn_core.training.saving import fit_and_save
from kattn_core.training.start import Start, recorded_name, start_from


@study
def train(
    corpus: Corpus, for_figures: Corpus | None, request: TrainingRequest, progress: Progress, device: str | None
) -> Trained | None:
    """Under torchrun, only the first process gets a result."""
    asked, device = request.recipe, choose_device(device)
    if request.out:
        _earlier_record(user_path(request.out))  # refuses a folder that is taken, before anything is loaded
    plan, folder = _placed(plan_run(corpus, for_figures, asked, progress, device), asked, request.out)
    start = start_from(plan, _earlier_record(folder).get("labels"), progress)
    plan = replace(plan, notes=(*plan.notes, *start.notes))
    progress(Step(Message("training"), 0, 1, notes=(*device_notes(device), *plan.notes)))
    record, comparison = _record(plan, start), None
    with run_folder.claimed(folder, record) if distributed.leads() else nullcontext():
        if not distributed.gather((folder / RECORD).exists())[0]:
            record["losses"] = fit_and_save(plan, start, folder, device, progress)
            del start
            if distributed.leads():
                comparison = _finish(plan, folder, record, device, progress)
    if not distributed.leads():
        return None
    result = listed(folder)
    return replace(result, against_base=comparison or result.against_base)


def _earlier_record(folder: Path) -> Json:
    return distributed.gather(run_folder.earlier_record(folder) if distributed.leads() else None)[0] or {}


def _placed(plan: RunPlan, asked: Recipe, out: str | None) -> tuple[RunPlan, Path]:
    """The run's folder. One that was begun when every default was the paper's goes on with those."""
    papers, data_hash = as_in_the_paper(asked), plan.splits.training.fingerprint
    folder = user_path(out) if out else run_folder.default_folder(papers)
    earlier = _earlier_record(folder)
    is_the_same = earlier and earlier["data"]["hash"] == data_hash and earlier["version"] < 3
    if is_the_same and run_folder.has_the_same_types(earlier, bio_labels(plan.types.all), plan.types.kept):
        return replace(plan, recipe=papers), folder
    return plan, folder if out else run_folder.default_folder(plan.recipe, data_hash)


def _record(plan: RunPlan, start: Start) -> Json:
    base, training = plan.base, plan.splits.training
    is_klue = any(name.startswith("klue") for name in (training.name, training.sentences[0].id))
    is_klue = is_klue or bool(base.record.get("data", {}).get("klue"))  # its licence passes on
    return {
        "version": RECORD_VERSION,
        "recipe": asdict(replace(plan.recipe, base=recorded_name(base))),
        "base_revision": base.revision(),
        "labels": start.labels,
        "kept_types": plan.types.kept,
        "klue_roberta": plan.base_info.klue_roberta,
        "data": {"name": training.name, "sentences": len(training), "hash": training.fingerprint, "klue": is_klue},
    }


def _finish(plan: RunPlan, folder: Path, record: Json, device: str, progress: Progress) -> AgainstBase | None:
    """Measure the model as it was saved. The record is written last: it marks the run as finished."""
    held_out, comparing = plan.splits.held_out, staged(progress, Message("comparing with the base"))
    by_base = spans_by(load_model(plan.base.name, device=device), held_out, comparing) if plan.types.heirs else None
    rule = "first" if plan.recipe.first_subwords else "all"
    model = _with_character_head(plan, load_model(folder, device=device, subwords=rule, tagging="tokens"), progress)
    figures = measured(model, held_out, plan.unlabelled, plan.notes, progress)
    comparison = against_base(plan, by_base, spans_by(model, held_out, comparing)) if by_base else None
    record = record | {
        "figures": to_stored(figures),
        "against_base": comparison and to_stored(replace(comparison, changed=())),  # a checkpoint holds no user's text
        "tested_on_training_data": model.checkpoint.trained_on(held_out) / len(held_out),
        "device": f"{device_name(device)} ({platform.machine()})",
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    write_card(model.checkpoint, record, figures)
    write_json(folder / RECORD, record)
    return comparison


def _with_character_head(plan: RunPlan, model: Model, progress: Progress) -> Model:
    """Saved beside it, if the recipe calls for one."""
    wanted, earlier = plan.recipe.character_head, plan.base_head
    is_worthwhile = wanted == "auto" and (earlier is not None or ceiling(model, plan.taught) < WORTHWHILE_CEILING)
    if wanted != "yes" and not is_worthwhile:
        return model
    start, pace = None, FROM_NOTHING
    if earlier is not None:
        start = earlier.with_labels(model.info.labels, plan.types.heirs)
        pace = WITH_NEW_TYPES if plan.types.new else ON_ITS_TYPES
    model = with_fitted_head(model, plan.taught, plan.recipe.seed, progress, start, pace)
    save_head(
        model.checkpoint.folder,
        model,
        plan.taught,
        {"earlier_sentences": sentences_behind(plan.base.folder) if start else 0},
    )
    return model
