"""Fine-tuning a tagger, from reading the data to writing its card."""

import platform
import shutil
from contextlib import nullcontext
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from kattn_core.base import distributed
from kattn_core.base.arrays import Json
from kattn_core.base.progress import Progress, Step
from kattn_core.base.serialization import to_stored
from kattn_core.base.wording import Message
from kattn_core.loading import registry
from kattn_core.loading.finding import find
from kattn_core.loading.head_file import HEAD_FILE, read_head
from kattn_core.loading.inputs import Inputs, as_messages
from kattn_core.loading.load import load_model
from kattn_core.model.checkpoint import (
    CHECKPOINTS,
    RECORD,
    RECORD_VERSION,
    SEEN_NAMES,
    SEEN_SENTENCES,
    Checkpoint,
    name_hashes,
    text_hashes,
)
from kattn_core.model.devices import choose_device, device_name, device_notes
from kattn_core.model.info import short_name
from kattn_core.store.storage import atomically, user_path, write_json
from kattn_core.text.coverage import coverage_notes
from kattn_core.text.sentence import Corpus
from kattn_core.training import run_folder
from kattn_core.training.card import write_card
from kattn_core.training.characters import WORTHWHILE_CEILING, ceiling, with_fitted_head
from kattn_core.training.finishing import measured, on_learning, save_head, trained_result
from kattn_core.training.fit import Diverged, examples, fit
from kattn_core.training.recipe import Recipe, TrainingRequest
from kattn_core.training.result import Trained
from kattn_core.training.splits import Splits, read_splits, spelled_out
from kattn_core.training.start import Start, recorded_name, start_from


def train(request: TrainingRequest, inputs: Inputs) -> Trained | None:
    """Under torchrun, only the first process gets a result."""
    device, progress = choose_device(inputs.device), inputs.progress
    data, eval_data = spelled_out(request.data, request.eval_data, inputs)
    recipe = replace(request.recipe, data=data, eval_data=eval_data)
    folder = user_path(request.out) if request.out else run_folder.default_folder(recipe)
    earlier = distributed.gather(run_folder.earlier_record(folder) if distributed.leads() else None)[0]
    splits = read_splits(data, eval_data, recipe.limit, recipe.seed, inputs.read)
    base = find(recipe.base, progress)
    start = start_from(base, recipe, splits.training.types, earlier["labels"] if earlier else None, progress)
    lost = coverage_notes(short_name(base.name), (start.tokenizer(sentence.text) for sentence in splits.training))
    notes = (splits.note, *start.notes, *as_messages(splits.training.notes), *lost)
    progress(Step(Message("training"), 0, 1, notes=(*device_notes(device), *notes)))
    record = _record(recipe, base, start, splits.training)
    with run_folder.claimed(folder, record) if distributed.leads() else nullcontext():
        if not distributed.gather((folder / RECORD).exists())[0]:
            record["losses"] = _fit(start, base, recipe, splits.training, folder, device, progress)
            earlier_head = base if start.keeps_head and (base.folder / HEAD_FILE).exists() else None
            del start
            if distributed.leads():
                _finish(folder, record, splits, earlier_head, notes, device, progress)
    return trained_result(folder, registry.add(str(folder))) if distributed.leads() else None


def _record(recipe: Recipe, base: Checkpoint, start: Start, training: Corpus) -> Json:
    is_klue = any(name.startswith("klue") for name in (training.name, training.sentences[0].id))
    is_klue = is_klue or bool(base.record.get("data", {}).get("klue"))  # its licence passes on
    return {
        "version": RECORD_VERSION,
        "recipe": asdict(replace(recipe, base=recorded_name(base))),
        "base_revision": base.revision(),
        "labels": start.labels,
        "klue_roberta": start.klue_roberta,
        "data": {"name": training.name, "sentences": len(training), "hash": training.fingerprint, "klue": is_klue},
    }


def _fit(
    start: Start, base: Checkpoint, recipe: Recipe, training: Corpus, folder: Path, device: str, progress: Progress
) -> list[tuple[int, float]]:
    """Train, and save the weights in `folder`."""
    run = folder / CHECKPOINTS
    seen = {SEEN_SENTENCES: text_hashes(sentence.text for sentence in training), SEEN_NAMES: name_hashes(training)}
    if distributed.leads():
        for file, hashes in seen.items():
            inherited = base.seen(file)  # what the base was trained on, this model has seen too
            with atomically(run / file) as path, path.open("wb") as stream:
                np.save(stream, np.unique(hashes if inherited is None else np.concatenate([hashes, inherited])))
    data = examples(training, start.tokenizer, start.labels, start.width, recipe.first_subwords)
    try:
        losses = fit(start.network, start.tokenizer, data, recipe, run, device, progress)
    except Diverged:
        if distributed.leads():
            run_folder.discard_run(folder)
        raise
    if distributed.leads():
        with run_folder.saving_into(folder) as temporary:
            start.network.save_pretrained(temporary)
            start.network.config.save_pretrained(temporary)  # PEFT alone would lose the labels' names
            (temporary / "README.md").unlink(missing_ok=True)  # PEFT's blank card
            if not recipe.lora_rank:  # an adapter uses its base's tokenizer
                start.tokenizer.source.save_pretrained(temporary)
            for file in seen:
                shutil.copy(run / file, temporary)
    return losses


def _finish(
    folder: Path,
    record: Json,
    splits: Splits,
    earlier_head: Checkpoint | None,
    notes: tuple[Message, ...],
    device: str,
    progress: Progress,
) -> None:
    """Measure the model as it was saved. The record is written last: it marks the run as finished."""
    recipe = Recipe(**record["recipe"])
    model = load_model(folder, device=device, subwords="first" if recipe.first_subwords else "all", tagging="tokens")
    is_worthwhile = recipe.character_head == "auto" and (
        earlier_head or ceiling(model, splits.training) < WORTHWHILE_CEILING
    )
    if recipe.character_head == "yes" or is_worthwhile:
        earlier = read_head(earlier_head.folder, model.info.labels) if earlier_head else None
        model = with_fitted_head(model, splits.training, recipe.seed, progress, earlier)
        save_head(folder, model, splits.training, {})
    figures = measured(model, splits.held_out, notes, progress)
    figures = replace(figures, notes=(*figures.notes, *on_learning(figures)))
    finished = datetime.now(UTC).isoformat(timespec="seconds")
    record = record | {
        "figures": to_stored(figures),
        "device": f"{device_name(device)} ({platform.machine()})",
        "finished": finished,
    }
    write_card(model.checkpoint, record, figures)
    write_json(folder / RECORD, record)
