"""What every study is given, and what it gives back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO

from kattn_core.base.progress import Progress, silent
from kattn_core.base.wording import Message, warning
from kattn_core.corpora import training_sources
from kattn_core.text.sentence import Corpus
from kattn_core.text.spacing import as_written
from kattn_core.text.tokens import Tokens

if TYPE_CHECKING:
    from kattn_core.model.model import Model


@dataclass(frozen=True)
class Inputs:
    """A study's models and corpora, from flags, a job or the library's caller. Nothing is loaded until it is used.

    `load` and `read` take a name, or None for the one that the user chose. With `keeps_scans`, a scan that a study
    has to make is saved under KATTN_HOME. `source` is where the corpus comes from. `splits_of` gives the names of
    a corpus's training and validation splits. Only a command has a `stdout` to stream to.
    """

    load: Callable[[str | None], "Model"]
    read: Callable[[str | None], Corpus]
    progress: Progress = silent
    device: str | None = None
    keeps_scans: bool = False
    source: str | None = None
    splits_of: Callable[[str], tuple[str, str | None]] = training_sources
    stdout: BinaryIO | None = None

    @cached_property
    def model(self) -> "Model":
        return self.load(None)

    @cached_property
    def corpus(self) -> Corpus:
        return self.corpus_named(None)

    def corpus_named(self, name: str | None) -> Corpus:
        """As a model should read it. `read` gives it as its file has it."""
        return as_written(self.read(name))


def as_messages(notes: Iterable[str]) -> tuple[Message, ...]:
    """A corpus made in a user's own code has plain strings for notes."""
    return tuple(note if isinstance(note, Message) else Message.from_stored(note) for note in notes)


def input_notes(model: "Model", corpus: Corpus, tokens: Iterable[Tokens]) -> tuple[Message, ...]:
    """What every result over a corpus says of its inputs. Refuses if the model can't read them."""
    notes = [*as_messages(corpus.notes), *model.notes_on(tokens, corpus.has_words)]
    if count := model.checkpoint.trained_on(corpus):
        notes.append(
            warning(
                "Warning: {count:,} of these {total:,} sentences are in the model's own training data, so the figures "
                "flatter it. Use held-out sentences.",
                count=count,
                total=len(corpus),
            )
        )
    return tuple(notes)
