"""Patterns by name, so that a flag, an address or a job can hold one. A new built-in pattern is a row of `BUILT_IN`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from kattn_core.base.messages import InputError, Message
from kattn_core.base.request import comma_list
from kattn_core.patterns import entities
from kattn_core.patterns.edges import Pattern, reverse
from kattn_core.patterns.entities import SYNTAX_PATTERNS
from kattn_core.patterns.rules import ROLES, WHAT, WHO, between, rule_of, rule_pattern

REVERSED = "_reversed"


@dataclass(frozen=True)
class NamedPattern:
    find: Pattern
    title: Message
    meaning: Message


BUILT_IN = {
    "cohesion": NamedPattern(
        entities.cohesion,
        Message("Cohesion"),
        Message("How much a name's later tokens look at its first and last token."),
    ),
    "alignment": NamedPattern(
        entities.alignment,
        Message("Alignment"),
        Message("How much the token after a name, often its particle, looks at the name's last token."),
    ),
    "dependency": NamedPattern(
        entities.dependency, Message("Dependency"), Message("How much two distant names look at each other.")
    ),
    "cohesion_no_self": NamedPattern(
        entities.cohesion_no_self,
        Message("Cohesion without self"),
        Message("Cohesion, leaving out the last token's attention to itself."),
    ),
}
_SYNTAX = {
    "to_head": NamedPattern(
        SYNTAX_PATTERNS["to_head"],
        Message("Dependent → governor"),
        Message("How much a word looks at the word that it depends on."),
    ),
    "to_dependent": NamedPattern(
        SYNTAX_PATTERNS["to_dependent"],
        Message("Governor → dependent"),
        Message("How much a word looks at a word that depends on it."),
    ),
}


@cache
def named(name: str) -> NamedPattern | None:
    """A built-in pattern, one such as `last_to_after`, an atlas's rule, or any of them with `_reversed` after it."""
    if known := (BUILT_IN | _SYNTAX).get(name):
        return known
    forward = name.removesuffix(REVERSED)
    if forward != name and not forward.endswith(REVERSED) and (known := named(forward)):
        title = Message("{pattern}, reversed", pattern=known.title)
        meaning = Message("{pattern} with each link turned round.", pattern=known.title)
        return NamedPattern(reverse(known.find), title, meaning)
    who, _, what = name.partition("_to_")
    if who in ROLES and what in ROLES and (who != what or who == "inner"):
        find, sides = between(who, what), {"who": ROLES[who], "what": ROLES[what]}
    elif rule := rule_of(name):
        find, sides = rule_pattern(*rule), {"who": WHO[rule[0]].words, "what": WHAT[rule[1]].words}
    else:
        return None
    meaning = Message("Who looks: {who}. At what: {what}.", **sides)
    return NamedPattern(find, Message("{who} → {what}", **sides), meaning)


def title_of(name: str) -> str:
    """`to_head:obj` is one relation of a syntax pattern. A pattern of the user's own keeps its name."""
    pattern, _, relation = name.partition(":")
    title = known.title if (known := named(pattern)) else pattern
    return Message("{pattern} ({relation})", pattern=title, relation=relation) if relation else title


class Patterns(dict[str, Pattern]):
    """Patterns under their names."""

    @staticmethod
    def of(given: str | Iterable[str] | Mapping[str, Pattern]) -> "Patterns":
        """From names, or from names with functions of the user's own."""
        if isinstance(given, Mapping):
            return Patterns(given)
        patterns = Patterns()
        for name in comma_list(given) if isinstance(given, str) else given:
            if (known := named(name)) is None:
                raise InputError(
                    "There is no pattern {name!r}. Choose from {known}, or write WHO_to_WHAT with two of {roles}. Put "
                    "_reversed after any to turn it round.",
                    name=name[:60],
                    known=", ".join(BUILT_IN),
                    roles=", ".join(ROLES),
                )
            patterns[name] = known.find
        return patterns

    @property
    def custom(self) -> tuple[str, ...]:
        """Those that are a user's functions, which no name can stand for."""
        return tuple(name for name, find in self.items() if (known := named(name)) is None or known.find is not find)

    def to_stored(self) -> list[str]:
        return list(self)

    @staticmethod
    def from_stored(names: list[str]) -> "Patterns":
        return Patterns.of(names)


PAPER_PATTERNS = Patterns.of(("cohesion", "alignment", "dependency"))
