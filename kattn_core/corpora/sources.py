"""What a source names: the sample, a file, a folder or a hub data set."""

import os
import re
from importlib.resources import files
from pathlib import Path

from kattn_core.corpora import limits
from kattn_core.corpora.formats import read_content
from kattn_core.corpora.hub import HUB_NAME, read_folder, read_hub
from kattn_core.corpora.options import DEFAULTS, ReadOptions
from kattn_core.corpora.reading import Reading, printable
from kattn_core.errors import InputError
from kattn_core.text.sentence import Corpus

_FILE_SUFFIX = re.compile(r"(?i)\.(?:txt|text|[ct]sv|jsonl?|ndjson|conllu?|bio|iob2?|xlsx?|parquet|arrow|gz|zip)\Z")
# A colon before a slash, as after a drive letter, belongs to the path.
_WITH_CONFIG = re.compile(r"(.{2,}?):([^:/\\]*)(?::([^:/\\]*))?")


def read_corpus(source: str | Path, options: ReadOptions = DEFAULTS) -> Corpus:
    """Read "sample", a file, or a data set as `folder[:config[:split]]` or `owner/name[:config[:split]]`."""
    if source == "sample":
        reading = Reading("sample", options)
        reading.note("The sample is a model-labelled demonstration: no figure on it counts as a finding.")
        return read_content(files("kattn_core.corpora").joinpath("sample.txt").read_bytes(), reading)
    if isinstance(source, str) and source.startswith("hf:"):
        return read_hub(source.removeprefix("hf:").removeprefix("//datasets/"), options)
    name = os.path.expanduser(source)
    if not name.strip():
        raise InputError("No data was named. Give a file, a hub data set as owner/name, or sample.")
    if Path(name).exists() and not Path(name).is_dir():
        return _read_file(Path(name), options)
    parts = None if Path(name).is_dir() else _WITH_CONFIG.fullmatch(name)
    path, config, split = parts.groups() if parts else (name, None, None)
    if Path(path).is_dir():
        return read_folder(Path(path), config or None, split or None, options)
    if Path(path).exists():
        raise InputError(f"{printable(path)} is a file, which has no configuration or split. Give its path alone.")
    if isinstance(source, str) and HUB_NAME.fullmatch(name) and not _looks_like_a_file(path):
        return read_hub(name, options)
    if HUB_NAME.fullmatch(name) and not _FILE_SUFFIX.search(path):
        raise InputError(f"Can't find {name}: no such file or folder. Check the path, or write hf:{name} for the hub.")
    raise InputError(f"Can't find {printable(name)}: no such file or folder. Check the path.")


def _looks_like_a_file(path: str) -> bool:
    return bool(_FILE_SUFFIX.search(path)) or (path != "klue/klue" and Path(os.path.dirname(path)).is_dir())


def _read_file(path: Path, options: ReadOptions) -> Corpus:
    reading = Reading(path.name, options)
    try:
        reading.check_size(path.stat().st_size)
        with path.open("rb") as file:
            data = file.read(limits.MAX_UNPACKED_BYTES + 1)  # a pipe has no size to check first
    except OSError as error:
        raise reading.error(
            "", f"can't read it ({error.strerror}). Close it elsewhere, or check its permissions."
        ) from error
    reading.check_size(len(data))
    return read_content(data, reading)
