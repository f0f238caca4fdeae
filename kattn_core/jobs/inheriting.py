"""What nobody holds is the owner's: all that an earlier release stored, and what commands have stored since."""

import sqlite3
from contextlib import suppress
from pathlib import PurePath

from kattn_core.jobs import asking, queue
from kattn_core.jobs.stored import stored_things
from kattn_core.scans.repository import kept_manifests
from kattn_core.store import holdings
from kattn_core.store.sqlite import DamagedDatabase

_OWNERS_FILES = "files:of the owner"  # a source that no visitor can delete


def inherit() -> None:
    """Call it before giving anything to a visitor, who would otherwise be its only holder, and able to delete it."""
    with suppress(sqlite3.OperationalError):  # a full disk must not stand in the way of deleting
        held = holdings.all_holders()
        with suppress(DamagedDatabase):  # whoever runs a job is told
            if jobs := [job for job in queue.everything() if job.thing not in held]:
                _inherit_jobs(jobs)
        for thing in set(stored_things()) - held.keys():
            holdings.tie(thing, _OWNERS_FILES)
            holdings.give([thing], holdings.OWNER)


def _inherit_jobs(jobs: list[queue.Job]) -> None:
    """A comparison didn't say which scans it had made, but its title has their corpus and their count."""
    named = {job.status.scan for job in queue.everything()}
    scans = {
        f"scan:{folder.name}": f"{manifest.data} ({manifest.sentences:,})"
        for folder, manifest in kept_manifests()
        if folder.name not in named
    }
    for job in jobs:
        asking.join(holdings.OWNER, job.id, job.request)
        for product in (*_named_products(job), *(scan for scan, corpus in scans.items() if corpus in job.title)):
            asking.record_product(job, product)


def _named_products(job: queue.Job) -> list[str]:
    if job.state == "done" and job.kind == "tag":
        return [f"tagged:{PurePath(job.stored_result()['path']).name}"]
    if job.state == "done" and job.kind == "train":
        return [f"model:{PurePath(job.stored_result().get('name', '')).name}"]
    return [f"scan:{job.status.scan}"] if job.status.scan else []
