"""The models that this installation knows, and how their users said to read them."""

import re
from pathlib import Path

from filelock import FileLock

from kattn_core.arrays import Json
from kattn_core.checkpoints.checkpoint import CHECKPOINTS, RECORD, STARTER, Checkpoint, at_hand, local_folder
from kattn_core.errors import InputError
from kattn_core.storage import digest, home, read_json, write_json

VERSION = 1


def added() -> dict[str, Json]:
    """Name to reading options (`labels`, `subwords`), oldest first."""
    path = home() / "models.json"
    return read_json(path, VERSION)["models"] if path.exists() else {}


def add(name: str, **options: str | None) -> str:
    """List a model, replacing its options, and return the name under which it is listed."""
    name = listed_name(name)
    _change(name, {key: value for key, value in options.items() if value})
    return name


def remove(name: str) -> None:
    """Take a model off the list. Its files stay."""
    _change(name, None)


def listed_name(name: str) -> str:
    """One name for a model however it was spelled: short under KATTN_HOME, absolute for other folders."""
    folder = local_folder(name)
    if folder is None or name == STARTER:
        return name
    folder, own = folder.resolve(), home("models").resolve()
    return folder.relative_to(own).as_posix() if folder.is_relative_to(own) else str(folder)


def is_hub_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and local_folder(name) is None


def names() -> list[str]:
    """The starter, then the models trained or added here."""
    found = (
        path for marker in (RECORD, "config.json", "adapter_config.json") for path in home("models").glob(f"*/{marker}")
    )
    # A folder with a run in it is listed only once the run has finished.
    trained = sorted({p.parent.name for p in found if p.name == RECORD or not (p.parent / CHECKPOINTS).exists()})
    return list(dict.fromkeys([STARTER, *trained, *filter(_still_there, added())]))


def readable(name: str) -> Checkpoint | None:
    """None for a damaged one too. Loading it says what is wrong, and it must not hide the others."""
    try:
        if checkpoint := at_hand(name):
            _ = checkpoint.record, checkpoint.base
    except InputError:
        return None
    return checkpoint


def relatives(name: str) -> list[str]:
    """The model that `name` was tuned from, and the kept checkpoints of its run."""
    if (checkpoint := readable(name)) is None:
        return []
    steps = sorted((checkpoint.folder / CHECKPOINTS).glob("checkpoint-*"), key=lambda path: (len(path.name), path))
    return [*filter(None, [checkpoint.base]), *(listed_name(str(step)) for step in steps)]


def stamp(name: str) -> str:
    """Changes whenever a local model's files, or any model's reading options, do."""
    folders = filter(None, map(local_folder, [name, *relatives(name)[:1]]))  # an adapter changes with its base
    files = sorted(path for folder in folders for path in folder.iterdir() if path.is_file())
    return digest([added().get(name) or {}, [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in files]])


def default() -> str:
    """The KLUE RoBERTa that was trained here last, or else the starter."""
    trained = [found for found in map(readable, names()) if found and found.record.get("klue_roberta")]
    return max(trained, key=_finished).name if trained else STARTER


def is_kept_here(name: str) -> bool:
    return (home("models") / name).is_dir() and not Path(name).is_absolute()


def _still_there(name: str) -> bool:
    """A deleted model of our own leaves the list; a hub name or another folder may come back."""
    return "/" in name or Path(name).is_absolute() or at_hand(name) is not None


def _finished(checkpoint: Checkpoint) -> str:
    return str(checkpoint.record.get("finished", ""))


def _change(name: str, options: Json | None) -> None:
    with FileLock(home() / "models.lock"):
        models = {key: value for key, value in (added() | {name: options}).items() if value is not None}
        write_json(home() / "models.json", {"version": VERSION, "models": models})
