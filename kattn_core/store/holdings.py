"""Whose each stored thing is, and what it was made from.

A thing is named KIND:NAME, and lies at KINDs/NAME under KATTN_HOME, unless it is a job. Several people may hold one
thing, since equal work is stored once. Code that stores something for a person calls `give`, and `tie` if it was made
from an upload. What a job writes is given and tied for it.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from kattn_core.base.wording import Message
from kattn_core.store.sqlite import transaction
from kattn_core.store.storage import home

OWNER = "owner"  # who sees everything, held or not
EVERYONE = "everyone"  # holds what the owner has published
VERSION = 1
_LOSS = Message("nothing is lost, but all that visitors have stored becomes the owner's.")


def thing_at(path: Path) -> str | None:
    """The thing that a file under KATTN_HOME belongs to."""
    parts = path.relative_to(home()).parts if path.is_relative_to(home()) else ()
    return f"{parts[0].removesuffix('s')}:{parts[1]}" if len(parts) > 1 and not parts[1].startswith(".") else None


def give(things: Iterable[str], *people: str) -> None:
    with _database() as connection:
        pairs = [(thing, person) for thing in things for person in people]
        connection.executemany("INSERT OR IGNORE INTO holds VALUES (?, ?)", pairs)


def release(things: Iterable[str], person: str) -> None:
    with _database() as connection:
        connection.executemany(
            "DELETE FROM holds WHERE thing = ? AND person = ?", [(thing, person) for thing in things]
        )


def holders(thing: str) -> set[str]:
    return set(_column("SELECT person FROM holds WHERE thing = ?", thing))


def all_holders() -> defaultdict[str, set[str]]:
    by_thing = defaultdict[str, set[str]](set)
    with _database() as connection:
        for thing, person in connection.execute("SELECT thing, person FROM holds"):
            by_thing[thing].add(person)
    return by_thing


def seen_by(person: str, things: Iterable[str]) -> list[str]:
    if person == OWNER:
        return list(things)
    held = set(_column("SELECT thing FROM holds WHERE person IN (?, ?)", person, EVERYONE))
    return [thing for thing in things if thing in held]


def tie(thing: str, *sources: str) -> None:
    """Say that `thing` was made from `sources`, and so goes when one of them is deleted."""
    with _database() as connection:
        connection.executemany("INSERT OR IGNORE INTO ties VALUES (?, ?)", [(source, thing) for source in sources])


def made_from(source: str) -> list[str]:
    return _column("SELECT thing FROM ties WHERE source = ? ORDER BY rowid", source)


def sources_of(thing: str) -> list[str]:
    return _column("SELECT source FROM ties WHERE thing = ? ORDER BY rowid", thing)


def forget(things: Iterable[str]) -> None:
    """After they are deleted."""
    with _database() as connection:
        for thing in things:
            connection.execute("DELETE FROM holds WHERE thing = ?", (thing,))
            connection.execute("DELETE FROM ties WHERE ? IN (source, thing)", (thing,))


def _column(statement: str, *values: str) -> list[str]:
    with _database() as connection:
        return [value for [value] in connection.execute(statement, values)]


def _create(connection: sqlite3.Connection, version: int) -> None:
    connection.execute("CREATE TABLE IF NOT EXISTS holds (thing TEXT, person TEXT, PRIMARY KEY (thing, person))")
    connection.execute("CREATE TABLE IF NOT EXISTS ties (source TEXT, thing TEXT, PRIMARY KEY (source, thing))")


_database = partial(transaction, "holdings.sqlite", VERSION, _create, _LOSS)
