"""One person's decisions on one corpus, saved as they are made. A sentence is known by its text."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from os.path import getmtime
from pathlib import Path
from typing import Literal

from filelock import FileLock

from kattn_core.base.messages import InputError, Message
from kattn_core.base.result import from_stored, to_stored
from kattn_core.corpora.options import ReadOptions
from kattn_core.corpora.writers import write_sentences
from kattn_core.jobs.uploads import UPLOAD, find_upload, keep_upload, other_readings
from kattn_core.store import holdings
from kattn_core.store.sqlite import transaction
from kattn_core.store.storage import digest, home, read_json
from kattn_core.text.mending import NO_NAME, Rule
from kattn_core.text.sentence import Sentence, Span

VERSION = 3
_UNDO_STEPS = 200
_TABLES = (
    "decisions (text TEXT PRIMARY KEY, state TEXT, added_types INTEGER, whole TEXT)",
    "types (name TEXT)",
    "rules (whole TEXT)",
    "undo_steps (step TEXT)",
    "actions (id TEXT PRIMARY KEY)",
    "latest_source (name TEXT)",
)
_LOSS = Message("the decisions of that review are lost.")


@dataclass(frozen=True)
class Decision:
    """Only a sentence that is "done" counts as labelled. `added_types` is how many the review had by then.

    One that `is_as_proposed` was only put off or undone, so its names still follow the rules.
    """

    spans: tuple[Span, ...]
    state: Literal["open", "later", "done"] = "open"
    id: str = ""
    added_types: int = 0
    is_as_proposed: bool = False


@dataclass(frozen=True)
class Snapshot:
    """The added types, some decisions, and the rules if a step changed those, as they once stood."""

    types: tuple[str, ...]
    decisions: dict[str, Decision]
    rules: tuple[Rule, ...] | None = field(default=None, kw_only=True)


class Review:
    """A step reads and writes only its own rows. Decisions are listed with the latest last."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute

    @property
    def types(self) -> tuple[str, ...]:
        """Those that the reviewer added."""
        return tuple(name for [name] in self._run("SELECT name FROM types ORDER BY rowid"))

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The latest first, so that it wins."""
        return tuple(Rule(**json.loads(whole)) for [whole] in self._run("SELECT whole FROM rules ORDER BY rowid"))

    @property
    def undo_count(self) -> int:
        return int(self._run("SELECT count(*) FROM undo_steps").fetchone()[0])

    def count(self, state: str) -> int:
        return int(self._run("SELECT count(*) FROM decisions WHERE state = ?", (state,)).fetchone()[0])

    def texts(self, state: str) -> list[str]:
        return [text for [text] in self._run("SELECT text FROM decisions WHERE state = ? ORDER BY rowid", (state,))]

    def decision(self, text: str) -> Decision | None:
        row = self._run("SELECT whole FROM decisions WHERE text = ?", (text,)).fetchone()
        return from_stored(json.loads(row[0]), Decision) if row else None

    def done_before(self, added_type: str) -> list[str]:
        """The sentences that were accepted when nobody was looking for this type yet."""
        query = "SELECT text FROM decisions WHERE state = 'done' AND added_types <= ? ORDER BY rowid"
        return [text for [text] in self._run(query, (self.types.index(added_type),))]

    def is_first_sight(self, action_id: str) -> bool:
        """A browser sends an action until it is answered, and it must be taken only once."""
        return self._run("INSERT OR IGNORE INTO actions VALUES (?)", (action_id,)).rowcount == 1

    def decide(self, text: str, proposed: Decision, wanted: Decision, new_type: str | None = None) -> None:
        """`proposed` is what the sentence came with."""
        earlier = self.decision(text) or proposed
        if earlier.is_as_proposed:  # under the rules as they are now
            earlier = replace(proposed, state=earlier.state)
        self.remember(Snapshot(self.types, {text: earlier}))
        types = tuple(dict.fromkeys(filter(None, [*self.types, new_type])))
        self.put(Snapshot(types, {text: replace(wanted, added_types=len(types))}))

    def reopen(self, texts: Sequence[str]) -> None:
        earlier = {text: decision for text in texts if (decision := self.decision(text))}
        self.remember(Snapshot(self.types, earlier))
        self.put(Snapshot(self.types, {text: replace(earlier[text], state="open") for text in reversed(earlier)}))

    def change_rules(self, rules: Iterable[Rule], decisions: dict[str, Decision]) -> None:
        """In one step with the `decisions` that they change."""
        earlier = {text: decision for text in decisions if (decision := self.decision(text))}
        self.remember(Snapshot(self.types, earlier, rules=self.rules))
        self.put(Snapshot(self.types, decisions, rules=tuple(rules)))

    def last_correction(self, text: str) -> Span | None:
        """The name that the last step marked in this sentence, or else the one that it removed, as no name."""
        step, now = self._last_step(), self.decision(text)
        if step is None or now is None or text not in step.decisions or step.rules is not None:
            return None
        before, after = set(step.decisions[text].spans), set(now.spans)
        return min(after - before or {replace(span, type=NO_NAME) for span in before - after}, default=None)

    def undo(self) -> None:
        if step := self._last_step():
            self._run("DELETE FROM undo_steps WHERE rowid = (SELECT max(rowid) FROM undo_steps)")
            self.put(step)

    def _last_step(self) -> Snapshot | None:
        row = self._run("SELECT step FROM undo_steps ORDER BY rowid DESC").fetchone()
        return from_stored(json.loads(row[0]), Snapshot) if row else None

    def remember(self, step: Snapshot) -> None:
        """What the next undo goes back to."""
        number = self._run("INSERT INTO undo_steps VALUES (?)", (_written(step),)).lastrowid
        self._run("DELETE FROM undo_steps WHERE rowid + ? <= ?", (_UNDO_STEPS, number))

    def put(self, snapshot: Snapshot) -> None:
        self._run("DELETE FROM types")
        for name in snapshot.types:
            self._run("INSERT INTO types VALUES (?)", (name,))
        if snapshot.rules is not None:
            self._run("DELETE FROM rules")
            for rule in snapshot.rules:
                self._run("INSERT INTO rules VALUES (?)", (_written(rule),))
        for text, decision in snapshot.decisions.items():
            row = text, decision.state, decision.added_types, _written(decision)
            self._run("INSERT OR REPLACE INTO decisions VALUES (?, ?, ?, ?)", row)


@contextmanager
def reading(person: str, source: str) -> Iterator[Review]:
    """The review so far. Nothing is stored for one that hasn't begun."""
    _upgrade(person, source)
    if (folder := _folder(person, source)).exists():
        with _database(folder) as connection:
            yield Review(connection)
    else:
        with closing(sqlite3.connect(":memory:")) as connection:
            _create(connection, 0)
            yield Review(connection)


@contextmanager
def editing(person: str, source: str) -> Iterator[Review]:
    """All of the block is saved when it ends, or none. A review is the person's alone, and goes with its upload."""
    _upgrade(person, source)
    with _writing(person, source) as review:
        yield review


def as_file(person: str, source: str) -> str:
    """The reviewed sentences alone, as JSON Lines."""
    with reading(person, source) as review:
        done = [Sentence(text, kept.spans, kept.id) for text in review.texts("done") if (kept := review.decision(text))]
    return write_sentences(done, "jsonl")


def keep_for_training(person: str, source: str, name: str) -> str:
    """The sentences reviewed so far as an upload, which later decisions don't change under a run."""
    return keep_from_review(person, source, (name, as_file(person, source).encode()), ReadOptions())


def keep_from_review(person: str, source: str, file: tuple[str, bytes], options: ReadOptions) -> str:
    """As an upload that is the person's alone, and goes with the review."""
    upload = keep_upload([file], options)
    holdings.give([upload], person)
    holdings.tie(upload, _thing(_folder(person, source)), *_uploads_among(source))
    return upload


def reviewed_source(person: str, upload: str) -> str | None:
    """The corpus whose review this person made the upload from, if they did."""
    for thing in holdings.sources_of(upload):
        path = home("reviews") / thing.removeprefix("review:")
        if thing.startswith("review:") and person in holdings.holders(thing) and path.exists():
            return source_of(path)
    return None


def source_of(path: Path) -> str:
    """The corpus that a stored review is of."""
    if path.is_file():
        return _read_version_1(path).source
    with _database(path) as connection:
        return "".join(name for [name] in connection.execute("SELECT name FROM latest_source"))


@contextmanager
def _writing(person: str, source: str) -> Iterator[Review]:
    folder = _folder(person, source)
    holdings.give([_thing(folder)], person)
    holdings.tie(_thing(folder), *_uploads_among(source))
    folder.mkdir(exist_ok=True)
    with _database(folder) as connection:
        connection.execute("DELETE FROM latest_source")  # a write, so other tabs wait from here on
        connection.execute("INSERT INTO latest_source VALUES (?)", (source,))
        yield Review(connection)


def _folder(person: str, source: str) -> Path:
    """An upload has one review, however its files are read."""
    upload, split = find_upload(source), source.partition("::")[2]
    return home("reviews") / digest([person, upload.files, split] if upload else [person, source])


def _thing(path: Path) -> str:
    return f"review:{path.name}"


def _uploads_among(source: str) -> list[str]:
    return [source.partition("::")[0]] if source.startswith(UPLOAD) else []


def _written(value: Decision | Snapshot | Rule) -> str:
    return json.dumps(to_stored(value), ensure_ascii=False)


def _database(folder: Path) -> AbstractContextManager[sqlite3.Connection]:
    return transaction(f"reviews/{folder.name}/decisions.sqlite", VERSION, _create, _LOSS)


def _create(connection: sqlite3.Connection, version: int) -> None:
    for table in _TABLES:
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
    connection.execute("CREATE INDEX IF NOT EXISTS by_state ON decisions (state)")


@dataclass(frozen=True)
class _Version1(Snapshot):
    source: str
    undo_steps: list[Snapshot]


def _upgrade(person: str, source: str) -> None:
    """Version 1 was a JSON file for each way of reading an upload. They become one review, the newest first."""
    _, mark, split = source.partition("::")
    sources = [source, *(other + mark + split for other in other_readings(source))]
    paths = [home("reviews") / f"{digest([person, each])}.json" for each in sources]
    with FileLock(home() / "reviews.lock"):
        for path in sorted(filter(Path.exists, paths), key=getmtime, reverse=True):
            old = _read_version_1(path)
            with _writing(person, old.source) as review:
                _merge(old, review)
            for upload in holdings.made_from(_thing(path)):
                holdings.tie(upload, _thing(_folder(person, source)))
            path.unlink()
            holdings.forget([_thing(path)])


def _read_version_1(path: Path) -> _Version1:
    stored = read_json(path, 1)
    try:
        return from_stored(stored, _Version1)
    except Exception as error:  # cattrs raises whatever the wrong value leads to
        raise InputError(
            "{file} in KATTN_HOME is damaged. Restore it from a copy.", file=f"reviews/{path.name}"
        ) from error


def _merge(old: _Version1, review: Review) -> None:
    """A decision that is there already stays, unless only the old one accepts its sentence."""
    if not review.undo_count:
        for step in old.undo_steps:
            review.remember(step)
    types, added = tuple(dict.fromkeys([*review.types, *old.types])), {}
    for text, decision in old.decisions.items():
        kept = review.decision(text)
        if kept is None or (decision.state == "done" and kept.state != "done"):
            looked_for = takewhile(old.types[: decision.added_types].__contains__, types)
            added[text] = replace(decision, added_types=len(list(looked_for)))
    review.put(Snapshot(types, added))
