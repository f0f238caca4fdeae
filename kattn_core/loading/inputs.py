"""What every result says of its model and its corpus."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from kattn_core.base.notes import flattered_note
from kattn_core.base.wording import Message
from kattn_core.text.sentence import Corpus
from kattn_core.text.tokens import Tokens

if TYPE_CHECKING:
    from kattn_core.model.model import Model


def as_messages(notes: Iterable[str]) -> tuple[Message, ...]:
    """A corpus made in a user's own code has plain strings for notes."""
    return tuple(note if isinstance(note, Message) else Message.from_stored(note) for note in notes)


def input_notes(model: "Model", corpus: Corpus, tokens: Iterable[Tokens]) -> tuple[Message, ...]:
    """What every result over a corpus says of its inputs. Refuses if the model can't read them."""
    notes = [*as_messages(corpus.notes), *model.notes_on(tokens, corpus.has_words)]
    if count := model.checkpoint.trained_on(corpus):
        notes.append(flattered_note(count, len(corpus)))
    return tuple(notes)
