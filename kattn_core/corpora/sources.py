"""What a source names: the sample, a file, a folder or a hub data set."""

import os
import posixpath
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from kattn_core.base.messages import InputError, Message, Progress, Step, silent, warning
from kattn_core.base.result import SAMPLE_NOTE
from kattn_core.corpora import hub
from kattn_core.corpora.archives import File
from kattn_core.corpora.files import adding_files, chosen_split, for_training, is_data, on_disk, paths_in, splits_among
from kattn_core.corpora.notes import FilePart, listed, printable, shown
from kattn_core.corpora.options import DEFAULTS, ReadOptions
from kattn_core.corpora.reader import CorpusReader
from kattn_core.store.outputs import is_output
from kattn_core.store.storage import size_of, user_path
from kattn_core.text.sentence import Corpus

_FILE_SUFFIX = re.compile(r"(?i)\.(?:txt|text|[ct]sv|jsonl?|ndjson|conllu?|bio|iob2?|ann|xlsx?|parquet|arrow|gz|zip)\Z")
# A colon before a slash, as after a drive letter, belongs to the path.
_WITH_CONFIG = re.compile(r"(.{2,}?):([^:/\\]*)(?::([^:/\\]*))?")
_SAMPLE = File("sample", resources.files("kattn_core.corpora").joinpath("sample.txt").read_bytes)
_STANDARD_INPUT = File("standard input", lambda: sys.stdin.buffer.read())
Source = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class LocalSource:
    path: Path
    config: str | None = None
    split: str | None = None

    @property
    def name(self) -> str:
        return self.path.name


def read_corpus(
    source: Source,
    options: ReadOptions = DEFAULTS,
    *,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    takes_all: bool = False,
    outputs: Sequence[str] = (),
    progress: Progress = silent,
) -> Corpus:
    """Read "sample", a file, a zip, `folder[:config[:split]]`, a hub data set as `owner/name[:config[:split]]`, or "-"
    for standard input; or a list of these, as one corpus.

    `limit`, `sample` and `seed` take the sentences that `Corpus.select` would, and the notes cover only those.
    `takes_all` is for tagging: it keeps the unlabelled sentences among labelled ones, and all the splits of a folder.
    `outputs` are files that the caller will write, which are no part of a folder's data.
    """
    Corpus("", ()).select(limit, sample, seed)  # a wrong count is refused before the work
    places = _places(source)
    reader = CorpusReader(_name_of(places), options, takes_all=takes_all)
    for _ in _adding(places, reader, progress, outputs):
        pass
    return reader.finish(limit, sample, seed)


class TextStream:
    """Every text of what `read_corpus` takes, a part at a time, so that memory stays flat. Paragraphs stay whole.

    With `limit`, it has that many texts at most, for whoever cuts them into sentences to stop among.
    """

    def __init__(self, source: Source, options: ReadOptions = DEFAULTS, limit: int | None = None) -> None:
        Corpus("", ()).select(limit)  # a wrong count is refused before the work
        self.options, self.limit = options, limit
        self._places = [_readable_again(place) for place in _places(source)]
        self.name = printable(_name_of(self._places))
        self.paths = [str(place.path) for place in self._places if isinstance(place, LocalSource)]

    def parts(self, progress: Progress) -> Iterator[Corpus]:
        """Each call reads from the start. The last part has the notes on all."""
        reader = CorpusReader(self.name, self.options, streams=True)
        total = sum(size_of(Path(path)) for path in self.paths)
        for _ in _adding(self._places, reader, progress):
            done = reader.unpacked_bytes + reader.streamed_bytes
            progress(Step(Message("reading"), done, max(done, total)))
            if self.limit is None:
                yield reader.take()
            elif len(reader.sentences) > self.limit:
                break
        yield reader.finish(self.limit)


def _places(source: Source) -> list[LocalSource | File | str]:
    sources = [source] if isinstance(source, str | os.PathLike) else list(source)
    return [_locate(each) for each in sources or [""]]


def _readable_again(place: LocalSource | File | str) -> LocalSource | File | str:
    """Standard input or a pipe gives its bytes only once, so they are held."""
    if isinstance(place, LocalSource) and not place.path.is_file() and not place.path.is_dir():
        place = on_disk(place.name, place.path, CorpusReader(place.name, DEFAULTS))
    return replace(place, load=cache(place.load)) if isinstance(place, File) and place is not _SAMPLE else place


def _adding(
    places: Sequence[LocalSource | File | str], reader: CorpusReader, progress: Progress, outputs: Sequence[str] = ()
) -> Iterator[None]:
    """Yields each time that `reader` has gained a file, or a batch of a large one."""
    if _SAMPLE in places:
        reader.note(SAMPLE_NOTE)
    for place, name in zip(places, _names(places), strict=True):
        if places[1:]:
            reader.begin(FilePart(printable(name)))
        if isinstance(place, File):
            yield from adding_files([place], reader, split=None, is_folder=False)
        elif isinstance(place, str):
            hub.add_from_hub(place, reader, progress)
        elif (data_set := _data_set(place)) is not None:
            hub.add_data_set(_split_of(data_set, place, reader), name, reader)
        else:
            # Among several sources, a file goes by its folder too.
            folder = "" if printable(name) == reader.name else name if place.path.is_dir() else posixpath.dirname(name)
            files = _files(place.path, reader, outputs)
            files = [replace(file, name=posixpath.join(folder, file.name)) for file in files]
            yield from adding_files(files, reader, place.split, place.path.is_dir())


def _name_of(places: Sequence[LocalSource | File | str]) -> str:
    return _names(places)[0] + (f" +{len(places) - 1}" if places[1:] else "")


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


def _files(path: Path, reader: CorpusReader, outputs: Sequence[str] = ()) -> list[File]:
    if path.is_dir():
        return [on_disk(name, path / name, reader) for name in _without_outputs(path, outputs, reader)]
    paths = [path]
    if path.suffix == ".ann" and path.with_suffix(".txt").is_file():
        paths.append(path.with_suffix(".txt"))
    elif path.suffix == ".txt" and path.with_suffix(".ann").is_file():
        name = shown(path.with_suffix(".ann").name)
        reader.note(warning("The labels in {name} were not read. Give that file, or the folder.", name=name))
    return [on_disk(each.name, each, reader) for each in paths]


def _without_outputs(folder: Path, outputs: Sequence[str], reader: CorpusReader) -> list[str]:
    """Its files, but for `outputs`. Tagging also leaves out what kattn wrote there before, unless that is all."""
    names, written = paths_in(folder), {user_path(name).resolve() for name in outputs}
    own = {name for name in names if (folder / name).resolve() in written}
    earlier = {name for name in names if reader.takes_all and is_output(folder / name)}
    if any(is_data(name) for name in names if name not in earlier):
        own |= earlier
    if own:
        reader.note_on_all(Message("Left out what kattn itself wrote: {names}.", names=listed(sorted(own))))
    return [name for name in names if name not in own]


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
