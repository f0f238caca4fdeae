"""What lies under KATTN_HOME: listing it, deleting it, and the cap on its size."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message, joined
from kattn_core.jobs import queue
from kattn_core.jobs.database import DamagedQueue, database
from kattn_core.jobs.uploads import Upload, delete_upload, kept_uploads
from kattn_core.loading import registry
from kattn_core.loading.cache import unload
from kattn_core.model.checkpoint import CHECKPOINTS, RECORD
from kattn_core.model.info import short_name
from kattn_core.scans.manifest import read_manifest
from kattn_core.scans.repository import is_finished
from kattn_core.store.storage import gigabytes_setting, home, size_of

KINDS = {
    "scan": Message("Scan"),
    "upload": Message("Upload"),
    "model": Message("Model"),
    "tagged": Message("Tagged file"),
    "job": Message("Job"),
}
_FOLDERS = ("scans", "uploads", "models", "tagged")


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


def items() -> list[Item]:
    found = [*_scans(), *map(_upload, kept_uploads()), *_models()]
    found += [_at(f"tagged:{path.name}", path.name, path, path.unlink) for path in sorted(home("tagged").iterdir())]
    with suppress(DamagedQueue):  # whoever runs a job is told
        for job in queue.everything():
            if not job.active:
                name = joined([job.study.title, job.title], ": ")
                found.append(
                    Item(f"job:{job.id}", name, job.ended or job.created, job.size, partial(_delete_job, job.id))
                )
    return found


def delete(ids: list[str]) -> None:
    """All of them are checked before any is deleted."""
    known = {item.id: item for item in items()}
    for wanted in ids:
        if wanted not in known:
            raise InputError(
                "Nothing stored has the id {id}. Take one from the list of what is stored.", id=wanted[:80]
            )
    for wanted in dict.fromkeys(ids):
        known[wanted].delete()


def total_size() -> int:
    return sum(size_of(home(folder)) for folder in _FOLDERS) + size_of(home() / "jobs.sqlite")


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
            ]
            name = joined(parts if is_finished(folder, manifest) else [*parts, Message("unfinished")])
        except InputError:
            name = Message("damaged")
        yield _at(f"scan:{folder.name}", name, folder, partial(_delete_scan, folder))


def _upload(upload: Upload) -> Item:
    size = sum(size_of(home("uploads") / content) for _, content in upload.files)
    return Item(
        f"upload:{upload.path.stem}", upload.name, upload.path.stat().st_mtime, size, partial(delete_upload, upload)
    )


def _models() -> Iterator[Item]:
    own = [folder for folder in sorted(home("models").iterdir()) if folder.is_dir() and not folder.name.startswith(".")]
    for folder in own:
        is_unfinished = (folder / CHECKPOINTS / RECORD).exists() and not (folder / RECORD).exists()
        name = joined([folder.name, Message("unfinished")]) if is_unfinished else folder.name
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
        found = registry.readable(name)
        if found and found.adapter and found.base and Path(found.base).resolve() == folder.resolve():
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


def _delete_job(job_id: str) -> None:
    queue.forget(job_id)
    with database() as connection:
        connection.execute("VACUUM")  # SQLite keeps the space otherwise
