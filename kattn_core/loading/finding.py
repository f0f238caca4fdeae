"""Finding the checkpoint that a name stands for, without torch."""

import os
from pathlib import Path

from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress, silent
from kattn_core.loading import hub
from kattn_core.model.checkpoint import CHECKPOINTS, RECORD, Checkpoint
from kattn_core.store.storage import bundled, home_path

STARTER = "starter"
_ON_THE_HUB = "hf:"
# kattn asks for these itself, so a folder that is called klue, say, must not hide them.
_BUILT_IN = ("klue/roberta-base", "FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased")


def local_folder(name: str) -> Path | None:
    """The folder that `name` stands for without asking the hub: the starter, a path, or one trained here."""
    if name == STARTER:
        return bundled("models") / STARTER
    try:
        places = (Path(name).expanduser(), home_path("models", name))
        return next((path for path in places if path.is_dir()), None)
    except (OSError, RuntimeError, ValueError):  # a name too long for a path, or an unknown ~user
        return None


def recorded_name(checkpoint: Checkpoint) -> str:
    """A folder by its whole path, so that the name holds from anywhere."""
    return str(checkpoint.folder) if local_folder(checkpoint.name) and checkpoint.name != STARTER else checkpoint.name


def starters_results() -> Path:
    """Its atlas and its scan of the sample, which `make starter-results` makes."""
    return bundled("models") / STARTER / "sample"


def at_hand(name: str) -> Checkpoint | None:
    """The checkpoint, if it needs no download."""
    folder = local_folder(name) or hub.cached(name := name.removeprefix(_ON_THE_HUB))
    return Checkpoint(name, folder) if folder else None


def find(name: str, progress: Progress = silent) -> Checkpoint:
    """The checkpoint that a folder or hub name stands for, downloaded if need be."""
    if not name.strip():
        raise InputError("The model's name is empty. Give a folder or a hub name such as klue/roberta-base.")
    folder = local_folder(name)
    if folder is None and _is_path(name):
        raise InputError("There is no model folder {name}. Check the path, or give a hub name.", name=name)
    if folder is None and _could_be_a_slip(name):
        raise InputError(
            "There is no model folder {name}. Check the path, or write hf:{name} for the hub's model.", name=name
        )
    name = name.removeprefix(_ON_THE_HUB)
    checkpoint = Checkpoint(name, folder.resolve() if folder else hub.fetch(name, progress))
    _require_readable(checkpoint)
    if not (checkpoint.config or checkpoint.adapter) or not checkpoint.weights:
        if (checkpoint.folder / CHECKPOINTS / RECORD).exists():
            raise InputError("The training of {name} has not finished. Run it again.", name=name)
        raise InputError("{name} lacks config.json or model weights. Give a checkpoint's own folder.", name=name)
    return checkpoint


def base_of(checkpoint: Checkpoint, progress: Progress = silent) -> Checkpoint:
    """The full model under an adapter. A full model is its own."""
    if not checkpoint.adapter:
        return checkpoint
    if not checkpoint.base:
        raise InputError(
            "The adapter {name} names no base model. Set base_model_name_or_path in its config.", name=checkpoint.name
        )
    base = find(checkpoint.base, progress)
    if base.adapter:
        raise InputError(
            "The base of {name}, {base}, is an adapter too. Merge that one first.", name=checkpoint.name, base=base.name
        )
    return base


def awaits_download(name: str) -> str | None:
    """The hub model that must be fetched before `name` can load, which for an adapter may be its base."""
    checkpoint = at_hand(name)
    if checkpoint and checkpoint.adapter and checkpoint.base:
        name, checkpoint = checkpoint.base, at_hand(checkpoint.base)
    return None if checkpoint or _is_path(name) or _could_be_a_slip(name) else name


def _require_readable(checkpoint: Checkpoint) -> None:
    """safetensors writes files for their owner alone, and calls one that it may not read missing."""
    try:
        for path in checkpoint.folder.iterdir():
            if path.suffix in (".safetensors", ".bin", ".json") and path.is_file():
                path.open("rb").close()
    except PermissionError as error:
        raise InputError(
            "This account may not read {path}. Give it the model's files, with chown or chmod: in Docker, "
            "`docker compose exec --user root SERVICE chown -R kattn /data/models`.",
            path=error.filename,
        ) from error


def _is_path(name: str) -> bool:
    """Whether no hub name is spelled like this."""
    has_depth = (name.count("/") > 1 and "://" not in name) or name.endswith("/") or "\\" in name
    return Path(name).is_absolute() or name.startswith((".", "~")) or has_depth or os.path.isfile(name)


def _could_be_a_slip(name: str) -> bool:
    """Such as runs/missing, where runs is a folder. A stranger may have a model of that name on the hub."""
    parent = os.path.dirname(name)
    if not parent or name in _BUILT_IN:
        return False
    return (os.path.isdir(parent) or os.path.isdir(home_path("models", parent))) and not hub.cached(name)
