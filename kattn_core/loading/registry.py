"""The models that this installation knows, and how their users said to read them."""

import os
import re
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError
from kattn_core.base.result import MOST_TRAINED_ON
from kattn_core.loading.finding import CONFIGS, STARTER, at_hand, local_folder
from kattn_core.model.checkpoint import CHECKPOINTS, RECORD, WEIGHTS, Checkpoint
from kattn_core.store import holdings
from kattn_core.store.storage import Inaccessible, digest, home, home_path, read_json, require_version, write_json

VERSION = 1
_MORE_THAN_A_TRIAL = 1000  # sentences seen
GOOD_F1, _NAMES_TO_TEST = 0.75, 100


def added() -> dict[str, Json]:
    """Each added model's reading options (`labels`, `subwords`), oldest first."""
    path = home_path("models.json")
    if not os.path.exists(path):
        return {}
    try:
        stored = read_json(path)
    except Inaccessible:
        raise
    except InputError:
        stored = {}
    if isinstance(stored.get("version"), int):
        require_version(path.name, stored["version"], VERSION)
    models = stored.get("models")
    if not isinstance(models, dict) or not all(isinstance(options, dict) for options in models.values()):
        raise InputError(
            "models.json in KATTN_HOME is damaged, so the models that were added by hand are not listed. Restore it "
            "from a copy, or remove it and add them again."
        )
    return models


def options_of(name: str) -> Json:
    """Without them, another model's labels could be misread; the starter has its own."""
    return _added_if_readable().get(name, {}) if name == STARTER else added().get(_key(name), {})


def add(name: str, **options: str | None) -> str:
    """List a model, with `options` in place of those that it had, and return the name under which it is listed."""
    merged = options_of(name) | options
    _change(_key(name), {key: value for key, value in merged.items() if value})
    return listed_name(name)


def remove(name: str) -> None:
    """Take a model off the list. Its files stay."""
    _change(name if name in added() else _key(name), None)


def added_from_elsewhere() -> list[str]:
    """Those that can be taken off the list. One under KATTN_HOME is listed for as long as it is there."""
    return [key for key in added() if Path(key).is_absolute() or not home_path("models", key).is_dir()]


def is_removable(name: str) -> bool:
    return _key(name) in added_from_elsewhere()


def listed_name(name: str) -> str:
    """One name for a model however it was spelled: short under KATTN_HOME, and absolute for other folders.

    The short one is used only while nothing else, such as a folder where the server was started, answers to it.
    """
    key, folder = _key(name), local_folder(name)
    if folder is None or ((answering := local_folder(key)) and answering.resolve() == folder.resolve()):
        return key
    return str(folder.resolve())


def as_typed(text: str) -> str:
    """A model's name, from the address of its page on the hub, or from a path that was copied with its quotes."""
    name = text.strip()
    if len(name) > 1 and name[0] in "\"'“‘" and name[-1] in "\"'”’":
        name = name[1:-1].strip()
    page = re.match(r"(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/([\w.-]+(?:/(?!tree/)[\w.-]+)?)", name)
    return page[1] if page else name


def is_hub_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and local_folder(name) is None


def names() -> list[str]:
    """The starter, then the models trained or added here."""
    stored = [listed_name(str(folder)) for folder in sorted(home_path("models").glob("*")) if _is_finished(folder)]
    others = []
    for key in _added_if_readable():
        if home_path("models", key).is_dir():
            others.append(listed_name(str(home_path("models", key))))
        elif "/" in key or Path(key).is_absolute() or at_hand(key):  # a hub name or another folder may come back
            others.append(key)
    return list(dict.fromkeys([STARTER, *stored, *others]))


def readable(name: str) -> Checkpoint | None:
    """None for a damaged one too. Loading it says what is wrong, and it must not hide the others."""
    try:
        if checkpoint := at_hand(name):
            _ = checkpoint.record, checkpoint.base
    except (InputError, PermissionError):
        return None
    return checkpoint


def tuned_from(checkpoint: Checkpoint) -> str | None:
    """What to call the model that its training went on from. An adapter's own settings name only the one under it."""
    return checkpoint.record["recipe"]["base"] if checkpoint.record else checkpoint.base


def relatives(name: str) -> list[str]:
    """The models that `name` was tuned from, the earliest first, and the kept checkpoints of its run."""
    if (checkpoint := readable(name)) is None:
        return []
    steps = sorted((checkpoint.folder / CHECKPOINTS).glob("checkpoint-*"), key=lambda path: (len(path.name), path))
    saved = (step for step in steps if any(any(step.glob(pattern)) for pattern in WEIGHTS))
    bases = dict.fromkeys(filter(None, [checkpoint.base, checkpoint.record.get("base")]))
    return [*bases, *(listed_name(str(step)) for step in saved)]


def stamp(name: str) -> str:
    """Changes whenever a local model's files, or any model's reading options, do."""
    checkpoint = readable(name)
    used = [name, checkpoint.base] if checkpoint and checkpoint.base else [name]  # an adapter changes with its base
    folders = filter(None, map(local_folder, used))
    files = sorted(
        path for folder in folders for path in (*folder.iterdir(), *folder.glob("[0-9]_*/*")) if path.is_file()
    )
    return digest([options_of(name), [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]])


def default() -> str:
    """The owner's last KLUE RoBERTa that tested as good, or else the starter."""
    records = {checkpoint.name: checkpoint.record for checkpoint in map(readable, names()) if checkpoint}
    fit = [name for name, record in records.items() if is_papers_kind(record) and _tests_as_good(record)]
    shared = [name for name in fit if not is_private(name)]
    return max(shared, key=lambda name: str(records[name].get("finished", "")), default=STARTER)


def is_private(name: str) -> bool:
    """Whether it is a visitor's own. The owner's models are for everyone."""
    people = name != STARTER and holdings.holders(f"model:{name}")
    return bool(people and holdings.OWNER not in people)


def _tests_as_good(record: Json) -> bool:
    """On enough names that it wasn't trained on, and no worse than any tagger that it went on from."""
    figures = record.get("figures") or {}
    names = sum(scores["gold"] for scores in figures.get("types", {}).values())
    is_flattered = record.get("tested_on_training_data", 0) > MOST_TRAINED_ON
    is_worse = (record.get("against_base") or {}).get("verdict") == "worse"
    return (figures.get("entity_f1") or 0) >= GOOD_F1 and names >= _NAMES_TO_TEST and not is_flattered and not is_worse


def is_papers_kind(record: Json) -> bool:
    """A KLUE RoBERTa that had a whole pass over KLUE-NER, or at least more than a trial on other data."""
    if not record.get("klue_roberta"):
        return False
    recipe, epochs = record["recipe"], record["recipe"]["epochs"] or 1
    had_all_of_klue = recipe["data"] == "klue/klue:ner:train" and not recipe["limit"] and epochs >= 1
    had_the_test_set = record["data"]["name"] == "klue/klue:ner:validation"
    seen = record["data"]["sentences"] * min(1, epochs)
    return had_all_of_klue or (seen >= _MORE_THAN_A_TRIAL and not had_the_test_set)


def _key(name: str) -> str:
    """Its key in models.json."""
    folder = local_folder(name)
    if folder is None or name == STARTER:
        return name
    folder, models = folder.resolve(), home_path("models").resolve()
    is_stored = folder.is_relative_to(models) and folder != models / STARTER
    return folder.relative_to(models).as_posix() if is_stored else str(folder)


def _is_finished(folder: Path) -> bool:
    """A folder with a run of ours in it counts only once the run has finished."""
    if folder.is_dir() and not os.access(folder, os.R_OK | os.X_OK):  # loading it says whose it is
        return not folder.name.startswith(".")
    has_config = any((folder / name).exists() for name in CONFIGS)
    is_running = (folder / CHECKPOINTS / RECORD).exists()
    return not folder.name.startswith(".") and ((folder / RECORD).exists() or (has_config and not is_running))


def _added_if_readable() -> dict[str, Json]:
    with suppress(InputError):  # whoever needs its content says what is wrong
        return added()
    return {}


def _change(key: str, options: Json | None) -> None:
    with FileLock(home() / "models.lock"):
        models = {name: value for name, value in (added() | {key: options}).items() if value is not None}
        write_json(home() / "models.json", {"version": VERSION, "models": models})
