"""Data sets of the `datasets` library, on the hub or in a folder. It runs no code of theirs."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kattn_core.base.messages import InputError, Message, Progress, Step, first_line, hub_failure
from kattn_core.corpora.fields import ID_NAMES, named
from kattn_core.corpora.files import chosen_split
from kattn_core.corpora.json_files import read_rows
from kattn_core.corpora.notes import FilePart, listed, shown
from kattn_core.corpora.options import FORMAT
from kattn_core.corpora.reader import CorpusReader

_PART = r"[A-Za-z0-9_](?:(?!\.\.)[\w.\-])*"
HUB_NAME = re.compile(rf"(?!buckets/)({_PART}/{_PART})(?::({_PART})?(?::({_PART})?)?)?", re.ASCII)
_DEFAULT_CONFIGS = {"klue/klue": "ner"}
_PATIENCE_SECONDS = 10
_PATIENCE_WITH_A_COPY_SECONDS = 2


def add_from_hub(name: str, reader: CorpusReader, progress: Progress) -> None:
    """Read `owner/name[:config[:split]]` from the hub or its cache, and never from a local path."""
    repository, config, split = parse_name(name)
    with explaining(repository):
        builder = _builder(repository, config)
        with reader.placing_errors():
            split = chosen_split(_splits(builder), split, reader)
        if not config and builder.config.name != "default":
            reader.note(Message("Read the configuration {name}.", name=shown(builder.config.name)))
        _download(builder, repository, progress)
        data = builder.as_dataset(split)
    add_data_set(data, name.strip(), reader)


def parse_name(name: str) -> tuple[str, str | None, str | None]:
    if not (match := HUB_NAME.fullmatch(name.strip())):
        raise InputError("{name} is no name of a hub data set. Write owner/name[:config[:split]].", name=shown(name))
    return match[1], match[2] or _DEFAULT_CONFIGS.get(match[1]), match[3]


def hub_splits(repository: str, config: str | None) -> list[str]:
    with explaining(repository):
        return _splits(_builder(repository, config))


def _splits(builder: Any) -> list[str]:
    return [str(split) for split in builder.config.data_files or builder.info.splits or ()]


def _builder(repository: str, config: str | None) -> Any:
    """The cache comes first, so that a data set opens at once, and gives the same sentences, whatever the hub does."""
    from datasets import load_dataset_builder

    if cached := _cached(repository, config or "default"):
        return cached
    # Only the hub knows which configuration is the default, but the only one here will do if it is silent.
    only_copy = None if config else _cached(repository, None)
    try:
        _ask_hub(repository, _PATIENCE_WITH_A_COPY_SECONDS if only_copy else _PATIENCE_SECONDS)
    except Exception:
        if only_copy:
            return only_copy
        raise
    builder = load_dataset_builder(f"hf://datasets/{repository}", config)  # a bare name may be taken for a folder
    # A stranger's card may list any path or address as its data, a file on this computer included.
    if not all(file.split("::")[-1].startswith("hf://") for file in _files(builder)):
        raise InputError(
            "{name}: its card lists files outside the hub. Download those, and give them as files.", name=repository
        )
    return builder


def _cached(repository: str, config: str | None) -> Any:
    from datasets.naming import camelcase_to_snakecase
    from datasets.packaged_modules.cache import cache

    cache.logger.setLevel(logging.ERROR)  # it warns of every use
    name = camelcase_to_snakecase(repository.split("/")[1])
    try:
        return cache.Cache(repo_id=repository, dataset_name=name, config_name=config, version="auto", hash="auto")
    except (ValueError, OSError):
        return None


def _ask_hub(repository: str, seconds: float) -> None:
    """One request with no retry, since `datasets` retries for minutes and then reports a missing file."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError

    with suppress(EntryNotFoundError):
        get_hf_file_metadata(hf_hub_url(repository, "README.md", repo_type="dataset"), timeout=seconds)


def _files(builder: Any) -> list[str]:
    return [str(file) for files in (builder.config.data_files or {}).values() for file in files]


def _download(builder: Any, repository: str, progress: Progress) -> None:
    from datasets import DownloadManager

    files, stage = _files(builder), Message("downloading {name} (files)", name=repository)
    for done, file in enumerate(files):
        progress(Step(stage, done, len(files)))
        DownloadManager().download(file)
        progress(Step(stage, done + 1, len(files)))
    builder.download_and_prepare()


def load_folder(folder: Path, config: str | None) -> Any:
    """What `save_to_disk` wrote, or what a card describes."""
    from datasets import load_dataset, load_from_disk

    with explaining(folder.name):
        return load_from_disk(str(folder)) if is_saved(folder) else load_dataset(str(folder), config)


def is_saved(folder: Path) -> bool:
    return (folder / "dataset_dict.json").is_file() or (folder / "state.json").is_file()


def add_data_set(data: Any, name: str, reader: CorpusReader) -> None:
    reader.begin(FilePart(name))
    reader.formats.append("datasets")
    with explaining(name), reader.placing_errors():
        if reader.options.format not in (None, "", "datasets"):
            raise InputError("a data set has a format of its own. Leave {option} unset.", option=FORMAT)
        reader.limits.check_bytes(data.data.nbytes)
        rows, features = data.to_list(), data.features.to_dict()
    if named(features, ID_NAMES) is None:
        reader.note(Message("These rows have no ids, so a sentence's source can't be told."))
    with reader.placing_errors():
        read_rows(rows, features, reader)


@contextmanager
def explaining(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # datasets passes on the errors of many other libraries
        raise InputError(_explained(name, error)) from error


def _explained(name: str, error: Exception) -> Message:
    cause = first_line(error)
    if "scripts are no longer supported" in cause:
        return Message("{name} is loaded by a script, which kattn never runs. Give a Parquet or JSON copy.", name=name)
    if "Config name is missing" in cause:
        configs = re.findall(r"'([^']+)'", "".join(str(error).splitlines()[1:2]))
        return Message(
            "{name} has the configurations {names}. Name one, as in name:config.", name=name, names=listed(configs)
        )
    return hub_failure(name, error) or Message(
        "Can't load {name} as a data set ({cause}). Check name:config:split, or give one of its files.",
        name=name,
        cause=cause,
    )
