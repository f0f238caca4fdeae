"""Fine-tuning a tagger, from reading the data to writing its card."""

import platform
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from kattn_core.base import distributed
from kattn_core.base.arrays import Json
from kattn_core.base.notes import share_trained_on
from kattn_core.base.progress import Progress, Step, staged
from kattn_core.base.serialization import to_stored
from kattn_core.base.wording import Message
from kattn_core.loading.finding import recorded_name
from kattn_core.loading.head_file import sentences_behind
from kattn_core.loading.load import load_model
from kattn_core.loading.study import study
from kattn_core.model.checkpoint import CHECKPOINTS, RECORD, write_record
from kattn_core.model.devices import choose_device, device_name, device_notes
from kattn_core.model.model import Model
from kattn_core.store.outputs import check_writable
from kattn_core.store.storage import user_path
from kattn_core.text.bio import bio_labels
from kattn_core.text.sentence import Corpus
from kattn_core.training import run_folder
from kattn_core.training.against_base import against_base
from kattn_core.training.card import private_notes, write_card
from kattn_core.training.characters import WORTHWHILE_CEILING, ceiling, with_fitted_head
from kattn_core.training.defaults import as_in_the_paper
from kattn_core.training.finishing import listed, measured, save_head
from kattn_core.training.head_fitting import FROM_NOTHING, ON_ITS_TYPES, WITH_NEW_TYPES
from kattn_core.training.plan import RunPlan, plan_run, spans_by
from kattn_core.training.recipe import Recipe
from kattn_core.training.result import Trained
from kattn_core.training.saving import fit_and_save
from kattn_core.training.start import start_from


@study
def train(
    corpus: Corpus, for_figures: Corpus | None, recipe: Recipe, progress: Progress, device: str | None
) -> Trained | None:
    """Under torchrun, only the first process gets a result."""
    device = choose_device(device)
    if recipe.out:  # a folder that is taken or read-only is refused before anything is loaded
        _earlier_record(user_path(recipe.out))
        check_writable(user_path(recipe.out))
    plan = plan_run(corpus, for_figures, recipe, progress, device)
    plan, folder = _placed(plan, recipe)
    earlier = _earlier_record(folder)
    start = start_from(plan, earlier.get("labels"), progress)
    plan = replace(plan, notes=(*plan.notes, *start.notes))
    progress(Step(Message("training"), 0, 1, notes=(*device_notes(device), *plan.notes, *plan.private_notes)))
    record = _record(plan, start.labels) | {"has_papers_defaults": earlier.get("has_papers_defaults", False)}
    with run_folder.claimed(folder, record) if distributed.leads() else nullcontext():
        if distributed.gather((folder / RECORD).exists())[0]:
            return listed(folder, plan.private_notes) if distributed.leads() else None
        if distributed.leads():
            record["trainings"] = run_folder.remember_training(folder, plan.base, plan.taught)
            write_record(folder / CHECKPOINTS, record)
        record["losses"] = fit_and_save(plan, start, folder, device, progress)
        del start
        return _finish(plan, folder, record, device, progress) if distributed.leads() else None


def _earlier_record(folder: Path) -> Json:
    return distributed.gather(run_folder.earlier_record(folder) if distributed.leads() else None)[0] or {}


def _placed(plan: RunPlan, asked: Recipe) -> tuple[RunPlan, Path]:
    """The run's folder. One that was begun with the paper's defaults, whatever its base, goes on with those."""
    papers = replace(plan, recipe=as_in_the_paper(asked))
    folder = user_path(asked.out) if asked.out else run_folder.default_folder(papers.recipe)
    earlier, labels = _earlier_record(folder), bio_labels(plan.types.all)
    if earlier.get("has_papers_defaults") and not run_folder.difference(earlier, _record(papers, labels)):
        return papers, folder
    return plan, folder if asked.out else run_folder.default_folder(plan.recipe, plan.splits.training.fingerprint)


def _record(plan: RunPlan, labels: list[str]) -> Json:
    base, training, held_out = plan.base, plan.splits.training, plan.splits.held_out
    is_klue = any(name.startswith("klue") for name in (training.name, training.sentences[0].id))
    is_klue = is_klue or bool(base.record.get("data", {}).get("klue"))  # its licence passes on
    names = {"base": plan.base_name, "data": training.name, "eval_data": plan.recipe.eval_data and held_out.name}
    added = [plan.types.heirs[kind] for kind in base.record.get("added_types", ()) if kind in plan.types.heirs]
    return {
        "recipe": plan.recipe.settings() | names,
        "base": recorded_name(base),
        "base_revision": base.revision(),
        "labels": labels,
        "first_token": plan.base_info.causal and not plan.base_info.own_frame,
        "kept_types": plan.types.kept,
        "added_types": [*added, *plan.types.new] if plan.types.heirs else [],
        "klue_roberta": plan.base_info.klue_roberta,
        "data": {"name": training.name, "sentences": len(training), "hash": training.fingerprint, "klue": is_klue},
        "held_out_hash": held_out.fingerprint,
    }


def _finish(plan: RunPlan, folder: Path, record: Json, device: str, progress: Progress) -> Trained:
    """Measure the model as it was saved. The record is written last: it marks the run as finished."""
    held_out, comparing = plan.splits.held_out, staged(progress, Message("comparing with the base"))
    by_base = spans_by(load_model(plan.base.name, device=device), held_out, comparing) if plan.types.heirs else None
    rule = "first" if plan.recipe.first_subwords else "all"
    model = _with_character_head(plan, load_model(folder, device=device, subwords=rule, tagging="tokens"), progress)
    figures = measured(model, plan.splits, plan.unlabelled, plan.notes, progress, plan.types.new)
    comparison = against_base(plan, by_base, spans_by(model, held_out, comparing)) if by_base else None
    record = record | {
        "figures": to_stored(figures),
        "against_base": comparison and to_stored(replace(comparison, changed=())),  # a checkpoint holds no user's text
        "tested_on_training_data": share_trained_on(figures.notes),
        "device": f"{device_name(device)} ({platform.machine()})",
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    write_card(model.checkpoint, record, figures)
    write_record(folder, record)
    return replace(listed(folder, [*plan.private_notes, *private_notes(model, held_out)]), against_base=comparison)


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
    earlier_sentences = sentences_behind(plan.base.folder) if start else 0
    save_head(model.checkpoint.folder, model, plan.taught, {"earlier_sentences": earlier_sentences})
    return model
