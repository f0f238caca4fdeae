"""Jobs as people ask for them. Equal orders share one job, which runs for as long as anyone still wants it."""

from collections.abc import Sequence
from dataclasses import replace

from kattn_core.jobs import queue
from kattn_core.jobs.order import Order
from kattn_core.store import holdings
from kattn_core.store.holdings import EVERYONE


def ask(person: str, kind: str, title: str, order: Order, lane: str) -> None:
    job_id = queue.job_id(kind, order)
    if not ((job := queue.get(job_id)) and job.active):
        holdings.forget([_wish(job_id)])  # those who wanted an earlier run have not asked for this one
    join(person, job_id, order)
    queue.submit(kind, title, order, lane)


def join(person: str, job_id: str, order: Order) -> None:
    holdings.give([_wish(job_id)], person)
    holdings.tie(queue.thing_of(job_id), *order.things)
    share(queue.thing_of(job_id), person)


def share(thing: str, person: str) -> None:
    """A job comes with what it has stored, such as its scan."""
    holdings.give([thing], person)  # first, so that what its worker stores meanwhile is given too
    holdings.give(products(thing), person)


def products(thing: str) -> list[str]:
    return holdings.made_from(thing) if thing.startswith("job:") else []


def record_product(job: queue.Job, product: str) -> None:
    holdings.tie(product, job.thing, *job.request.things)
    holdings.give([product], *holdings.holders(job.thing))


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


def publish(things: Sequence[str], is_public: bool) -> None:
    everything = [each for thing in things for each in (thing, *products(thing))]
    if is_public:
        holdings.give(everything, holdings.OWNER, EVERYONE)
    else:
        holdings.release(everything, EVERYONE)


def forget(job_id: str) -> None:
    """Stop a job for everyone, and remove it."""
    queue.cancel(job_id)
    queue.forget(job_id)
    holdings.forget([_wish(job_id)])


def _wish(job_id: str) -> str:
    return f"wish:{job_id}"
