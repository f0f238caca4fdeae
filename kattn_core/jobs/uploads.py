"""Corpora that a page names by a short text, so that an address or a job can hold one. Never a server's path."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, Progress, silent
from kattn_core.corpora.archives import File
from kattn_core.corpora.files import check_upload, for_training, read_files, upload_splits
from kattn_core.corpora.options import ON_DISK, ReadOptions
from kattn_core.corpora.options import UPLOAD as UPLOAD_LIMITS
from kattn_core.corpora.rule_tables import rules_in
from kattn_core.corpora.sources import read_corpus, training_sources
from kattn_core.store import holdings
from kattn_core.store.storage import atomically, digest, home, read_json, write_json
from kattn_core.text.mending import Rules
from kattn_core.text.sentence import Corpus

SAMPLE = "sample"
UPLOAD = "upload:"
VERSION = 2
AS_RULES = ReadOptions(format="rules")  # the mark of an upload that is no corpus
_UNREAD = ".unread"  # ends the record of an upload until it has been read once


@dataclass(frozen=True)
class Upload:
    """`files` holds each file's name and the hash of its content, under which it is stored."""

    path: Path
    files: tuple[tuple[str, str], ...]
    options: ReadOptions

    @property
    def name(self) -> str:
        return ", ".join(name for name, _ in self.files[:3]) + (", …" if len(self.files) > 3 else "")

    @property
    def thing(self) -> str:
        return UPLOAD + self.path.stem

    @property
    def was_read(self) -> bool:
        return self.path.suffix != _UNREAD

    def contents(self) -> list[tuple[str, bytes]]:
        return [(name, (home("uploads") / content).read_bytes()) for name, content in self.files]


def keep_upload(files: Sequence[tuple[str, bytes]], options: ReadOptions) -> str:
    """Store files with the way to read them, and return the source that names them."""
    check_upload(files)
    hashes = [hashlib.sha256(data).hexdigest() for _, data in files]
    named = [{"name": name, "content": content} for (name, _), content in zip(files, hashes, strict=True)]
    record = {"version": VERSION, "files": named, "options": asdict(options)}
    with _lock():
        if not (path := home("uploads") / f"{digest(record)}.json").exists():
            write_json(path.with_suffix(_UNREAD), record)  # first, so that no failure leaves content unlisted
            for (_, data), content in zip(files, hashes, strict=True):
                with atomically(home("uploads") / content) as temporary:
                    temporary.write_bytes(data)
    return UPLOAD + path.stem


def find_upload(source: str) -> Upload | None:
    source = source.partition("::")[0]  # without its split
    if not re.fullmatch(UPLOAD + "[0-9a-f]{16}", source):
        return None
    with _lock():
        paths = (home("uploads") / f"{source.removeprefix(UPLOAD)}{ending}" for ending in (".json", _UNREAD))
        return next((_read(path) for path in paths if path.exists()), None)


def kept_uploads() -> list[Upload]:
    uploads = []
    for path in sorted([*home("uploads").glob("*.json"), *home("uploads").glob(f"*{_UNREAD}")]):
        with suppress(InputError):  # opening it says what is wrong; it must not hide the others
            uploads.append(_read(path))
    return uploads


def rule_uploads() -> dict[str, str]:
    """The name of each upload of rules."""
    return {upload.thing: upload.name for upload in kept_uploads() if upload.options == AS_RULES}


def other_readings(source: str) -> list[str]:
    """The uploads of the very same files, with another correction of how they are read."""
    upload = find_upload(source)
    return [other.thing for other in kept_uploads() if upload and other.files == upload.files and other != upload]


def refused_readings(source: str) -> list[str]:
    """Those that were refused, and are gone. Their jobs are not, and an error may quote the text."""
    upload = find_upload(source)
    return holdings.made_from(f"files:{digest(upload.files)}") if upload else []


def sharing_files_with_others(things: Collection[str]) -> set[str]:
    """The uploads among `things` that have a file which an upload outside them has too."""
    contents = {upload.thing: {content for _, content in upload.files} for upload in kept_uploads()}
    in_use = {content for thing in contents if thing not in things for content in contents[thing]}
    return {thing for thing in things if in_use.intersection(contents.get(thing, ()))}


def delete_upload(source: str) -> None:
    """Its files go too, unless another way of reading them is kept."""
    if (upload := find_upload(source)) is None:
        return
    with _lock():
        upload.path.unlink(missing_ok=True)
        in_use = {content for other in kept_uploads() for _, content in other.files}
        for _, content in upload.files:
            if content not in in_use:
                (home("uploads") / content).unlink(missing_ok=True)


def open_source(
    source: str,
    sample: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    takes_all: bool = False,
    keep_paragraphs: bool = False,
) -> Corpus:
    """The sample, an upload, or a hub data set."""
    if source == SAMPLE:
        return read_corpus(SAMPLE, sample=sample, seed=seed)
    if not source.startswith(UPLOAD):
        options = ReadOptions(keep_paragraphs=keep_paragraphs)
        return read_corpus(f"hf:{source}", options, sample=sample, seed=seed, takes_all=takes_all, progress=progress)
    with _opened(source) as upload:
        return read_files(
            upload.contents(),
            replace(upload.options, keep_paragraphs=True) if keep_paragraphs else upload.options,
            ON_DISK if upload.was_read else UPLOAD_LIMITS,  # the limits are for taking one in
            split=source.partition("::")[2],
            sample=sample,
            seed=seed,
            takes_all=takes_all,
        )


def open_rules(source: str) -> Rules:
    with _opened(source) as upload:
        return rules_in([File(name, partial(bytes, data)) for name, data in upload.contents()], UPLOAD_LIMITS)


@contextmanager
def _opened(source: str) -> Iterator[Upload]:
    """An upload that is refused at its first reading is not kept."""
    if (upload := find_upload(source)) is None:
        raise InputError("This server doesn't have that file, or no longer does. Upload it again.")
    try:
        yield upload
    except InputError:
        if not upload.was_read:
            holdings.tie(upload.thing, f"files:{digest(upload.files)}")
            delete_upload(source)
        raise
    if not upload.was_read:
        with _lock(), suppress(FileNotFoundError):  # another worker may have read it too
            upload.path.replace(upload.path.with_suffix(".json"))


def splits_of_source(source: str) -> tuple[str, str | None]:
    """Its training and validation splits, if it has them."""
    if source == SAMPLE or source.startswith(UPLOAD):
        upload = None if "::" in source else find_upload(source)
        return for_training(f"{source}:", upload_splits(upload.contents()) if upload else ()) or (source, None)
    training, validation = training_sources(f"hf:{source}")  # never taken for a path
    return training.removeprefix("hf:"), validation and validation.removeprefix("hf:")


def _read(path: Path) -> Upload:
    record = read_json(path, VERSION)
    try:
        files = _upgraded(record)["files"]
        named = tuple((str(file["name"]), Path(file["content"]).name) for file in files)
        return Upload(path, named, ReadOptions(**record["options"]))
    except (KeyError, TypeError) as error:
        raise InputError(
            "{file} in KATTN_HOME is damaged. Upload the file again.", file=f"uploads/{path.name}"
        ) from error


def _upgraded(record: Json) -> Json:
    """Version 1 held one file."""
    return {**record, "files": [record]} if record["version"] == 1 else record


def _lock() -> FileLock:
    return FileLock(home() / "uploads.lock")
