"""What lies under KATTN_HOME: listing it, and the cap on its size."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from kattn_core.base.messages import InputError, Message, joined
from kattn_core.jobs import queue, reviews
from kattn_core.jobs.uploads import kept_uploads
from kattn_core.loading import registry
from kattn_core.model.checkpoint import CHECKPOINTS, RECORD, Checkpoint
from kattn_core.model.info import short_name
from kattn_core.scans.manifest import read_manifest
from kattn_core.scans.repository import is_finished
from kattn_core.scoring.options import SPAN_SOURCES, WEIGHTINGS
from kattn_core.store import holdings
from kattn_core.store.sqlite import DamagedDatabase
from kattn_core.store.storage import gigabytes_setting, home, size_of

KINDS = {
    "scan": Message("Scan"),
    "upload": Message("Upload"),
    "model": Message("Model"),
    "tagged": Message("Tagged file"),
    "review": Message("Review"),
    "training": Message("Record of training names"),
    "job": Message("Job"),
}
_FOLDERS = {kind: kind if kind == "tagged" else f"{kind}s" for kind in KINDS if kind != "job"}
_PLAIN_KINDS = ("tagged", "review", "training")  # each is one file or folder, named after what it was made from
_OWNERS_FILES = "files:of the owner"  # a source that no visitor can delete


@dataclass(frozen=True)
class Item:
    """`id` is KIND:NAME. A job has no `path`, nor has a model added from elsewhere, whose files are not ours."""

    id: str
    name: str
    changed: float | None
    size: int
    path: Path | None = None

    @property
    def kind(self) -> str:
        return self.id.partition(":")[0]

    @property
    def date(self) -> str:
        return "" if self.changed is None else f"{datetime.fromtimestamp(self.changed):%Y-%m-%d %H:%M}"


def items(with_active: bool = False, person: str = holdings.OWNER) -> list[Item]:
    """Jobs that haven't ended are left out, unless `with_active`. A shared file is named after the `person`'s own."""
    listed = [*scans(), *uploads(), *_models()]
    jobs = []
    with suppress(DamagedDatabase):  # whoever runs a job is told
        jobs = queue.everything()
    titles = {job.thing: job.title for job in jobs} | {item.id: item.name for item in listed}
    titles = {thing: titles[thing] for thing in holdings.seen_by(person, titles)}
    listed += [_file(kind, path, titles) for kind in _PLAIN_KINDS for path in _entries(kind)]
    return [*listed, *(_job(job) for job in jobs if with_active or not job.active)]


def uploads() -> Iterator[Item]:
    for upload in kept_uploads():
        size = sum(size_of(home("uploads") / content) for _, content in upload.files)
        name = joined([upload.name, *queue.described(upload.options)])
        yield Item(upload.thing, name, upload.path.stat().st_mtime, size, upload.path)


def total_size() -> int:
    return sum(size_of(home(folder)) for folder in _FOLDERS.values()) + size_of(home() / "jobs.sqlite")


def cap() -> int | None:
    """In bytes."""
    return gigabytes_setting("KATTN_STORAGE_GB")


def require_room(more: int = 0) -> None:
    if (most := cap()) is not None and (used := total_size()) + more > most:
        raise InputError(
            "{used} are stored here, and KATTN_STORAGE_GB allows {most}, so there is no room for this. The owner can "
            "delete some on the Models page, under Stored, or with `kattn stored`.",
            used=size_text(used),
            most=size_text(most),
        )


def size_text(size: int) -> str:
    unit, name = next(((unit, name) for unit, name in ((1e9, "GB"), (1e6, "MB")) if size >= unit), (1e3, "kB"))
    return f"{size / unit:.1f} {name}"


def numbered(listed: list[Item]) -> list[Item]:
    """Those that would have one name are told apart by their age."""
    counts, renamed = Counter[tuple[str, str]](), {}
    for item in sorted(listed, key=lambda item: item.changed or 0):
        counts[item.kind, item.name] += 1
        if (number := counts[item.kind, item.name]) > 1:
            renamed[item.id] = replace(item, name=joined([item.name, f"({number})"], " "))
    return [renamed.get(item.id, item) for item in listed]


def _entries(kind: str) -> list[Path]:
    return [path for path in sorted(home(_FOLDERS[kind]).iterdir()) if not path.name.startswith(".")]


def _file(kind: str, path: Path, titles: dict[str, str]) -> Item:
    thing = f"{kind}:{path.name}"
    name = next((titles[source] for source in holdings.sources_of(thing) if source in titles), None)
    if kind == "training":
        name = Message("kept for the model {name}", name=path.name.rpartition("-")[0])
    elif kind == "tagged" and name:
        name = Message("{name}, as {suffix}", name=name, suffix="".join(path.suffixes))
    elif kind == "review" and not name:  # of the sample, or of a hub data set
        with suppress(InputError):
            name = reviews.source_of(path)
    return _at(thing, name or path.name, path)


def _job(job: queue.Job) -> Item:
    name = joined([joined([job.study.title, job.title], ": "), *queue.described(job.settings)])
    return Item(job.thing, name, job.ended or job.created, job.size)


def _at(id: str, name: str, path: Path) -> Item:
    return Item(id, name, path.stat().st_mtime, size_of(path), path)


def scans() -> Iterator[Item]:
    for folder in sorted(home("scans").glob("[0-9a-f]*")):
        try:
            manifest = read_manifest(folder)
            parts = [
                short_name(manifest.model.name),
                manifest.data,
                Message("{count:,} sentence{count:/s}", count=manifest.sentences),
                SPAN_SOURCES[manifest.settings.spans],
                WEIGHTINGS[manifest.settings.weighting],
            ]
            name = joined(parts if is_finished(folder, manifest) else [*parts, Message("unfinished")])
        except InputError:
            name = Message("damaged")
        yield _at(f"scan:{folder.name}", name, folder)


def _models() -> Iterator[Item]:
    for folder in filter(Path.is_dir, _entries("model")):
        parts = [folder.name]  # a hash of its run's settings, which tells a reader nothing
        with suppress(InputError, KeyError, TypeError):  # one that was copied in has no record
            record = Checkpoint(folder.name, folder).record
            data, seed = record["data"]["name"], record["recipe"]["seed"]
            parts.append(Message("trained on {data}, seed {seed}", data=data, seed=seed))
        if (folder / CHECKPOINTS / RECORD).exists() and not (folder / RECORD).exists():
            parts.append(Message("unfinished"))
        yield _at(f"model:{folder.name}", joined(parts), folder)
    with suppress(InputError):  # a damaged models.json is reported with the list of models
        for key in registry.added_from_elsewhere():
            is_here = registry.readable(key)
            state = Message("listed only; its files stay") if is_here else Message("its files are not here")
            yield Item(f"model:{key}", joined([key, state]), None, 0)


def inherit() -> None:
    """Give the owner all that nobody holds, such as a command's scan.

    Call it before giving anything to a visitor, who would otherwise be its only holder, and able to delete it.
    """
    # Listed before the holders are read, since what is being stored is given before it is there.
    # An empty folder or an unread upload is on its way to someone, and left out.
    things = [f"{kind}:{path.name}" for kind in _PLAIN_KINDS for path in _entries(kind)]
    for kind in ("scan", "model"):
        things += [f"{kind}:{path.name}" for path in _entries(kind) if any(path.rglob("*.json"))]
    things += [upload.thing for upload in kept_uploads() if upload.was_read]
    with suppress(sqlite3.OperationalError, InputError):  # whoever runs a job is told
        things += [job.thing for job in queue.everything()]
    with suppress(sqlite3.OperationalError, InputError):  # a full disk must not stand in the way of deleting
        for thing in set(things) - holdings.all_holders().keys():
            holdings.tie(thing, _OWNERS_FILES)
            holdings.give([thing], holdings.OWNER)
