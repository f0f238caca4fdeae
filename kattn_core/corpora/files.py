"""One corpus from any number of files, or from one split of them: on disk, uploaded, or in a zip."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PurePosixPath

from kattn_core.base.messages import InputError, Message, flag
from kattn_core.corpora import archives, brat
from kattn_core.corpora.archives import File
from kattn_core.corpora.formats import read_file
from kattn_core.corpora.notes import listed, printable, refusing, shown
from kattn_core.corpora.options import DEFAULTS, FORMATS, MEGABYTE, UPLOAD, Limits, ReadOptions
from kattn_core.corpora.reader import CorpusReader
from kattn_core.text.sentence import Corpus
from kattn_core.text.unicode import nfc

_SYSTEM_FILE = re.compile(r"(?i)(?:^|/)(?:\.[^/]|__MACOSX/|__pycache__/|~\$|Thumbs\.db$|desktop\.ini$)")
_NOT_DATA = re.compile(
    r"(?i)(?:readme|licen[sc]e|copying|changelog|citation|(?-i:NOTICE))(?:[._-][a-z]{2})?(?:\.(?:txt|rst|cff|bib|html))?"
    r"|labels?\.txt|vocab\..*"
    r"|(?:dataset_\w+|state|label_config)\.json|.*\.(?:md|pdf|hwpx?|docx?|png|jpe?g|wav|mp3|py|ipynb|sh|conf|ya?ml|lock)"
)
_SPLIT_WORDS = {
    "train": {"train", "training", "학습", "훈련"},
    "validation": {"validation", "valid", "dev", "val", "검증"},
    "test": {"test", "testing", "eval", "evaluation", "테스트"},
}
_USUAL_SPLITS = ("validation", "test", "train")


def read_files(
    files: Sequence[tuple[str, bytes]],
    options: ReadOptions = DEFAULTS,
    limits: Limits = UPLOAD,
    *,
    split: str | None = None,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    takes_all: bool = False,
) -> Corpus:
    """Read uploads, each a name and its bytes, as one corpus."""
    reader = _measured(files, options, limits)
    reader.takes_all = takes_all
    add_files(_uploaded(files), reader, split)
    return reader.finish(limit, sample, seed)


def check_upload(files: Sequence[tuple[str, bytes]]) -> None:
    """Refuse uploads that are too large, packed or unpacked, without holding what they unpack to."""
    _measured(files, DEFAULTS, UPLOAD)


def upload_splits(files: Sequence[tuple[str, bytes]]) -> set[str | None]:
    return splits_among(_uploaded(files), CorpusReader("", DEFAULTS))


def _uploaded(files: Sequence[tuple[str, bytes]]) -> list[File]:
    return [File(_base_name(name), partial(bytes, data)) for name, data in files]


def _measured(files: Sequence[tuple[str, bytes]], options: ReadOptions, limits: Limits) -> CorpusReader:
    if not files:
        raise InputError("No file was given. Choose one or more.")
    first = min(_base_name(name) for name, _ in files)
    reader = CorpusReader(f"{first} +{len(files) - 1}" if len(files) > 1 else first, options, limits)
    with reader.placing_errors():
        if sum(len(data) for _, data in files) > limits.unpacked_bytes:
            raise InputError(
                "it is larger than the upload limit of {most} MB. Split it, or give its path to the kattn command.",
                most=limits.unpacked_bytes // MEGABYTE,
            )
        for name, data in files:
            reader.notes.parts[0].file = printable(_base_name(name))
            _measure(data, reader)
    reader.notes.parts[0].file = reader.name
    return reader


def _base_name(name: str) -> str:
    return re.split(r"[/\\]", name)[-1]


def _measure(data: bytes, reader: CorpusReader) -> None:
    for size in archives.sizes(data, reader.limits):
        reader.unpacked_bytes += size
        reader.limits.check_bytes(reader.unpacked_bytes)


def paths_in(folder: Path) -> list[str]:
    """The files below a folder, as paths from it."""

    def refuse(error: OSError) -> None:
        raise InputError(
            "Can't list {path}: {cause}. Check its permissions.", path=error.filename, cause=error.strerror
        )

    paths, seen = [], set()
    for root, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        seen.add(Path(root).resolve())
        folders[:] = [name for name in folders if name[0] != "." and Path(root, name).resolve() not in seen]
        paths += [Path(root, name).relative_to(folder).as_posix() for name in names]
    return [path for path in paths if not _SYSTEM_FILE.search(path)]


def on_disk(name: str, path: Path, reader: CorpusReader) -> File:
    def load() -> bytes:
        with refusing(archives.UNREADABLE):
            reader.limits.check_bytes(path.stat().st_size)
            with path.open("rb") as file:
                data = file.read(None if path.is_file() else reader.limits.unpacked_bytes + 1)  # a pipe has no size
        _measure(data, reader)
        return data

    return File(name, load, path if os.path.isfile(path) else None)


def splits_among(files: Sequence[File], reader: CorpusReader) -> set[str | None]:
    with reader.placing_errors():
        return {_split_of(file.name) for file in _unzipped(files, reader) if is_data(file.name)}


def add_files(files: Sequence[File], reader: CorpusReader, split: str | None = None, is_folder: bool = False) -> None:
    for _ in adding_files(files, reader, split, is_folder):
        pass


def adding_files(files: Sequence[File], reader: CorpusReader, split: str | None, is_folder: bool) -> Iterator[None]:
    """Yields each time that `reader` has gained a file, or a batch of a large one."""
    format = reader.options.format
    with reader.placing_errors():
        if format and format not in FORMATS:
            raise InputError("{name} is no format. Use one of {names}.", name=shown(format), names=", ".join(FORMATS))
        if len(files) == 1 and not is_folder:
            files = [replace(files[0], load=cache(files[0].load))]  # a pipe can be read only once
            if not split and archives.files_in(files[0]) is None:
                yield from read_file(files[0], reader, may_be_empty=False)
                return
        files = _unzipped(files, reader)
        if {"manifest.json", "chunk-000000.parquet"} <= {PurePosixPath(file.name).name for file in files}:
            raise InputError(
                "it is a saved scan, not a corpus. {remedy}",
                remedy=flag("Open it with --saved.", Message("Import it on the Corpus page, under Saved scans.")),
            )
        yield from _add_several(files, split, reader)


def is_data(name: str) -> bool:
    return not _NOT_DATA.fullmatch(PurePosixPath(name).name)


def _unzipped(files: Sequence[File], reader: CorpusReader) -> list[File]:
    """The files in the order of their names, with each zip's in its place, and without the system's own."""
    unzipped, whole = [], reader.part.file
    for file in files:
        reader.part.file = printable(file.name)
        may_be_zip = len(files) == 1 or file.name.lower().endswith((".zip", ".zip.gz"))
        inside = archives.files_in(file) if may_be_zip else None
        unzipped += [file] if inside is None else [replace(each, name=f"{file.name}/{each.name}") for each in inside]
    reader.part.file = whole
    return sorted((file for file in unzipped if not _SYSTEM_FILE.search(file.name)), key=lambda file: nfc(file.name))


def _add_several(files: Sequence[File], split: str | None, reader: CorpusReader) -> Iterator[None]:
    data: Sequence[File] = [file for file in files if is_data(file.name)]
    if not data:
        raise InputError("it holds no file of sentences, and kattn never runs a script. Give the data itself.")
    if others := [file.name for file in files if not is_data(file.name)]:
        reader.note_on_all(Message("Files that were not read: {names}.", names=listed(others)))
    data = _files_of_split(data, split, reader)
    by_name = {file.name: file for file in data}
    is_brat = reader.options.format in (None, "", "brat")
    texts = {name: by_name.get(name[:-4] + ".txt") for name in by_name if name.endswith(".ann") and is_brat}
    paired = {text.name for text in texts.values() if text}
    for file in data:
        if text := texts.get(file.name):
            brat.read(file, text, reader)
            yield
        elif file.name not in paired:
            yield from read_file(file, reader, may_be_empty=True)


def _split_of(path: str) -> str | None:
    """The last such word counts, so that training_data/test.tsv is a test file."""
    words = re.findall("[a-z]+|[가-힣]+", nfc(path).lower())
    return next((split for word in reversed(words) for split in _SPLIT_WORDS if word in _SPLIT_WORDS[split]), None)


def _files_of_split(files: Sequence[File], split: str | None, reader: CorpusReader) -> Sequence[File]:
    """All the files, unless a split is asked for or they are named for several."""
    names = [name for name in _SPLIT_WORDS if any(_split_of(file.name) == name for file in files)]
    if not split and (len(names) < 2 or reader.takes_all):
        return files
    if not names:
        raise InputError("it has no splits, so no {split}. Leave the split out.", split=shown(split))
    if strays := [file.name for file in files if _split_of(file.name) is None]:
        if not split:
            raise InputError(
                "its files are named for the splits {names}, but for {files}. Name those for a split, or take them "
                "out.",
                names=listed(names),
                files=listed(strays),
            )
        reader.note_on_all(Message("Files of no split were not read: {names}.", names=listed(strays)))
    chosen = chosen_split(names, split and (_split_of(split) or split), reader)
    return [file for file in files if _split_of(file.name) == chosen]


def chosen_split(names: Collection[str], split: str | None, reader: CorpusReader) -> str:
    usual = [name for name in _USUAL_SPLITS if name in names] or (list(names) if len(names) == 1 else [])
    if (chosen := split or next(iter(usual), _USUAL_SPLITS[0])) not in names:
        raise InputError(
            "it has no split {split}. Name one of {names}, as in name:config:split.",
            split=shown(chosen),
            names=listed(names),
        )
    reader.note_on_all(Message("Read the {split} split.", split=chosen))
    return chosen


def for_training(name: str, splits: Collection[str | None]) -> tuple[str, str] | None:
    """The sources to train and to validate on, if `name`, which ends with its configuration, has both."""
    held_out = next((split for split in ("validation", "test") if split in splits), None)
    return (f"{name}:train", f"{name}:{held_out}") if held_out and "train" in splits else None
