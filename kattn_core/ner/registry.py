"""The models that this installation knows, and how their users said to read them."""

import re

from filelock import FileLock

from kattn_core.arrays import Json
from kattn_core.ner.checkpoint import CHECKPOINTS, RECORD, STARTER, Checkpoint, at_hand, local_folder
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
    return list(dict.fromkeys([STARTER, *trained, *added()]))


def relatives(name: str) -> list[str]:
    """The model that `name` was tuned from, and the kept checkpoints of its run."""
    checkpoint = at_hand(name)
    if checkpoint is None:
        return []
    steps = sorted((checkpoint.folder / CHECKPOINTS).glob("checkpoint-*"), key=lambda path: (len(path.name), path))
    return [*filter(None, [checkpoint.base]), *(listed_name(str(step)) for step in steps)]


def stamp(name: str) -> str:
    """Changes whenever a local model's files, or any model's reading options, do."""
    folder = local_folder(name)
    files = sorted(path for path in folder.iterdir() if path.is_file()) if folder else []
    return digest([added().get(name) or {}, [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in files]])


def default() -> str:
    """The KLUE RoBERTa that was trained here last, or else the starter."""
    trained = [found for found in map(at_hand, names()) if found and found.record.get("klue_roberta")]
    return max(trained, key=_finished).name if trained else STARTER


def _finished(checkpoint: Checkpoint) -> str:
    return str(checkpoint.record.get("finished", ""))


def _change(name: str, options: Json | None) -> None:
    with FileLock(home() / "models.lock"):
        models = {key: value for key, value in (added() | {name: options}).items() if value is not None}
        write_json(home() / "models.json", {"version": VERSION, "models": models})
