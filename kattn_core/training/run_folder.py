"""A training run's folder. kattn takes only an empty one or its own, and removes only what it saved there."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, Message, flag
from kattn_core.model.checkpoint import (
    CHECKPOINTS,
    RECORD,
    SEEN_NAMES,
    SEEN_SENTENCES,
    TRAININGS,
    Checkpoint,
    changed_file,
    make_readable,
    name_hashes,
    read_record,
    sentence_hashes,
    write_checksums,
)
from kattn_core.store import holdings
from kattn_core.store.storage import (
    atomically,
    bundled,
    digest,
    home,
    home_has_room,
    read_json,
    remove_leftovers,
    temporary_beside,
    user_path,
    write_json,
)
from kattn_core.text.sentence import Corpus
from kattn_core.training.recipe import Recipe

_SAVING, _COMPLETE, _LOCK = "saving", "complete", "lock"
# These count towards a folder's name only when they are set, so that a new setting renames no run.
_OPTIONAL = (
    "character_head",
    "frozen_share",
    "edited_copies",
    "empty_rows",
    "type_map",
    "new_types",
    "drop_types",
    "rules",
)
_ELSEWHERE = flag("Choose another --out.", Message("Delete that run under Stored, or change a setting."))


def default_folder(recipe: Recipe, data_hash: str = "") -> Path:
    """The same settings always get the same folder, in every release, so that repeating a command resumes it.

    With `data_hash`, a file that has been corrected since gets a run of its own.
    """
    changed = recipe.changed()
    settings = {name: value for name, value in recipe.settings().items() if name not in _OPTIONAL or name in changed}
    if not data_hash:
        return home("models") / f"{Path(recipe.base).name}-ner-{digest(settings)[:6]}"
    family = re.sub(r"-ner-[0-9a-f]{6}$", "", Path(recipe.base).name)  # or each round would lengthen the name
    return home("models") / f"{family}-ner-{digest([settings, data_hash])[:6]}"


def earlier_record(folder: Path) -> Json | None:
    """Of the run in `folder`, finished or not. Refuses a folder that holds anything else."""
    run = folder / CHECKPOINTS
    for path in (folder / RECORD, run / RECORD):
        if path.is_file():
            return read_record(path)
    if folder.exists() and (folder.is_file() or any(path not in (run, run / _LOCK) for path in folder.rglob("*"))):
        raise InputError(
            "{folder} is not empty, and holds no run to resume. {remedy}", folder=folder, remedy=_ELSEWHERE
        )
    return None


def was_begun(base: Checkpoint, training: Corpus, out: str | None) -> bool:
    """Whether there is a run from this base on these sentences, in `out` or else among the stored models."""
    for folder in [user_path(out)] if out else home("models").iterdir():
        with suppress(InputError, KeyError):  # a folder that holds no run
            record = earlier_record(folder)
            if record and (record["data"]["hash"], record["base_revision"]) == (training.fingerprint, base.revision()):
                return True
    return False


def difference(earlier: Json, record: Json) -> str | None:
    """What keeps the two from being one run. Its base and its data go by their content, since files may move."""
    old, new = (Recipe(**each["recipe"]).settings() for each in (earlier, record))
    differs = {name: old[name] != new[name] for name in old if name not in ("base", "data", "eval_data")}
    differs["set of types"] = any(set(earlier[key]) != set(record[key]) for key in ("labels", "kept_types"))
    differs["data"] = earlier["data"]["hash"] != record["data"]["hash"]
    differs["rules"] = earlier["rules_hash"] != record["rules_hash"]
    differs["base"] = earlier["base_revision"] != record["base_revision"]
    is_other_test = earlier["held_out_hash"] not in (None, record["held_out_hash"])
    differs["eval_data"] = "figures" in earlier and (is_other_test or old["eval_data"] != new["eval_data"])
    return next((name for name, is_different in differs.items() if is_different), None)


@contextmanager
def claimed(folder: Path, record: Json) -> Iterator[None]:
    """Lock `folder` for this run."""
    run, earlier = folder / CHECKPOINTS, earlier_record(folder)
    if earlier and (setting := difference(earlier, record)):
        raise InputError(
            "{folder} holds a run with another {setting}. {remedy}", folder=folder, setting=setting, remedy=_ELSEWHERE
        )
    run.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(run / _LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError("Another process is training into {folder}. Wait for it to end.", folder=folder) from None
    with lock:
        yield


def is_free(folder: Path) -> bool:
    """Whether it is missing or empty, once what a killed writer left there is cleared away."""
    remove_leftovers(folder)
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


@contextmanager
def saving_into(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder whose files, once all are whole and the weights have checksums, move into `folder`."""
    remove_leftovers(folder)
    (temporary := temporary_beside(folder / "saving")).mkdir(parents=True)
    try:
        yield temporary
        write_checksums(temporary)
        for path in temporary.iterdir():
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
    make_readable(folder)


def make_portable(folder: Path) -> None:
    """Mend what transformers has just saved, so that its versions 4 and 5 read it alike, on any machine."""
    for with_paths in ("README.md", "training_args.bin"):  # PEFT's blank card, and Trainer's settings
        (folder / with_paths).unlink(missing_ok=True)
    if (path := folder / "tokenizer_config.json").exists():
        for_both = {"tokenizer_class": "PreTrainedTokenizerFast", "model_input_names": ["input_ids", "attention_mask"]}
        write_json(path, read_json(path) | for_both)
    if (path := folder / "config.json").exists():
        config = read_json(path)
        if config["model_type"] == "gemma3_text":  # transformers has no tagger over it, so ours goes with it
            shutil.copyfile(bundled("loading/gemma3.py"), folder / "gemma3.py")
            config["auto_map"] = {"AutoModelForTokenClassification": "gemma3.Gemma3TextForTokenClassification"}
        write_json(path, config | _rotation_for_transformers_4(config))


def _rotation_for_transformers_4(config: Json) -> Json:
    """It ignores `rope_parameters`, and would rotate by its own defaults without a word."""
    if not (rotation := config.get("rope_parameters")):
        return {}
    whole, local = rotation.get("full_attention", rotation), rotation.get("sliding_attention", rotation)
    settings = {"rope_theta": whole["rope_theta"]}
    if config["model_type"] == "gpt_neox":
        settings = {"rotary_emb_base": whole["rope_theta"], "rotary_pct": whole["partial_rotary_factor"]}
    elif config["model_type"] == "modernbert":
        settings = {"global_rope_theta": whole["rope_theta"], "local_rope_theta": local["rope_theta"]}
    elif config["model_type"] == "gemma3_text":
        settings["rope_local_base_freq"] = local["rope_theta"]
    return settings if whole["rope_type"] == "default" else settings | {"rope_scaling": whole}


def remember_training(folder: Path, base: Checkpoint, corpus: Corpus) -> list[str]:
    """Keep under KATTN_HOME what the model in `folder` learns from, and give its record's `trainings`.

    The base's own records are only named, so that each goes with its upload. Any in its folder are taken in.
    """
    seen = {SEEN_SENTENCES: sentence_hashes(corpus), SEEN_NAMES: name_hashes(corpus)}
    seen = {file: np.unique(np.concatenate([hashes, *base.shipped(file)])) for file, hashes in seen.items()}
    earlier: list[str] = base.record.get("trainings", [])
    if not len(seen[SEEN_SENTENCES]) or not home_has_room():
        return earlier
    content = digest([hashes.tolist() for hashes in seen.values()])
    place = home(TRAININGS, re.sub(r"\W+", "-", f"{folder.resolve().name}-{content}"))
    for file, hashes in seen.items():
        if len(hashes):
            with atomically(place / file) as temporary, temporary.open("wb") as stream:
                np.save(stream, hashes)
    if (model := holdings.thing_at(folder)) and (training := holdings.thing_at(place)):
        holdings.tie(training, model)
    for file in seen:
        for stale in (folder / file, folder / CHECKPOINTS / file):
            stale.unlink(missing_ok=True)
    return list(dict.fromkeys([*earlier, place.name]))


def begin_checkpoint(run: Path, step: int) -> None:
    (run / f"checkpoint-{step}").mkdir(exist_ok=True)
    (run / f"checkpoint-{step}" / _SAVING).touch()


def end_checkpoint(run: Path, step: int, keep: int) -> None:
    folder = run / f"checkpoint-{step}"
    make_portable(folder)
    make_readable(folder)
    write_checksums(folder)
    (folder / _SAVING).replace(folder / _COMPLETE)
    for old in _whole_checkpoints(run)[:-keep]:
        shutil.rmtree(old)


def last_checkpoint(run: Path) -> Path | None:
    """After clearing away any that a kill or a full disk cut short, or that has been damaged since."""
    for marker in list(run.glob(f"checkpoint-*/{_SAVING}")):
        shutil.rmtree(marker.parent)
    for checkpoint in reversed(_whole_checkpoints(run)):
        if not changed_file(checkpoint):
            return checkpoint
        shutil.rmtree(checkpoint)
    return None


def discard_run(folder: Path) -> None:
    """Remove a run that diverged, so that nothing resumes from it."""
    run = folder / CHECKPOINTS
    while checkpoint := last_checkpoint(run):
        shutil.rmtree(checkpoint)
    (run / RECORD).unlink()


def _whole_checkpoints(run: Path) -> list[Path]:
    folders = (marker.parent for marker in run.glob(f"checkpoint-*/{_COMPLETE}"))
    return sorted(folders, key=lambda path: (len(path.name), path.name))
