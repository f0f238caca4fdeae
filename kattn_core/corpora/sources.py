"""What a source names: the sample, a file, a folder or a hub data set."""

import os
import posixpath
import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

from kattn_core.base.errors import InputError
from kattn_core.base.notes import SAMPLE_NOTE
from kattn_core.base.progress import Progress, silent
from kattn_core.base.wording import Message, warning
from kattn_core.corpora import hub
from kattn_core.corpora.archives import File
from kattn_core.corpora.files import add_files, on_disk, paths_in, splits_among
from kattn_core.corpora.notes import FilePart, printable, shown
from kattn_core.corpora.options import DEFAULTS, ReadOptions
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.splits import chosen_split, for_training
from kattn_core.text.sentence import Corpus

_FILE_SUFFIX = re.compile(r"(?i)\.(?:txt|text|[ct]sv|jsonl?|ndjson|conllu?|bio|iob2?|ann|xlsx?|parquet|arrow|gz|zip)\Z")
# A colon before a slash, as after a drive letter, belongs to the path.
_WITH_CONFIG = re.compile(r"(.{2,}?):([^:/\\]*)(?::([^:/\\]*))?")
_SAMPLE = File("sample", resources.files("kattn_core.corpora").joinpath("sample.txt").read_bytes)
_STANDARD_INPUT = File("standard input", lambda: sys.stdin.buffer.read())


@dataclass(frozen=True)
class LocalSource:
    path: Path
    config: str | None = None
    split: str | None = None

    @property
    def name(self) -> str:
        return self.path.name


def read_corpus(
    source: str | Path | Sequence[str | Path],
    options: ReadOptions = DEFAULTS,
    *,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    takes_all: bool = False,
    progress: Progress = silent,
) -> Corpus:
    """Read "sample", a file, a zip, `folder[:config[:split]]`, a hub data set as `owner/name[:config[:split]]`, or "-"
    for standard input; or a list of these, as one corpus.

    `limit`, `sample` and `seed` take the sentences that `Corpus.select` would, and the notes cover only those.
    `takes_all` is for tagging: it keeps the unlabelled sentences among labelled ones, and all the splits of a folder.
    """
    Corpus("", ()).select(limit, sample, seed)  # a wrong count is refused before the work
    sources = [source] if isinstance(source, str | os.PathLike) else list(source)
    places = [_locate(each) for each in sources or [""]]
    names = _names(places)
    reader = CorpusReader(names[0] + (f" +{len(names) - 1}" if names[1:] else ""), options, takes_all=takes_all)
    if _SAMPLE in places:
        reader.note(SAMPLE_NOTE)
    for place, name in zip(places, names, strict=True):
        if names[1:]:
            reader.begin(FilePart(printable(name)))
        _add_source(place, name, reader, progress)
    return reader.finish(limit, sample, seed)


def _add_source(place: LocalSource | File | str, name: str, reader: CorpusReader, progress: Progress) -> None:
    if isinstance(place, File):
        add_files([place], reader)
    elif isinstance(place, str):
        hub.add_from_hub(place, reader, progress)
    elif (data_set := _data_set(place)) is not None:
        hub.add_data_set(_split_of(data_set, place, reader), name, reader)
    else:
        # Among several sources, a file goes by its folder too.
        folder = "" if printable(name) == reader.name else name if place.path.is_dir() else posixpath.dirname(name)
        files = [replace(file, name=posixpath.join(folder, file.name)) for file in _files(place.path, reader)]
        add_files(files, reader, place.split, place.path.is_dir())


def _names(places: Sequence[LocalSource | File | str]) -> list[str]:
    """Each one's last name, or its path where two would share one."""
    names = [place.strip() if isinstance(place, str) else place.name for place in places]
    pairs = zip(places, names, strict=True)
    return [p.path.as_posix() if isinstance(p, LocalSource) and names.count(name) > 1 else name for p, name in pairs]


def training_sources(source: str) -> tuple[str, str | None]:
    """For data with splits and none named, its train split and its validation or test split; else the source alone."""
    place = _locate(source)
    sources = None
    if isinstance(place, str):
        repository, config, split = hub.parse_name(place)
        name = f"hf:{repository}" if source.startswith("hf:") else repository
        sources = None if split else for_training(f"{name}:{config or ''}", hub.hub_splits(repository, config))
    elif isinstance(place, LocalSource) and not place.split:
        sources = for_training(f"{place.path}:{place.config or ''}", _splits(place))
    return sources or (source, None)


def _splits(place: LocalSource) -> Collection[str | None]:
    if (data_set := _data_set(place)) is not None:
        return list(map(str, data_set)) if isinstance(data_set, dict) else []
    if place.path.is_dir() or place.path.suffix.lower() == ".zip":
        reader = CorpusReader(place.path.name, DEFAULTS)
        return splits_among(_files(place.path, reader), reader)
    return []


def _locate(source: str | Path) -> LocalSource | File | str:
    """A file, a folder, the sample or standard input, or a name on the hub."""
    if source in ("sample", "-"):
        return _SAMPLE if source == "sample" else _STANDARD_INPUT
    if isinstance(source, str) and source.startswith("hf:"):
        return source.removeprefix("hf:").removeprefix("//datasets/")
    name = os.path.expanduser(source)
    if not name.strip():
        raise InputError("No data was named. Give a file, a hub data set as owner/name, or sample.")
    if os.path.exists(name) and not os.path.isdir(name):
        return LocalSource(Path(name))
    parts = None if os.path.isdir(name) else _WITH_CONFIG.fullmatch(name)
    path, config, split = parts.groups() if parts else (name, None, None)
    if os.path.isdir(path):
        folder = Path(path).resolve()  # a bare "csv" or "json" would name a loader of `datasets`
        if config and not split and hub.is_saved(folder) and (folder / config).is_dir():
            return LocalSource(folder, None, config)
        return LocalSource(folder, config or None, split or None)
    if os.path.exists(path) and path.lower().endswith(".zip"):
        return LocalSource(Path(path), None, split or config or None)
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


def _files(path: Path, reader: CorpusReader) -> list[File]:
    if path.is_dir():
        return [on_disk(name, path / name, reader) for name in paths_in(path)]
    paths = [path]
    if path.suffix == ".ann" and path.with_suffix(".txt").is_file():
        paths.append(path.with_suffix(".txt"))
    elif path.suffix == ".txt" and path.with_suffix(".ann").is_file():
        name = shown(path.with_suffix(".ann").name)
        reader.note(warning("The labels in {name} were not read. Give that file, or the folder.", name=name))
    return [on_disk(each.name, each, reader) for each in paths]


def _data_set(place: LocalSource) -> Any:
    """What `datasets` saved or a card describes: a data set, or a dictionary of its splits. None for plain files."""
    folder = place.path
    if not folder.is_dir():
        return None
    saved = next((path for path in (folder, folder / (place.config or "")) if hub.is_saved(path)), None)
    if saved or place.config or _has_card(folder) or any(path.endswith(".arrow") for path in paths_in(folder)):
        return hub.load_folder(saved or folder, place.config)
    return None


def _split_of(data_set: Any, place: LocalSource, reader: CorpusReader) -> Any:
    if place.config and hub.is_saved(place.path):
        name = shown(place.config)
        reader.note(Message("A saved data set has no configurations, so {name} was not used.", name=name))
    with reader.placing_errors():
        if isinstance(data_set, dict):
            return data_set[chosen_split(list(map(str, data_set)), place.split, reader)]
        if place.split and place.split != str(data_set.split):
            raise InputError("it has no splits, so no {split}. Leave the split out.", split=shown(place.split))
    return data_set


def _has_card(folder: Path) -> bool:
    card = folder / "README.md"
    return card.is_file() and bool(re.match(rb"(?s)---\r?\n(?:.*\n)?(?:configs|dataset_info):", card.read_bytes()))
