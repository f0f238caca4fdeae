"""The few kinds of job by which the map colours heads. Each has a sign too, for those who can't tell colours apart."""

from dataclasses import dataclass

from kattn_core.base.wording import Message
from kattn_core.figures.style import BLUE, GREEN, ORANGE, PINK, RED, SKY
from kattn_core.studies.atlas.result import HeadCard


@dataclass(frozen=True)
class Kind:
    """`members` are the specialities' targets, or the habits, that belong to it."""

    words: Message
    colour: str
    sign: str
    members: tuple[str, ...]


KINDS = (
    Kind(Message("Holds a name together"), BLUE, "◆", ("own_name",)),
    Kind(Message("Looks around or between names"), SKY, "◇", ("before_name", "after_name", "other_name")),
    Kind(Message("Holds a word together"), GREEN, "●", ("own_word",)),
    Kind(Message("Looks at a neighbouring word"), ORANGE, "↔", ("previous_word", "next_word")),
    Kind(Message("Follows the grammar"), PINK, "▲", ("next_verb", "particles", "governor")),
    Kind(Message("Finds repeats of a token"), RED, "=", ("same_token",)),
    Kind(Message("Punctuation, or the sentence's ends"), "#F0E442", ";", ("symbols", "first_token", "last_token")),
    Kind(Message("No rule: itself or the token beside it"), "#9A9A9A", "·", ("itself", "previous", "next")),
    Kind(Message("No rule: rests or spreads"), "#DADADA", "", ("marks", "spread")),
)


def kind_of(card: HeadCard) -> int:
    member = card.speciality.what if card.speciality else card.habit.kind
    return next(index for index, kind in enumerate(KINDS) if member in kind.members)
