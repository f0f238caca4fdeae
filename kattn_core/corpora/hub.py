"""Data sets of the `datasets` library, on the hub or in a folder. It runs no code of theirs."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kattn_core.corpora.fields import ID_NAMES, Record, named
from kattn_core.corpora.options import DEFAULTS, ReadOptions
from kattn_core.corpora.reading import Reading, listed, shown
from kattn_core.corpora.records import read_records
from kattn_core.errors import InputError, first_line
from kattn_core.text.sentence import Corpus

_PART = r"[A-Za-z0-9_](?:(?!\.\.)[\w.\-])*"
HUB_NAME = re.compile(rf"(?!buckets/)({_PART}/{_PART})(?::({_PART})?(?::({_PART})?)?)?", re.ASCII)
_DEFAULT_CONFIGS = {"klue/klue": "ner"}
_DEFAULT_SPLITS = ("validation", "test", "train")


def read_hub(name: str, options: ReadOptions = DEFAULTS) -> Corpus:
    """Read `owner/name[:config[:split]]` from the hub, and never from a local path."""
    match = HUB_NAME.fullmatch(name.strip())
    if not match:
        raise InputError(f"{shown(name)} is no name of a hub data set. Write owner/name[:config[:split]].")
    repository, config, split = match.groups()
    reading = Reading(match[0], options)
    return _read(lambda: _download(repository, config or _DEFAULT_CONFIGS.get(repository), reading), split, reading)


def _download(repository: str, config: str | None, reading: Reading) -> Any:
    from datasets import load_dataset, load_dataset_builder

    path = f"hf://datasets/{repository}"  # given a bare name, load_dataset prefers a local folder of that name
    if repository not in _DEFAULT_CONFIGS:
        # A stranger's card may list any path or address as its data, a file on this computer included.
        for files in (load_dataset_builder(path, config).config.data_files or {}).values():
            if not all(str(file).split("::")[-1].startswith("hf://") for file in files):
                raise reading.error("", "its card lists files outside the hub. Download those, and give them as files.")
    return load_dataset(path, config)


def read_folder(folder: Path, config: str | None, split: str | None, options: ReadOptions) -> Corpus:
    from datasets import load_dataset, load_from_disk

    folder = folder.resolve()  # a bare "csv" or "json" would name a loader
    reading = Reading(folder.name, options)
    saved = next((path for path in (folder, folder / (config or "")) if _is_saved(path)), None)
    if saved is None:
        return _read(lambda: load_dataset(str(folder), config), split, reading)
    if config and saved == folder:
        if not split and (folder / config).is_dir():
            split = config
        else:
            reading.note(f"A saved data set has no configurations, so {shown(config)} was not used.")
    return _read(lambda: load_from_disk(str(saved)), split, reading)


def _is_saved(folder: Path) -> bool:
    return (folder / "dataset_dict.json").is_file() or (folder / "state.json").is_file()


def _read(load: Callable[[], Any], split: str | None, reading: Reading) -> Corpus:
    if reading.options.format not in (None, "", "datasets"):
        raise reading.error("", f"a data set can't be read as {shown(reading.options.format)}. Leave the format unset.")
    try:
        data = _split(load(), split, reading)
        reading.check_size(data.data.nbytes)
        rows, features = data.to_list(), data.features.to_dict()
    except InputError:
        raise
    except Exception as error:  # datasets passes on the errors of many other libraries
        raise reading.error("", _explained(error)) from error
    if named(features, ID_NAMES) is None:
        reading.note("These rows have no ids, so a sentence's source can't be told.")
    read_records([Record(f"row {number}", row) for number, row in enumerate(rows, 1)], reading, features)
    return reading.finish("datasets")


def _split(loaded: Any, split: str | None, reading: Reading) -> Any:
    if not isinstance(loaded, dict):
        if split and split != str(loaded.split):
            raise reading.error("", f"it was saved without splits, so it has no {shown(split)}. Leave the split out.")
        return loaded
    names = [str(name) for name in loaded]
    chosen = split or next((name for name in _DEFAULT_SPLITS if name in names), names[0] if len(names) == 1 else None)
    if chosen not in names:
        problem = f"it has no split {shown(split)}" if split else "it has no usual split"
        raise reading.error("", f"{problem}. Name one of {listed(names)}, as in name:config:split.")
    reading.note(f"Read the {chosen} split.")
    return loaded[chosen]


def _explained(error: Exception) -> str:
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    cause = first_line(error).rstrip(".")
    if re.search("Connect|Timeout|Offline|Transport|LocalEntryNotFound|HTTP", kinds):
        return (
            f"can't reach the Hugging Face hub ({cause}). Check the connection, any proxy and HF_HUB_OFFLINE, "
            "or download the data elsewhere and give its file."
        )
    if "DatasetNotFoundError" in kinds:
        return (
            "there is no such file here, and no such data set within reach on the hub. Check the name, "
            "log in with `hf auth login` if it is private, or download the data elsewhere and give its file."
        )
    if "scripts are no longer supported" in cause:
        return "it is loaded by a script, which kattn never runs. Give a Parquet or JSON copy of its data."
    if "Config name is missing" in cause:
        choices = " ".join(str(error).splitlines()[1:2])[:300]
        return f"it has several configurations. Name one, as in name:config. {choices}".strip()
    return f"can't load it as a data set ({cause}). Check name:config:split, or give one of its files."
