"""What lies under KATTN_HOME: listing it, deleting it, and the cap on its size."""

import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path, PurePath

from filelock import FileLock, Timeout

from kattn_core.base.messages import InputError, Message, joined
from kattn_core.jobs import asking, queue
from kattn_core.jobs.queue import described
from kattn_core.jobs.uploads import Upload, delete_upload, kept_uploads
from kattn_core.loading import registry
from kattn_core.loading.cache import unload
from kattn_core.model.checkpoint import CHECKPOINTS, RECORD
from kattn_core.model.info import short_name
from kattn_core.scans.manifest import read_manifest
from kattn_core.scans.repository import is_finished, kept_manifests
from kattn_core.scoring.options import SPAN_SOURCES, WEIGHTINGS
from kattn_core.store import holdings
from kattn_core.store.sqlite import DamagedDatabase
from kattn_core.store.storage import gigabytes_setting, home, read_json, size_of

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
    """`id` is KIND:NAME. A model added from elsewhere has no size, and deleting it only takes it off the list."""

    id: str
    name: str
    changed: float | None
    size: int
    delete: Callable[[], None]

    @property
    def kind(self) -> str:
        return self.id.partition(":")[0]

    @property
    def date(self) -> str:
        return "" if self.changed is None else f"{datetime.fromtimestamp(self.changed):%Y-%m-%d %H:%M}"


def items(with_active: bool = False) -> list[Item]:
    """Jobs that haven't ended are left out, unless `with_active`."""
    listed = [*_scans(), *uploads(), *_models()]
    jobs = []
    with suppress(DamagedDatabase):  # whoever runs a job is told
        jobs = queue.everything()
    titles = {job.thing: job.title for job in jobs} | {item.id: item.name for item in listed}
    listed += [_file(kind, path, titles) for kind in _PLAIN_KINDS for path in _entries(kind)]
    return [*listed, *(_job(job) for job in jobs if with_active or not job.active)]


def uploads() -> list[Item]:
    return list(map(_upload, kept_uploads()))


def stored_things() -> list[str]:
    """The ids of all but jobs, quickly. An empty folder or an unread upload is on its way to someone, and left out."""
    named = [f"{kind}:{path.name}" for kind in _PLAIN_KINDS for path in _entries(kind)]
    for kind in ("scan", "model"):
        named += [f"{kind}:{path.name}" for path in _entries(kind) if any(path.rglob("*.json"))]
    return [*named, *(upload.thing for upload in kept_uploads() if upload.path.suffix == ".json")]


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
    title = next((titles[source] for source in holdings.sources_of(thing) if source in titles), None)
    name = joined([title, *path.suffixes]) if title else path.name
    return _at(thing, name, path, partial(shutil.rmtree, path) if path.is_dir() else path.unlink)


def _job(job: queue.Job) -> Item:
    name = joined([joined([job.study.title, job.title], ": "), *described(job.settings)])
    return Item(job.thing, name, job.ended or job.created, job.size, partial(asking.forget, job.id))


def _at(id: str, name: str, path: Path, remove: Callable[[], None]) -> Item:
    return Item(id, name, path.stat().st_mtime, size_of(path), remove)


def _scans() -> Iterator[Item]:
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
        yield _at(f"scan:{folder.name}", name, folder, partial(_delete_scan, folder))


def _upload(upload: Upload) -> Item:
    size = sum(size_of(home("uploads") / content) for _, content in upload.files)
    name = joined([upload.name, *described(upload.options)])
    return Item(upload.thing, name, upload.path.stat().st_mtime, size, partial(delete_upload, upload))


def _models() -> Iterator[Item]:
    for folder in filter(Path.is_dir, _entries("model")):
        is_unfinished = (folder / CHECKPOINTS / RECORD).exists() and not (folder / RECORD).exists()
        parts = [folder.name, *_training_of(folder)]
        name = joined([*parts, Message("unfinished")] if is_unfinished else parts)
        yield _at(f"model:{folder.name}", name, folder, partial(_delete_model, folder))
    with suppress(InputError):  # a damaged models.json is reported with the list of models
        for key in registry.added():
            if Path(key).is_absolute() or not (home("models") / key).is_dir():
                state = (
                    Message("listed only; its files stay")
                    if registry.readable(key)
                    else Message("its files are not here")
                )
                yield Item(f"model:{key}", joined([key, state]), None, 0, partial(registry.remove, key))


def _training_of(folder: Path) -> list[Message]:
    """A run's folder is named by a hash of its settings, which tells a reader nothing."""
    with suppress(InputError, KeyError, TypeError):  # one that was copied in has no record
        record = read_json(folder / RECORD if (folder / RECORD).exists() else folder / CHECKPOINTS / RECORD)
        return [Message("trained on {data}, seed {seed}", data=record["data"]["name"], seed=record["recipe"]["seed"])]
    return []


def _delete_scan(folder: Path) -> None:
    if any(job.status.scan == folder.name for job in queue.active()):
        raise InputError("A job is still writing {name}. Cancel it first.", name=folder.name)
    shutil.rmtree(folder)


def _delete_model(folder: Path) -> None:
    if (folder / CHECKPOINTS / RECORD).exists():
        try:
            FileLock(folder / CHECKPOINTS / "lock").acquire(timeout=0).lock.release()
        except Timeout:
            raise InputError("A job is still writing {name}. Cancel it first.", name=folder.name) from None
    for name in registry.names():
        other = registry.readable(name)
        if other and other.adapter and other.base and Path(other.base).resolve() == folder.resolve():
            raise InputError(
                "{adapter} is an adapter over {name}, and would stop working. Delete that one first.",
                adapter=name,
                name=folder.name,
            )
    if folder.is_symlink():  # the files behind a link are not ours
        key = str(folder.resolve())
        folder.unlink()
    else:
        key = folder.name
        unload(folder)
        shutil.rmtree(folder)
    # Last, since the list can't be rewritten on a full disk. A damaged one is reported with the list of models.
    with suppress(InputError):
        if key in registry.added():
            registry.remove(key)


def inherit() -> None:
    """Call it before giving anything to a visitor, who would otherwise be its only holder, and able to delete it."""
    # Listed before the holders are read, since what is being stored is given before it is there.
    things, jobs = stored_things(), []
    with suppress(InputError):  # whoever runs a job is told
        jobs = queue.everything()
    with suppress(sqlite3.OperationalError, InputError):  # a full disk must not stand in the way of deleting
        held = holdings.all_holders()
        if any(job.thing not in held for job in jobs):
            _inherit_jobs([job for job in jobs if job.thing not in held], jobs)
        for thing in set(things) - held.keys():
            holdings.tie(thing, _OWNERS_FILES)
            holdings.give([thing], holdings.OWNER)


def _inherit_jobs(jobs: list[queue.Job], all_jobs: list[queue.Job]) -> None:
    """Tie them and their products again. A comparison names no scans, but its title has their corpus and count."""
    named = {job.status.scan for job in all_jobs}
    scans = {
        f"scan:{folder.name}": f"{manifest.data} ({manifest.sentences:,})"
        for folder, manifest in kept_manifests()
        if folder.name not in named
    }
    for job in jobs:
        holdings.tie(job.thing, *job.request.things)
        holdings.give([job.thing], holdings.OWNER)
        for product in (*_named_products(job), *(scan for scan, corpus in scans.items() if corpus in job.title)):
            asking.record_product(job, product)


def _named_products(job: queue.Job) -> list[str]:
    if job.state == "done" and job.kind == "tag":
        return [f"tagged:{PurePath(job.stored_result()['path']).name}"]
    if job.state == "done" and job.kind == "train":
        return [f"model:{PurePath(job.stored_result().get('name', '')).name}"]
    return [f"scan:{job.status.scan}"] if job.status.scan else []
