"""Deleting what is stored, with all that was made from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kattn_core.base.errors import InputError
from kattn_core.jobs import asking, stored
from kattn_core.jobs.database import database
from kattn_core.jobs.inheriting import inherit
from kattn_core.jobs.uploads import other_readings
from kattn_core.store import holdings
from kattn_core.store.holdings import OWNER


@dataclass(frozen=True)
class Deletion:
    """What a person has `chosen`, and what was `made` from it and goes too.

    `models` that were trained on it stay, as they hold none of its sentences and may have taken days.
    """

    person: str
    chosen: Sequence[stored.Item]
    made: Sequence[stored.Item]
    models: Sequence[stored.Item]

    def carry_out(self) -> None:
        """The owner deletes for everyone. What a visitor deletes stays for others who have stored the same."""
        going = [*self.chosen, *self.made] if self.person == OWNER else self._given_up()
        for item in sorted(going, key=lambda item: item.kind != "job"):  # jobs first, so that none writes on
            item.delete()
        holdings.forget(item.id for item in going)
        if any(item.kind == "job" for item in going):
            with database() as connection:
                connection.execute("VACUUM")  # SQLite keeps the space otherwise

    def _given_up(self) -> list[stored.Item]:
        """Let go of it all, and give what nobody else has a claim to."""
        held, listed = holdings.all_holders(), {item.id for item in (*self.chosen, *self.made)}
        for item in (*self.chosen, *self.made):
            if item.kind == "job":
                asking.withdraw(self.person, item.id.removeprefix("job:"))
        alone = {thing for thing in listed if held[thing] <= {self.person}}
        unclaimed = alone | {thing for thing in _made_from(alone) if not _outlives(thing, alone)}
        holdings.release(listed - unclaimed, self.person)
        return [item for item in stored.items(with_active=True) if item.id in unclaimed]


def _outlives(thing: str, going: set[str]) -> bool:
    """Equal sentences share one scan, which stays for whoever made it from a file of their own."""
    other_sources = [source for source in holdings.sources_of(thing) if not source.startswith("job:")]
    return thing.startswith("model:") or (not thing.startswith("job:") and not going.issuperset(other_sources))


def deletion_of(ids: Sequence[str], person: str = OWNER) -> Deletion:
    inherit()
    known = {item.id: item for item in stored.items(with_active=True)}
    if person != OWNER:
        held = holdings.all_holders()
        known = {thing: item for thing, item in known.items() if person in held[thing]}
    for wanted in ids:
        if wanted not in known:
            raise InputError(
                "Nothing stored has the id {id}. Take one from the list of what is stored.", id=wanted[:80]
            )
    readings = [reading for thing in ids for reading in other_readings(thing) if reading in known]
    made = [known[thing] for thing in dict.fromkeys([*readings, *_made_from([*ids, *readings])]) if thing in known]
    made = [item for item in made if item.id not in ids]
    return Deletion(
        person,
        [known[thing] for thing in dict.fromkeys(ids)],
        made=[item for item in made if item.kind != "model"],
        models=[item for item in made if item.kind == "model"],
    )


def _made_from(sources: Iterable[str]) -> list[str]:
    """At any remove. A job is only the record of some work, and deleting it leaves the scan or file that it made."""
    made, waiting = list[str](), list(sources)
    while waiting:
        if not (source := waiting.pop(0)).startswith(("job:", "model:")):
            new = [thing for thing in holdings.made_from(source) if thing not in made]
            made += new
            waiting += new
    return made
