"""Fine-tuning a tagger, or giving one a character head, from reading the data to writing its card."""

import filecmp
import os
import platform
import shlex
import shutil
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from kattn_core.base import distributed
from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, Message, Progress, Step, flag, staged
from kattn_core.base.result import share_trained_on, to_stored
from kattn_core.loading.finding import STARTER, local_folder, recorded_name
from kattn_core.loading.head_file import HEAD_FILE, read_head_record, sentences_behind
from kattn_core.loading.load import load_model, token_layer_revision
from kattn_core.loading.study import study
from kattn_core.model.checkpoint import (
    CHECKPOINTS,
    RECORD,
    SEEN_NAMES,
    SEEN_SENTENCES,
    Checkpoint,
    without_path,
    write_record,
)
from kattn_core.model.devices import choose_device, device_name, device_notes
from kattn_core.model.model import Model
from kattn_core.store.outputs import check_writable
from kattn_core.store.storage import home, user_path
from kattn_core.tasks.names.predict import spans_by
from kattn_core.text.bio import bio_labels
from kattn_core.text.mending import Rules
from kattn_core.text.sentence import Corpus
from kattn_core.text.types import match_types
from kattn_core.training import finishing, run_folder
from kattn_core.training.characters import needs_a_head, with_fitted_head
from kattn_core.training.fit import fit_and_save
from kattn_core.training.plan import RunPlan, as_in_the_paper, plan_run
from kattn_core.training.recipe import CharacterHeadRequest, Recipe
from kattn_core.training.result import Trained
from kattn_core.training.run_folder import is_free, saving_into
from kattn_core.training.splits import Splits, hold_out, usable
from kattn_core.training.start import start_from
from kattn_core.training.type_plan import TypePlan, filled_in, unlabelled_types

_CARD_LEFT = Message(
    "The model's card may have been edited, so it is left as it was. Remove README.md before fitting to get a new one."
)


@study
def train(
    corpus: Corpus, for_figures: Corpus | None, rules: Rules, recipe: Recipe, progress: Progress, device: str | None
) -> Trained | None:
    """Under torchrun, only the first process gets a result."""
    device = choose_device(device)
    if recipe.out:  # a folder that is taken or read-only is refused before anything is loaded
        _earlier_record(user_path(recipe.out))
        check_writable(user_path(recipe.out))
    plan = plan_run(corpus, for_figures, rules, recipe, progress, device)
    plan, folder = _placed(plan, recipe)
    earlier = _earlier_record(folder)
    start = start_from(plan, earlier.get("labels"), progress)
    plan = replace(plan, notes=(*plan.notes, *start.notes))
    progress(Step(Message("training"), 0, 1, notes=(*device_notes(device), *plan.notes, *plan.private_notes)))
    record = _record(plan, start.labels) | {"has_papers_defaults": earlier.get("has_papers_defaults", False)}
    with run_folder.claimed(folder, record) if distributed.leads() else nullcontext():
        if distributed.gather((folder / RECORD).exists())[0]:
            return finishing.list_trained(folder, plan.private_notes) if distributed.leads() else None
        if distributed.leads():
            record["trainings"] = run_folder.remember_training(folder, plan.base.checkpoint, plan.taught)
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
    base, training, held_out = plan.base.checkpoint, plan.splits.training, plan.splits.held_out
    is_klue = any(name.startswith("klue") for name in (training.name, training.sentences[0].id))
    is_klue = is_klue or bool(base.record.get("data", {}).get("klue"))  # its licence passes on
    names = {"base": plan.base_name, "data": training.name, "eval_data": plan.recipe.eval_data and held_out.name}
    names["rules"] = plan.recipe.rules and Path(plan.recipe.rules).name
    added = [plan.types.heirs[kind] for kind in base.record.get("added_types", ()) if kind in plan.types.heirs]
    return {
        "recipe": plan.recipe.settings() | names,
        "base": recorded_name(base),
        "base_revision": base.revision(),
        "labels": labels,
        "first_token": plan.base.info.causal and not plan.base.info.own_frame,
        "kept_types": plan.types.kept,
        "added_types": [*added, *plan.types.new] if plan.types.heirs else [],
        "klue_roberta": plan.base.info.klue_roberta,
        "data": {"name": training.name, "sentences": len(training), "hash": training.fingerprint, "klue": is_klue},
        "rules_hash": plan.rules.fingerprint if plan.rules else None,
        "held_out_hash": held_out.fingerprint,
    }


def _finish(plan: RunPlan, folder: Path, record: Json, device: str, progress: Progress) -> Trained:
    """Measure the model as it was saved. The record is written last: it marks the run as finished."""
    held_out, comparing = plan.splits.held_out, staged(progress, Message("comparing with the base"))
    base = plan.base.checkpoint.name
    by_base = spans_by(load_model(base, device=device), held_out, comparing) if plan.types.heirs else None
    rule = "first" if plan.recipe.first_subwords else "all"
    model = _with_character_head(plan, load_model(folder, device=device, subwords=rule, tagging="tokens"), progress)
    figures = finishing.measured(model, plan.splits, plan.unlabelled, plan.notes, progress, plan.types.new)
    comparison = finishing.against_base(plan, by_base, spans_by(model, held_out, comparing)) if by_base else None
    record = record | {
        "figures": to_stored(figures),
        "against_base": comparison and to_stored(replace(comparison, changed=())),  # a checkpoint holds no user's text
        "tested_on_training_data": share_trained_on(figures.notes),
        "device": f"{device_name(device)} ({platform.machine()})",
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    finishing.write_card(model.checkpoint, record, figures)
    write_record(folder, record)
    trained = finishing.list_trained(folder, [*plan.private_notes, *finishing.private_notes(model, held_out)])
    return replace(trained, against_base=comparison)


def _with_character_head(plan: RunPlan, model: Model, progress: Progress) -> Model:
    """Saved beside it, if the recipe calls for one."""
    wanted, earlier = plan.recipe.character_head, plan.base.character_head
    is_worthwhile = wanted == "auto" and (earlier is not None or needs_a_head(model, plan.taught))
    if wanted != "yes" and not is_worthwhile:
        return model
    start = earlier and earlier.with_labels(model.info.labels, plan.types.heirs)
    model = with_fitted_head(model, plan.taught, plan.recipe.seed, progress, start, adds=bool(plan.types.new))
    earlier_sentences = sentences_behind(plan.base.checkpoint.folder) if start else 0
    finishing.save_head(model.checkpoint.folder, model, plan.taught, {"earlier_sentences": earlier_sentences})
    return model


@study
def fit_characters(
    model: Model, corpus: Corpus, for_figures: Corpus | None, request: CharacterHeadRequest, progress: Progress
) -> Trained:
    labelled, for_figures = usable(corpus, for_figures, request, lambda: model, progress)
    splits = hold_out(labelled, request.seed) if for_figures is None else Splits(labelled, for_figures)
    model.require_tagging()
    if model.info.precision != "float32":
        raise InputError(
            "A character head is fitted in float32, not {precision}. Leave the precision at that.",
            precision=model.info.precision,
        )
    folder, training = _destination(model, request.out), splits.training
    _keep_a_better_head(folder, model, len(training))
    match_types(model.types, splits.held_out.types)  # refuse now, not after the fitting
    # The model's own entities stand in for the types that the data never labels, or the head would erase them.
    kept = unlabelled_types(model.types, training)
    types = TypePlan(labelled=(), kept=kept, dropped=(), heirs={kind: kind for kind in kept})
    taught = filled_in(training, types, spans_by(model, training, progress)) if kept else training
    notes = finishing.private_notes(model, training)
    said = (*device_notes(str(model.device)), splits.note, *notes)
    progress(Step(Message("reading the sentences"), 0, 1, notes=said))
    fitted = with_fitted_head(model, taught, request.seed, progress)
    _save(fitted, folder, training)  # now, so that stopping the test that follows doesn't lose it
    checkpoint, unlabelled = Checkpoint(str(folder), folder), kept if for_figures is None else ()
    figures = finishing.measured(replace(fitted, checkpoint=checkpoint), splits, unlabelled, [splits.note], progress)
    shown = replace(request, data=training.name, eval_data=for_figures.name if for_figures else None, out=None)
    name = without_path(recorded_name(model.checkpoint))
    command = shlex.join(["kattn", "fit-characters", "--model", name, *shown.arguments()])
    finishing.save_head(
        folder, fitted, training, {"figures": to_stored(figures), "command": command, "kept_types": kept}
    )
    notes += finishing.private_notes(model, splits.held_out)
    if checkpoint.record.get("finished") and not finishing.write_card(checkpoint, checkpoint.record, figures):
        notes.append(_CARD_LEFT)
    return finishing.list_trained(folder, notes, **_reading_options(model))


def _destination(model: Model, out: str | None) -> Path:
    """The checkpoint's own folder if it is the user's to write in. A copy goes to an empty one or an earlier copy."""
    name, source = model.info.name, model.checkpoint.folder
    is_users = name != STARTER and local_folder(name) and source.parent.name != "snapshots"
    usual = source if is_users and os.access(source, os.W_OK) else None
    folder = user_path(out).resolve() if out else usual or home("models") / f"{Path(name).name}-characters"
    if folder != source and not is_free(folder) and not _is_a_copy(folder, model.checkpoint):
        remedy = flag("Choose another --out.", Message("Delete it under Stored first."))
        raise InputError("{folder} is not empty, and is no copy of this model. {remedy}", folder=folder, remedy=remedy)
    check_writable(folder)
    return folder


def _keep_a_better_head(folder: Path, model: Model, sentences: int) -> None:
    earlier = sentences_behind(folder)
    if read_head_record(folder).get("token_layer") == token_layer_revision(model) and earlier > sentences:
        raise InputError(
            "{name} has a character head fitted on {earlier:,} sentences, which one on {count:,} would replace. Fit on "
            "as many, or remove {file} from its folder first.",
            name=folder.name,
            earlier=earlier,
            count=sentences,
            file=HEAD_FILE,
        )


def _is_a_copy(folder: Path, source: Checkpoint) -> bool:
    copies = {path: folder / path.name for path in source.weights}
    return all(copy.is_file() and filecmp.cmp(path, copy, shallow=False) for path, copy in copies.items())


def _save(fitted: Model, folder: Path, training: Corpus) -> None:
    """Beside the model, which is first copied if `folder` is free."""
    source, is_copy = fitted.checkpoint, is_free(folder)
    with saving_into(folder) if is_copy else nullcontext(folder) as place:
        for path in source.folder.iterdir() if is_copy else ():
            if path.is_file() and path.name not in (SEEN_SENTENCES, SEEN_NAMES):
                shutil.copyfile(path, place / path.name)
        finishing.save_head(place, fitted, training, {})
        finishing.copy_record(source, place, folder, training)


def _reading_options(model: Model) -> dict[str, str]:
    """What the checkpoint's own files don't say, and the head depends on."""
    options = {"subwords": model.info.subwords} if model.info.subwords != "all" and not model.guessed_subwords else {}
    if model.network.config.id2label[0].removeprefix("LABEL_").isdigit():
        options["labels"] = ",".join(model.info.labels)
    return options
