"""Notes that several kinds of result share."""

from collections.abc import Iterable

from kattn_core.base.wording import Message, warning

MOST_TRAINED_ON = 0.1  # of a test's sentences, for its figures to stand for the model
INTERVALS_NOTE = Message("Intervals are 95%, and cover the choice of sentences, not of training seed.")
HELD_OUT_NOTE = Message(
    "The heads were chosen on one half of the sentences. These figures are from the other, held-out half, so luck in "
    "the choice doesn't inflate them."
)
SAMPLE_NOTE = Message("The sample is a model-labelled demonstration: no figure on it counts as a finding.")
TOO_LITTLE = Message("too little data")
TOO_LITTLE_NOTE = Message("Too little data: with fewer than 30 sentences, nothing is marked or judged.")
NOT_KOREAN_NOTE = Message(
    "The text is not Korean, so the grammar-matched baseline adds nothing to the word-matched one but its control "
    "for repeated tokens."
)


def flattered_note(count: int, total: int) -> Message:
    return warning(
        "Warning: {count:,} of these {total:,} sentences are in the model's own training data, so the figures "
        "flatter it. Use held-out sentences.",
        count=count,
        total=total,
    )


def share_trained_on(notes: Iterable[Message]) -> float:
    """Of a result's sentences, as its notes tell."""
    said = (note.values for note in notes if note.template == flattered_note(0, 0).template)
    return next((values["count"] / values["total"] for values in said), 0.0)


def about_model(name: str, note: Message) -> Message:
    """A note of a study that has two models, with the one that it is about."""
    return (warning if note.level == "warning" else Message)("{name}: {note}", name=name, note=note)
