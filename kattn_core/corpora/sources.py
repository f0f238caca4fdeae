"""What a source names: the sample, a file, a folder or a hub data set."""

import os
import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress, silent
from kattn_core.base.wording import Message, warning
from kattn_core.corpora import hub
from kattn_core.corpora.archives import File
from kattn_core.corpora.files import add_files, is_data, on_disk, paths_in, split_of
from kattn_core.corpora.notes import printable, shown
from kattn_core.corpora.options import DEFAULTS, ReadOptions
from kattn_core.corpora.reader import CorpusReader
from kattn_core.text.sentence import Corpus

_FILE_SUFFIX = re.compile(r"(?i)\.(?:txt|text|[ct]sv|jsonl?|ndjson|conllu?|bio|iob2?|ann|xlsx?|parquet|arrow|gz|zip)\Z")
_WRITTEN_BY_DATASETS = re.compile(r"(?i)\.(?:parquet|jsonl?|csv)(?:\.gz)?\Z")
# A colon before a slash, as after a drive letter, belongs to the path.
_WITH_CONFIG = re.compile(r"(.{2,}?):([^:/\\]*)(?::([^:/\\]*))?")


@dataclass(frozen=True)
class Folder:
    path: Path
    config: str | None
    split: str | None


def read_corpus(
    source: str | Path,
    options: ReadOptions = DEFAULTS,
    *,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Corpus:
    """Read "sample", a file, a zip, `folder[:config[:split]]`, or a hub data set as `owner/name[:config[:split]]`.

    `limit`, `sample` and `seed` take the sentences that `Corpus.select` would, and the notes cover only those.
    """
    Corpus("", ()).select(limit, sample, seed)  # a wrong count is refused before the work
    if source == "sample":
        reader = CorpusReader("sample", options)
        reader.note(Message("The sample is a model-labelled demonstration: no figure on it counts as a finding."))
        add_files([File("sample", files("kattn_core.corpora").joinpath("sample.txt").read_bytes)], reader)
    elif isinstance(found := _locate(source), str):
        return hub.read_hub(found, options, limit=limit, sample=sample, seed=seed, progress=progress)
    elif isinstance(found, Folder):
        reader = CorpusReader(found.path.name, options)
        _add_folder(found, reader)
    else:
        reader = CorpusReader(found.name, options)
        _add_file(found, reader)
    return reader.finish(limit, sample, seed)


def training_sources(source: str) -> tuple[str, str | None]:
    """For a data set with no split named, its train split and its validation or test split; else the source alone."""
    found = None if source == "sample" else _locate(source)
    if isinstance(found, str):
        repository, config, split = hub.parse_name(found)
        name = f"hf:{repository}" if source.startswith("hf:") else repository
        splits = [] if split else hub.hub_splits(repository, config)
    elif isinstance(found, Folder) and not found.split:
        name, config, content = str(found.path), found.config, _content(found)
        splits = list(map(str, content)) if isinstance(content, dict) else []
    else:
        return source, None
    held_out = next((split for split in ("validation", "test") if split in splits), None)
    if "train" not in splits or held_out is None:
        return source, None
    return f"{name}:{config or ''}:train", f"{name}:{config or ''}:{held_out}"


def _locate(source: str | Path) -> Path | Folder | str:
    """A file, a folder, or a name on the hub."""
    if isinstance(source, str) and source.startswith("hf:"):
        return source.removeprefix("hf:").removeprefix("//datasets/")
    name = os.path.expanduser(source)
    if not name.strip():
        raise InputError("No data was named. Give a file, a hub data set as owner/name, or sample.")
    if os.path.exists(name) and not os.path.isdir(name):
        return Path(name)
    parts = None if os.path.isdir(name) else _WITH_CONFIG.fullmatch(name)
    path, config, split = parts.groups() if parts else (name, None, None)
    if os.path.isdir(path):
        folder = Path(path).resolve()  # a bare "csv" or "json" would name a loader of `datasets`
        if config and not split and hub.is_saved(folder) and (folder / config).is_dir():
            return Folder(folder, None, config)
        return Folder(folder, config or None, split or None)
    if os.path.exists(path):
        raise InputError(
            "{path} is a file, which has no configuration or split. Give its path alone.", path=printable(path)
        )
    if not hub.HUB_NAME.fullmatch(name) or _FILE_SUFFIX.search(path):
        raise InputError("Can't find {path}: no such file or folder. Check the path.", path=printable(name))
    if isinstance(source, Path) or (path != "klue/klue" and os.path.isdir(os.path.dirname(path))):
        raise InputError(
            "Can't find {path}: no such file or folder. Check it, or write hf:{path} for the hub.", path=name
        )
    return name


def _add_file(path: Path, reader: CorpusReader) -> None:
    paths = [path]
    if path.suffix == ".ann" and path.with_suffix(".txt").is_file():
        paths.append(path.with_suffix(".txt"))
    elif path.suffix == ".txt" and path.with_suffix(".ann").is_file():
        name = shown(path.with_suffix(".ann").name)
        reader.note(warning("The labels in {name} were not read. Give that file, or the folder.", name=name))
    add_files([on_disk(each.name, each, reader) for each in paths], reader)


def _add_folder(folder: Folder, reader: CorpusReader) -> None:
    if folder.config and hub.is_saved(folder.path):
        name = shown(folder.config)
        reader.note(Message("A saved data set has no configurations, so {name} was not used.", name=name))
    content = _content(folder)
    with reader.placing_errors():
        if isinstance(content, dict):
            content = content[hub.chosen_split(list(map(str, content)), folder.split, reader)]
        elif folder.split and folder.split != str(getattr(content, "split", "")):
            raise InputError("it has no splits, so no {split}. Leave the split out.", split=shown(folder.split))
    if isinstance(content, list):
        add_files([on_disk(path, folder.path / path, reader) for path in content], reader, is_folder=True)
    else:
        hub.add_data_set(content, reader)


def _content(folder: Folder) -> Any:
    """A data set or a list of paths; or a dictionary of either, if the folder has splits."""
    saved = next((path for path in (folder.path, folder.path / (folder.config or "")) if hub.is_saved(path)), None)
    paths = [] if saved else paths_in(folder.path)
    if saved or folder.config or _has_card(folder.path) or any(path.endswith(".arrow") for path in paths):
        return hub.load_folder(saved or folder.path, folder.config)
    splits: dict[str | None, list[str]] = {}
    for path in filter(is_data, paths):
        splits.setdefault(split_of(path), []).append(path)
    is_data_set = all(_WRITTEN_BY_DATASETS.search(path) for path in filter(is_data, paths))
    return splits if splits and None not in splits and (is_data_set or folder.split) else paths


def _has_card(folder: Path) -> bool:
    card = folder / "README.md"
    return card.is_file() and bool(re.match(rb"(?s)---\r?\n(?:.*\n)?(?:configs|dataset_info):", card.read_bytes()))
