"""Whose each stored thing is, what it was made from, and whether it is published.

A thing is named KIND:NAME, and lies at KINDs/NAME under KATTN_HOME, unless it is a job. Several people may hold one
thing, since equal work is stored once. Code that stores something for a person calls `give`, and `tie` if it was made
from an upload. What a job writes is given and tied for it. Neither publishing nor looking gives anything to anyone.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from kattn_core.base.messages import Message
from kattn_core.store.sqlite import transaction
from kattn_core.store.storage import home

OWNER = "owner"  # who sees everything, held or not
VERSION = 2
_LOSS = Message(
    "all that visitors have stored then becomes the owner's, their models are open to everyone, and deleting an upload "
    "leaves what was made from it before."
)


def thing_at(path: Path) -> str | None:
    """The thing that a file under KATTN_HOME belongs to."""
    parts = path.relative_to(home()).parts if path.is_relative_to(home()) else ()
    return f"{parts[0].removesuffix('s')}:{parts[1]}" if len(parts) > 1 and not parts[1].startswith(".") else None


def give(things: Iterable[str], *people: str) -> None:
    _for_each("INSERT OR IGNORE INTO holds VALUES (?, ?)", [(thing, person) for thing in things for person in people])


def release(things: Iterable[str], person: str) -> None:
    _for_each("DELETE FROM holds WHERE thing = ? AND person = ?", [(thing, person) for thing in things])


def holders(thing: str) -> set[str]:
    return set(_column("SELECT person FROM holds WHERE thing = ?", thing))


def all_holders() -> defaultdict[str, set[str]]:
    by_thing = defaultdict[str, set[str]](set)
    with _database() as connection:
        for thing, person in connection.execute("SELECT thing, person FROM holds"):
            by_thing[thing].add(person)
    return by_thing


def publish(things: Iterable[str]) -> None:
    _for_each("INSERT OR IGNORE INTO published VALUES (?)", [(thing,) for thing in things])


def unpublish(things: Iterable[str]) -> None:
    _for_each("DELETE FROM published WHERE thing = ?", [(thing,) for thing in things])


def published() -> set[str]:
    return set(_column("SELECT thing FROM published"))


def seen_by(person: str, things: Iterable[str]) -> list[str]:
    if person == OWNER:
        return list(things)
    seen = set(_column("SELECT thing FROM holds WHERE person = ? UNION SELECT thing FROM published", person))
    return [thing for thing in things if thing in seen]


def tie(thing: str, *sources: str) -> None:
    """Say that `thing` was made from `sources`, and so goes when one of them is deleted."""
    _for_each("INSERT OR IGNORE INTO ties VALUES (?, ?)", [(source, thing) for source in sources])


def made_from(source: str) -> list[str]:
    return _column("SELECT thing FROM ties WHERE source = ? ORDER BY rowid", source)


def sources_of(thing: str) -> list[str]:
    return _column("SELECT source FROM ties WHERE thing = ? ORDER BY rowid", thing)


def forget(things: Iterable[str]) -> None:
    """After they are deleted."""
    with _database() as connection:
        for thing in things:
            connection.execute("DELETE FROM holds WHERE thing = ?", (thing,))
            connection.execute("DELETE FROM published WHERE thing = ?", (thing,))
            connection.execute("DELETE FROM ties WHERE ? IN (source, thing)", (thing,))


def _column(statement: str, *values: str) -> list[str]:
    with _database() as connection:
        return [value for [value] in connection.execute(statement, values)]


def _for_each(statement: str, rows: Iterable[tuple[str, ...]]) -> None:
    with _database() as connection:
        connection.executemany(statement, rows)


def _upgrade(connection: sqlite3.Connection, version: int) -> None:
    connection.execute("CREATE TABLE IF NOT EXISTS holds (thing TEXT, person TEXT, PRIMARY KEY (thing, person))")
    connection.execute("CREATE TABLE IF NOT EXISTS ties (source TEXT, thing TEXT, PRIMARY KEY (source, thing))")
    connection.execute("CREATE TABLE published (thing TEXT PRIMARY KEY)")
    # In version 1, Publish gave a thing to "everyone" and the owner, and a look gave a result to whoever looked. Such
    # holds can't be told from true ones, but come after the first. So a later one stays only if it is a visitor's, who
    # could have made the thing from files of their own. Adding a placebo also counted as making its scan.
    connection.execute("INSERT INTO published SELECT thing FROM holds WHERE person = 'everyone'")
    connection.execute("DELETE FROM holds WHERE person = 'everyone'")
    doubtful = """DELETE FROM holds AS late
        WHERE thing NOT LIKE 'wish:%' AND rowid > (SELECT min(rowid) FROM holds WHERE thing = late.thing)
        AND (person = 'owner' OR thing IN (SELECT thing FROM ties WHERE source NOT LIKE 'job:%') AND NOT EXISTS (
            SELECT 1 FROM ties JOIN holds ON holds.thing = ties.source AND holds.person = late.person
            WHERE ties.thing = late.thing AND source != late.thing AND source NOT LIKE 'job:%'))"""
    while connection.execute(doubtful).rowcount:
        pass
    connection.execute(
        "DELETE FROM ties WHERE thing LIKE 'scan:%' AND (thing, source) IN (SELECT source, thing FROM ties)"
    )


_database = partial(transaction, "holdings.sqlite", VERSION, _upgrade, _LOSS)
