"""Fine-tuning a tagger, from reading the data to writing its card."""

import platform
import shutil
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForTokenClassification, set_seed

from kattn_core import distributed
from kattn_core.arrays import Json
from kattn_core.checkpoints import registry
from kattn_core.checkpoints.checkpoint import (
    CHECKPOINTS,
    RECORD,
    RECORD_VERSION,
    SEEN,
    find,
    local_folder,
    sentence_hashes,
)
from kattn_core.checkpoints.load import LOADING, load_model
from kattn_core.checkpoints.network import (
    choose_device,
    content_width,
    is_klue_roberta,
    loading,
    read_config,
    read_tokenizer,
    read_weights,
)
from kattn_core.corpora import read_corpus
from kattn_core.errors import InputError
from kattn_core.progress import Progress, silent
from kattn_core.storage import digest, home, read_json, write_json
from kattn_core.studies.evaluation.evaluate import evaluate, require_labels
from kattn_core.studies.training.card import model_card
from kattn_core.studies.training.fit import examples, fit
from kattn_core.studies.training.recipe import Recipe
from kattn_core.text.bio import bio_labels
from kattn_core.text.sentence import Corpus
from kattn_core.text.types import match_types

Reader = Callable[[str], Corpus]


def train(
    recipe: Recipe | None = None,
    out: str | Path | None = None,
    *,
    device: str | None = None,
    read: Reader = read_corpus,
    progress: Progress = silent,
) -> Json:
    """Fine-tune `recipe.base`, and return the checkpoint's path and figures. Call it again to resume."""
    recipe = recipe or Recipe()
    device = choose_device(device)
    if device not in ("cpu", "mps", "cuda", "cuda:0"):
        raise InputError(f"Training can't pick {device} by number. Use cuda, and choose with CUDA_VISIBLE_DEVICES.")
    folder = Path(out).expanduser() if out else default_folder(recipe)
    training, held_out = _corpora(recipe, read)
    labels = bio_labels(training.types)
    base = find(recipe.base, progress)
    if base.adapter:
        raise InputError(f"{recipe.base} is an adapter. Train from its base, {base.base}, or merge it first.")

    set_seed(recipe.seed)
    with LOADING, loading(recipe.base):
        config, family = read_config(base)
        _configure(config, labels, recipe.dropout)
        tokenizer = read_tokenizer([base], config, family)
        network, _ = read_weights(AutoModelForTokenClassification, base, config)
    if tokenizer.source.pad_token is None:
        tokenizer.source.pad_token = tokenizer.source.eos_token
    tokenizer.source.padding_side = "right"
    base_name = str(base.folder) if local_folder(recipe.base) else recipe.base
    if recipe.lora_rank:
        network = _with_lora(network, recipe, base_name)

    is_klue = any(name.startswith("klue") for name in (training.name, training.sentences[0].id))
    record = {
        "version": RECORD_VERSION,
        "recipe": asdict(replace(recipe, base=base_name)),
        "base_revision": base.revision(),
        "labels": labels,
        "klue_roberta": is_klue_roberta(config, tokenizer),
        "data": {"name": training.name, "sentences": len(training), "hash": training.fingerprint, "klue": is_klue},
    }
    leads, run = distributed.rank() == 0, folder / CHECKPOINTS
    with _claim(folder, record) if leads else nullcontext():
        if not distributed.gather((folder / RECORD).exists())[0]:
            if leads:
                np.save(run / SEEN, np.unique(sentence_hashes(training)))
            width = content_width(config, family, tokenizer)
            data = examples(training, tokenizer, labels, width, recipe.first_subwords)
            record["losses"] = fit(network, tokenizer, data, recipe, run, device, progress)
            if leads:
                network.save_pretrained(folder)
                network.config.save_pretrained(folder)  # PEFT alone would lose the labels' names
                if not recipe.lora_rank:  # an adapter uses its base's tokenizer
                    tokenizer.source.save_pretrained(folder)
                shutil.copy(run / SEEN, folder / SEEN)
                del network
                _finish(folder, record, held_out, device, progress)
    if not leads:
        return {}
    return {"path": str(folder.resolve()), "name": registry.add(str(folder)), **read_json(folder / RECORD)["figures"]}


def default_folder(recipe: Recipe) -> Path:
    """The same settings always get the same folder, so that repeating a command resumes it."""
    return home("models") / f"{Path(recipe.base).name}-ner-{digest(asdict(recipe))[:6]}"


def _corpora(recipe: Recipe, read: Reader) -> tuple[Corpus, Corpus]:
    training = read(recipe.data).select(recipe.limit)
    require_labels(training)
    if not training.types:
        raise InputError(f"{training.name} has no entity to learn from. Give sentences with labelled entities.")
    if source := recipe.eval_data or ("klue/klue:ner:validation" if recipe.data == Recipe.data else None):
        held_out = read(source)
        require_labels(held_out)
        match_types(training.types, held_out.types)  # refuse now, not after hours
        return training, held_out
    if len(training) < 20:
        raise InputError(f"{training.name} has {len(training)} sentences, too few to hold 5% out. Give --eval-data.")
    aside = np.random.default_rng(recipe.seed).permutation(len(training)) < len(training) // 20
    kept, held = (tuple(s for s, out in zip(training, aside, strict=True) if out == side) for side in (False, True))
    return replace(training, sentences=kept), replace(training, sentences=held, name=f"5% of {training.name}, held out")


def _configure(config: Any, labels: list[str], dropout: float | None) -> None:
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: index for index, label in enumerate(labels)}
    for name, value in config.to_dict().items():
        if dropout is not None and ("dropout" in name or name.endswith("pdrop")) and isinstance(value, float):
            setattr(config, name, dropout)


def _with_lora(network: Any, recipe: Recipe, base_name: str) -> Any:
    settings = LoraConfig(
        task_type="TOKEN_CLS",
        r=recipe.lora_rank,
        lora_alpha=recipe.lora_alpha or 2 * recipe.lora_rank,
        target_modules="all-linear",
        exclude_modules=["classifier", "score"],  # the tagging head is trained whole
    )
    network.name_or_path = network.config.name_or_path = base_name  # PEFT would record the cache's path
    return get_peft_model(network, settings)


def _claim(folder: Path, record: Json) -> Any:
    """Lock `folder` for this run, unless it holds something else."""
    run = folder / CHECKPOINTS
    earlier = next((read_json(p, RECORD_VERSION) for p in (run / RECORD, folder / RECORD) if p.exists()), None)
    if earlier is None and folder.exists() and (folder.is_file() or any(path != run for path in folder.iterdir())):
        raise InputError(f"{folder} is not empty, and holds no run to resume. Choose another --out.")
    if earlier:
        changed = [name for name, value in record["recipe"].items() if earlier["recipe"].get(name) != value]
        changed += [name for name in ("data", "base_revision") if earlier[name] != record[name]]
        if changed:
            raise InputError(f"{folder} holds a run with another {changed[0]}. Repeat it, or choose another --out.")
    run.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(run / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is training into {folder}. Wait for it, or choose another --out.") from None
    write_json(run / RECORD, record)
    return lock


def _finish(folder: Path, record: Json, held_out: Corpus, device: str, progress: Progress) -> None:
    """Measure the model as it was saved. The record is written last: it marks the run as finished."""
    rule = "first" if record["recipe"]["first_subwords"] else "all"
    figures = evaluate(load_model(folder, device=device, subwords=rule), held_out, progress=progress)
    del figures["model"]
    finished = datetime.now(UTC).isoformat(timespec="seconds")
    record = record | {"figures": figures, "device": f"{device} ({platform.machine()})", "finished": finished}
    (folder / "README.md").write_text(model_card(folder.name, record), encoding="utf-8")
    write_json(folder / RECORD, record)
