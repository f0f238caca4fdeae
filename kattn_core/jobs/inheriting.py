"""What nobody holds is the owner's: what commands store, and everything if holdings.sqlite is missing."""

import sqlite3
from contextlib import suppress
from pathlib import PurePath

from kattn_core.base.errors import InputError
from kattn_core.jobs import asking, queue
from kattn_core.jobs.stored import stored_things
from kattn_core.scans.repository import kept_manifests
from kattn_core.store import holdings

_OWNERS_FILES = "files:of the owner"  # a source that no visitor can delete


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
