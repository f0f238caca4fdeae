"""Jobs as people ask for them. Equal orders share one job, which runs for as long as anyone still wants it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from kattn_core.jobs import queue
from kattn_core.jobs.queue import Order
from kattn_core.store import holdings
from kattn_core.studies.table import DATA


def ask(person: str, kind: str, title: str, order: Order, lane: str) -> None:
    job_id = queue.job_id(kind, order)
    if not ((job := queue.get(job_id)) and job.active):
        holdings.forget([_wish(job_id)])  # those who wanted an earlier run have not asked for this one
    holdings.give([_wish(job_id)], person)
    # To open a file is only to look at it, so its preview is for those who have the file.
    people = holdings.holders(order.things[0]) if kind == DATA.name and order.things else {person}
    thing = queue.thing_of(job_id)
    holdings.tie(thing, *order.things)
    holdings.give([thing], *people)  # first, so that what its worker stores meanwhile is given too
    holdings.give(_products([thing]), *people)
    queue.submit(kind, title, order, lane)


def record_product(job: queue.Job, product: str) -> None:
    """To add to a thing, as a placebo to a scan or a character head to a model, is not to have made it."""
    if product not in (*job.request.things, f"model:{PurePath(job.request.model or '').name}"):
        holdings.tie(product, job.thing)
        holdings.give([product], *holdings.holders(job.thing))
    holdings.tie(product, *(source for source in job.request.things if source != product))


def withdraw(person: str, job_id: str) -> None:
    """Cancel it for this person, and stop it if they were the last who wanted it."""
    if person in wanting(job_id):
        holdings.release([_wish(job_id)], person)
        if not wanting(job_id):
            queue.cancel(job_id)


def wanting(job_id: str) -> set[str]:
    return holdings.holders(_wish(job_id))


def as_seen_by(person: str, job: queue.Job) -> queue.Job:
    """One that runs on for others is cancelled for someone who has withdrawn."""
    has_withdrawn = job.active and person in holdings.holders(job.thing) - wanting(job.id)
    return replace(job, state="cancelled") if has_withdrawn else job


def jobs_of(person: str) -> Sequence[queue.Job]:
    """Their own and the published ones. The owner sees all, as they really stand."""
    jobs = {job.thing: job for job in queue.everything()}
    listed = [jobs[thing] for thing in holdings.seen_by(person, jobs)]
    return listed if person == holdings.OWNER else [as_seen_by(person, job) if job.active else job for job in listed]


def publish(things: Sequence[str]) -> None:
    """A job comes with what it has stored, such as its scan."""
    holdings.publish([*things, *_products(things)])


def unpublish(things: Sequence[str]) -> None:
    """With the jobs that made them, whose results show the same."""
    jobs = [source for thing in things for source in holdings.sources_of(thing) if source.startswith("job:")]
    holdings.unpublish([*things, *_products(things), *jobs])


def forget(job_id: str) -> None:
    """Stop a job for everyone, and remove it."""
    queue.cancel(job_id)
    queue.forget(job_id)
    holdings.forget([_wish(job_id)])


def _products(things: Sequence[str]) -> list[str]:
    return [product for thing in things if thing.startswith("job:") for product in holdings.made_from(thing)]


def _wish(job_id: str) -> str:
    return f"wish:{job_id}"
