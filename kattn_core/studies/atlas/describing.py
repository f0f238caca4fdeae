"""A head's habit and speciality in words."""

from kattn_core.base.wording import Message
from kattn_core.patterns.rules import rule_words
from kattn_core.studies.atlas.result import Habit, Speciality

# Each as a few words, and as a sentence's opening.
HABITS = {
    "marks": (Message("rests on the marks"), Message("Rests on the marks")),
    "itself": (Message("looks at the token itself"), Message("Looks at the token itself")),
    "previous": (Message("looks one token back"), Message("Looks one token back")),
    "next": (Message("looks one token ahead"), Message("Looks one token ahead")),
    "spread": (Message("spreads its attention"), Message("Spreads its attention")),
}


def summary_of(habit: Habit, rule: Speciality | None) -> Message:
    return rule_words(rule.who, rule.what) if rule else HABITS[habit.kind][0]


def description_of(habit: Habit, rule: Speciality | None, has_enough: bool) -> Message:
    opening = HABITS[habit.kind][1]
    if rule:
        return Message(
            "{habit}, but {rule}: {score:.0%} of its attention, where position alone would give {position:.0%}.",
            habit=opening,
            rule=rule_words(rule.who, rule.what),
            score=rule.score,
            position=rule.position,
        )
    if has_enough:
        return Message("{habit} ({share:.0%}), and has no confirmed rule.", habit=opening, share=habit.share)
    return Message(
        "{habit} ({share:.0%}); there is too little data to look for a rule.", habit=opening, share=habit.share
    )
