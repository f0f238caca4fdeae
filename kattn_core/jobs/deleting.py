"""Deleting what is stored, with all that was made from it."""

import shutil
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from kattn_core.base.messages import InputError
from kattn_core.jobs import asking, queue, stored, uploads
from kattn_core.jobs.worker import is_free
from kattn_core.loading import atlases, registry
from kattn_core.loading.cache import unload
from kattn_core.model.checkpoint import CHECKPOINTS, RECORD, forget_bases
from kattn_core.store import holdings
from kattn_core.store.holdings import OWNER
from kattn_core.store.storage import home, remove_leftovers

# Jobs, so that none writes on. Then what may refuse, so that it is still tied to its upload for another try.
_FIRST_TO_GO = ("job", "model", "scan")


@dataclass(frozen=True)
class Deletion:
    """What a person has `chosen`, and what was `made` from it. All of that leaves their list.

    The content of those in `staying` is still on the server afterwards, for someone else or under another name.
    `going` leaves the disk, and may include what others made from a published upload.
    `models` that were trained on it stay, as they hold none of its sentences and may have taken days.
    """

    person: str
    chosen: Sequence[stored.Item]
    made: Sequence[stored.Item]
    staying: Collection[str]
    going: Sequence[stored.Item]
    models: Sequence[stored.Item]

    def carry_out(self) -> None:
        for item in sorted(self.going, key=lambda item: [item.kind != kind for kind in _FIRST_TO_GO]):
            _delete(item)
            holdings.forget([item.id])
        if any(item.kind == "upload" for item in self.going):
            for model in self.models:  # whose own folder may have the hashes of its names
                for hashes in list(home("models").joinpath(model.id.removeprefix("model:")).rglob("training-*.npy")):
                    hashes.unlink()
        for item in (*self.chosen, *self.made):
            if item.kind == "job":
                asking.withdraw(self.person, item.id.removeprefix("job:"))
            holdings.release([item.id], self.person)
        for folder in (home(), home("tagged"), home("uploads")):  # where a killed job leaves rows
            remove_leftovers(folder)
        if any(item.kind == "job" for item in self.going):
            with queue.database() as connection:
                connection.execute("VACUUM")  # SQLite keeps the space otherwise


def deletion_of(ids: Sequence[str], person: str = OWNER) -> Deletion:
    """The owner deletes for everyone. What a visitor deletes stays for others who have stored the same."""
    stored.inherit()
    items, held = {item.id: item for item in stored.items(with_active=True, person=person)}, holdings.all_holders()
    own = {thing for thing in items if person == OWNER or person in held[thing]}
    for wanted in ids:
        if wanted not in own:
            raise InputError(
                "Nothing stored has the id {id}. Take one from the list of what is stored.", id=wanted[:80]
            )
    roots = [*ids, *(reading for thing in ids for reading in uploads.other_readings(thing) if reading in own)]
    roots += [reading for thing in ids for reading in uploads.refused_readings(thing)]
    reached = [thing for thing in _with_all_made_from(roots) if thing in items]
    models = [thing for thing in reached if items[thing].kind == "model" and thing not in ids]
    given_up = [thing for thing in reached if thing in own and thing not in models]
    alone = {thing for thing in given_up if person == OWNER or held[thing] == {person}}
    unclaimed = set(_with_all_made_from(alone))
    going = alone | {thing for thing in unclaimed if thing in items and not _outlives(thing, unclaimed)}
    return Deletion(
        person,
        chosen=[items[thing] for thing in given_up if thing in ids],
        made=[items[thing] for thing in given_up if thing not in ids],
        staying=(set(given_up) - going) | uploads.sharing_files_with_others(going),
        going=[items[thing] for thing in reached if thing in going],
        models=[items[thing] for thing in models],
    )


def _outlives(thing: str, going: set[str]) -> bool:
    """Equal sentences share one scan or tagged file, which stays for whoever made it from a file of their own."""
    sources = [source for source in holdings.sources_of(thing) if not source.startswith("job:")]
    return thing.startswith("model:") or (thing.startswith(("scan:", "tagged:")) and not going.issuperset(sources))


def _with_all_made_from(roots: Iterable[str]) -> list[str]:
    """At any remove. A job is only the record of some work, and deleting it leaves the scan or file that it made."""
    found = list(dict.fromkeys(roots))
    for source in found:
        if not source.startswith("job:"):
            found += [thing for thing in holdings.made_from(source) if thing not in found]
    return found


def _delete(item: stored.Item) -> None:
    name = item.id.partition(":")[2]
    for thing in holdings.made_from(item.id):
        if thing.startswith("unfinished:"):  # the steps of a study that was cut short, which no list shows
            shutil.rmtree(home("unfinished") / thing.removeprefix("unfinished:"), ignore_errors=True)
            holdings.forget([thing])
    if item.kind == "job":
        asking.forget(name)
    elif item.path is None:
        registry.remove(name)
    elif _is_being_written(item.kind, item.path):
        raise InputError("A job is still writing {name}. Cancel it first.", name=name)
    elif item.kind == "model":
        _delete_model(item.path)
    elif item.kind == "upload":
        uploads.delete_upload(item.id)
    elif item.path.is_dir():
        shutil.rmtree(item.path)
    else:
        item.path.unlink()


def _is_being_written(kind: str, folder: Path) -> bool:
    if kind == "model" and (folder / CHECKPOINTS / RECORD).exists():
        return not is_free(FileLock(folder / CHECKPOINTS / "lock"))
    return kind == "scan" and any(job.status.scan == folder.name for job in queue.active())


def _delete_model(folder: Path) -> None:
    for name in registry.names():
        other = registry.readable(name)
        if other and other.adapter and other.base and Path(other.base).resolve() == folder.resolve():
            raise InputError(
                "{adapter} is an adapter over {name}, and would stop working. Delete that one first.",
                adapter=name,
                name=folder.name,
            )
    _forget_entries(folder)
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


def _forget_entries(folder: Path) -> None:
    """Its atlases, where it lay as a base, and where its own base lies, unless another model needs that."""
    name = registry.listed_name(str(folder))
    for model in [name, *(registry.listed_name(str(step)) for step in folder.glob(f"{CHECKPOINTS}/checkpoint-*"))]:
        atlases.forget(model)
    bases = {other.name: other.base for other in map(registry.readable, registry.names()) if other}
    forget_bases({str(folder.resolve()), *({bases.pop(name, None)} - set(bases.values()))})
