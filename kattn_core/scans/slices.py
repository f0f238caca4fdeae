"""Which of a scan's instances to look at, and against which baseline."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from kattn_core.base.messages import InputError, Message, say, worded
from kattn_core.base.request import option, parse_range, require_choice
from kattn_core.figures.style import type_label
from kattn_core.scoring.options import WithBaseline, WithLeastEffect
from kattn_core.text.morphemes import FOLLOWER_LABELS

FIELDS = {
    "type": Message("Entity type"),
    "follows": Message("What follows the name"),
    "source": Message("Source"),
    "correct": Message("How the model tagged it"),
    "repeat": Message("Links two copies of one token"),
    "length": Message("Span length, in tokens"),
    "distance": Message("Distance, in tokens"),
}
VALUES: dict[str, dict[Any, Message]] = {
    "source": {"news": Message("News"), "reviews": Message("Reviews")},
    "correct": {True: Message("Correctly"), False: Message("Wrongly")},
    "repeat": {True: Message("A repeated token"), False: Message("Different tokens")},
    "follows": FOLLOWER_LABELS,
}
UNSLICED_NOTE = Message("Part of the slice doesn't apply to this pattern, and is left out here.")


@dataclass(frozen=True)
class Slice:
    """Which instances to keep. A pair has the types of both its spans.

    `length` and `distance` are inclusive ranges of whole tokens: a distance of 15.5 counts as 15. `follows` is a kind
    of particle or other follower, or "particle" for a particle of any kind. `repeat` is whether any of its edges joins
    two copies of one token.
    """

    type: str | None = None
    length: tuple[int, int] | None = None
    distance: tuple[int, int] | None = None
    source: str | None = None
    correct: bool | None = None
    follows: str | None = None
    repeat: bool | None = None

    def __post_init__(self) -> None:
        for field, wanted in self.asked().items():
            if field in ("source", "follows"):
                require_choice(FIELDS[field], wanted, VALUES[field])
            elif field in ("correct", "repeat"):
                require_choice(FIELDS[field], str(wanted), ("True", "False"))
            elif field != "type":
                written = "-".join(map(str, wanted)) if isinstance(wanted, tuple | list) else str(wanted)
                object.__setattr__(self, field, parse_range(written))

    @staticmethod
    def of(given: "Slice | str | Mapping[str, Any] | None") -> "Slice":
        if isinstance(given, Mapping):
            for name in given:
                require_choice(Message("The field to slice by"), name, FIELDS)
            return Slice(**given)
        return given if isinstance(given, Slice) else Slice() if given is None else parse_slice(str(given))

    def asked(self) -> dict[str, Any]:
        return {field: wanted for field, wanted in asdict(self).items() if wanted is not None}


def parse_slice(text: str) -> Slice:
    """From lines such as `type=PS`."""
    wanted: dict[str, Any] = {}
    for name, _, value in (item.partition("=") for item in text.split("\n")):
        require_choice(Message("The field to slice by"), name, FIELDS)
        if name in wanted:
            raise InputError("{name} is given twice. Give each once.", name=name)
        if name in ("correct", "repeat"):
            require_choice(FIELDS[name], value, ("yes", "no"))
            wanted[name] = value == "yes"
        elif not value:
            raise InputError("The slice {name} has no value. Write it like type=PS.", name=name)
        else:
            wanted[name] = value
    return Slice(**wanted)


def field_label(field: str, is_syntax: bool) -> str:
    """An arc's distance is in words, and a pair of entities' in tokens."""
    return say("Words apart") if is_syntax and field == "distance" else worded(FIELDS[field])


def value_label(field: str, value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"{value[0]}–{value[1]}"
    return type_label(value) if field == "type" else worded(VALUES.get(field, {}).get(value, str(value)))


def slice_labels(fields: Mapping[str, Any], is_syntax: bool = False) -> list[str]:
    return [f"{field_label(field, is_syntax)}: {value_label(field, value)}" for field, value in fields.items()]


def slice_text(fields: Mapping[str, Any]) -> str:
    """For a column of an export."""
    values = {field: tuple(value) if isinstance(value, list) else value for field, value in fields.items()}
    return ", ".join(f"{field}: {value}" for field, value in values.items())


@dataclass(frozen=True, kw_only=True)
class ViewRequest(WithBaseline, WithLeastEffect):
    """How a scan's instances are summed up. None of it needs the model."""

    where: Slice = option(
        Slice(),
        "FIELD=VALUE, such as type=PS, follows=subject or length=2-4. Repeatable",
        parse=parse_slice,
        convert=Slice.of,
        flag="--slice",
        repeats=True,
    )
