"""One person's decisions on one corpus, saved as they are made. A sentence is known by its text."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from filelock import FileLock

from kattn_core.base.errors import InputError
from kattn_core.base.serialization import from_stored, to_stored
from kattn_core.corpora import ReadOptions, write_sentences
from kattn_core.jobs.uploads import UPLOAD, keep_upload
from kattn_core.store import holdings
from kattn_core.store.storage import digest, home, read_json, write_json
from kattn_core.text.sentence import Sentence, Span

VERSION = 1
_UNDO_STEPS = 200


@dataclass(frozen=True)
class Decision:
    """Only a sentence that is "done" counts as labelled. `added_types` is how many the review had by then."""

    spans: tuple[Span, ...]
    state: Literal["open", "later", "done"] = "open"
    id: str = ""
    added_types: int = 0


@dataclass(frozen=True)
class UndoStep:
    """What one decision replaced."""

    types: tuple[str, ...]
    decisions: dict[str, Decision]


@dataclass
class Review:
    """`types` are those that the reviewer added. `decisions` have the latest last.

    `answered` holds the number of each browser tab's last action, so that one sent again is not taken twice.
    """

    source: str
    version: int = VERSION
    types: tuple[str, ...] = ()
    decisions: dict[str, Decision] = field(default_factory=dict)
    undo_steps: list[UndoStep] = field(default_factory=list)
    answered: dict[str, int] = field(default_factory=dict)

    def texts(self, state: str) -> list[str]:
        return [text for text, decision in self.decisions.items() if decision.state == state]

    def decide(self, text: str, proposed: Decision, wanted: Decision, new_type: str | None = None) -> None:
        """`proposed` is what the sentence came with."""
        self._remember({text: self.decisions.get(text, proposed)})
        self.types = tuple(dict.fromkeys(filter(None, [*self.types, new_type])))
        self._put({text: replace(wanted, added_types=len(self.types))})

    def reopen(self, texts: list[str]) -> None:
        self._remember({text: self.decisions[text] for text in texts})
        self._put({text: replace(self.decisions[text], state="open") for text in reversed(texts)})

    def undo(self) -> None:
        if self.undo_steps:
            step = self.undo_steps.pop()
            self.types = step.types
            self._put(step.decisions)

    def done_before(self, added_type: str) -> list[str]:
        """The sentences that were accepted when nobody was looking for this type yet."""
        return [text for text in self.texts("done") if added_type not in self.types[: self.decisions[text].added_types]]

    def as_file(self) -> str:
        """The reviewed sentences alone, as JSON Lines."""
        done = {text: self.decisions[text] for text in self.texts("done")}
        return write_sentences([Sentence(text, kept.spans, kept.id) for text, kept in done.items()], "jsonl")

    def _remember(self, decisions: dict[str, Decision]) -> None:
        self.undo_steps = [*self.undo_steps, UndoStep(self.types, decisions)][-_UNDO_STEPS:]

    def _put(self, decisions: Mapping[str, Decision]) -> None:
        earlier = {text: decision for text, decision in self.decisions.items() if text not in decisions}
        self.decisions = {**earlier, **decisions}


def open_review(person: str, source: str) -> Review:
    path = _path(person, source)
    return read_review(path) if path.exists() else Review(source)


def read_review(path: Path) -> Review:
    stored = read_json(path, VERSION)
    try:
        return from_stored(stored, Review)
    except Exception as error:  # cattrs raises whatever the wrong value leads to
        raise InputError(
            "{file} in KATTN_HOME is damaged. Restore it from a copy.", file=f"reviews/{path.name}"
        ) from error


@contextmanager
def editing(person: str, source: str) -> Iterator[Review]:
    """The review is saved whole when the block ends. It is the person's alone, and goes when its upload does."""
    with FileLock(home() / "reviews.lock"):
        review, path = open_review(person, source), _path(person, source)
        yield review
        if not path.exists():
            holdings.give([_thing(person, source)], person)
            holdings.tie(_thing(person, source), *_uploads_among(source))
        write_json(path, to_stored(review))


def keep_for_training(person: str, source: str, name: str) -> str:
    """The sentences reviewed so far as an upload, which later decisions don't change under a run."""
    upload = keep_upload([(name, open_review(person, source).as_file().encode())], ReadOptions())
    holdings.give([upload], person)
    holdings.tie(upload, _thing(person, source), *_uploads_among(source))
    return upload


def reviewed_source(person: str, upload: str) -> str | None:
    """The corpus whose review this person made the upload from, if they did."""
    for thing in holdings.sources_of(upload):
        path = home("reviews") / thing.removeprefix("review:")
        if thing.startswith("review:") and person in holdings.holders(thing) and path.exists():
            return read_review(path).source
    return None


def _path(person: str, source: str) -> Path:
    return home("reviews") / f"{digest([person, source])}.json"


def _thing(person: str, source: str) -> str:
    return f"review:{_path(person, source).name}"


def _uploads_among(source: str) -> list[str]:
    return [source.partition("::")[0]] if source.startswith(UPLOAD) else []
