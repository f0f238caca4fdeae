"""Notes that several kinds of result share."""

from kattn_core.base.wording import Message, warning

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


def about_model(name: str, note: Message) -> Message:
    """A note of a study that has two models, with the one that it is about."""
    return (warning if note.level == "warning" else Message)("{name}: {note}", name=name, note=note)
