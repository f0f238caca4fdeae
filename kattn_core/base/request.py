"""A request holds each setting once, with its default, help and check. Flags, addresses and jobs all come from it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from kattn_core.base.arrays import Head, head_name
from kattn_core.base.messages import InputError, Message, flag

T = TypeVar("T")
STANDARD_OUTPUT = "-"
_KINDS: dict[Any, Any] = {int: Integral, float: Real, bool: (bool, np.bool_)}
Idle = Iterator[tuple[Collection[str], Message]]  # names of settings, and when they do nothing


def _written(value: object) -> str:
    """5000.0 as it was typed: 5000."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Option:
    """`parse` and `write` go between a value and its text, in a flag or an address. A page offers one with a `label`.

    `choices` name each value that it may take, and `within` holds the least and the greatest. `convert` turns what
    the library's callers give into the field's own type. `address` is its key in a page's address, if not its name.
    One that `writes` names an output file.
    """

    help: str
    label: Message | None = None
    parse: Callable[[str], Any] = str
    write: Callable[[Any], str] = _written
    choices: Mapping[str, str] | None = None
    within: tuple[float, float] | None = None
    convert: Callable[[Any], Any] | None = None
    suggestions: Sequence[str] = ()
    example: str = ""
    unset: Message | None = None
    address: str | None = None
    flag: str | None = None
    positional: bool = False
    repeats: bool = False
    takes_several: bool = False
    required: bool = False
    writes: bool = False


def option(default: T, help: str, label: Message | None = None, **details: Any) -> T:
    """A field of a request. A number or a switch is parsed as its default's type."""
    if isinstance(default, bool):
        details |= {"parse": lambda text: text == "yes", "write": lambda value: "yes" if value else "no"}
    elif isinstance(default, int | float):
        details.setdefault("parse", type(default))
    metadata = {"option": Option(help, label, **details)}
    if isinstance(default, dict):
        return field(default_factory=lambda: default, metadata=metadata)
    return field(default=default, metadata=metadata)


class Request:
    """The base of every request. Each is a frozen dataclass whose fields are made by `option`."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __post_init__(self) -> None:
        for name, described in self.options().items():
            value = getattr(self, name)
            if value is None:  # the library's callers may give None for any default
                object.__setattr__(self, name, self.default(name))
                continue
            value = self._converted(name, value)
            object.__setattr__(self, name, value)
            if described.choices:
                require_choice(self.named(name), value, described.choices)
            if described.within and not described.within[0] <= value <= described.within[1]:
                raise InputError(
                    "{setting} is {value}, which is out of range. Give a value from {low} to {high}.",
                    setting=self.named(name),
                    value=_written(value)[:40],
                    low=described.within[0],
                    high=described.within[1],
                )

    @classmethod
    def _converted(cls, name: str, value: Any) -> Any:
        """A library's caller may give a setting as a value, or as the text that its flag takes."""
        described, declared = cls.options()[name], cls.__dataclass_fields__[name].type
        if isinstance(value, str) and declared not in (str, str | None, bool):
            value = cls.parsed(name, value)
        kinds = _KINDS.get(bool if declared is bool else described.parse, object)
        try:
            if not isinstance(value, kinds):
                raise TypeError
            return described.convert(value) if described.convert else value
        except InputError:
            raise
        except (TypeError, ValueError):
            raise InputError(
                "{setting} can't be {value}. {help}",
                setting=cls.named(name),
                value=repr(value)[:60],
                help=Message("It takes True or False.") if declared is bool else described.help,
            ) from None

    @classmethod
    def options(cls) -> dict[str, Option]:
        return {setting.name: setting.metadata["option"] for setting in fields(cls)}

    @classmethod
    def default(cls, name: str) -> Any:
        setting = cls.__dataclass_fields__[name]
        return setting.default_factory() if callable(setting.default_factory) else setting.default

    @classmethod
    def flag_of(cls, name: str) -> str:
        return cls.options()[name].flag or "--" + name.replace("_", "-")

    @classmethod
    def named(cls, name: str) -> Message:
        """What a message calls a setting: its flag in the terminal, and its label on a page."""
        return flag(cls.flag_of(name), Message("“{label}”", label=cls.options()[name].label or name))

    @classmethod
    def parsed(cls, name: str, text: str) -> Any:
        parse = cls.options()[name].parse
        if parse is int and re.fullmatch(r"\s*[1-9]\d{0,2}(,\d{3})+\s*", text):
            text = text.replace(",", "")
        elif parse in (int, float) and "," in text:
            raise InputError(
                "{setting} is {value!r}, whose comma could be a decimal mark. Leave it out, as in 1000 or 0.5.",
                setting=cls.named(name),
                value=text[:40],
            )
        try:
            return parse(text)
        except InputError:
            raise
        except ValueError:
            raise InputError(
                "{setting} is {value!r}, which is not a number of the right kind. Give one such as {example}.",
                setting=cls.named(name),
                value=text[:40],
                example=cls.default(name) or cls.options()[name].example or 10,
            ) from None

    @classmethod
    def from_text(cls, texts: Mapping[str, str | None], **values: Any) -> Self:
        """A setting that is missing from `texts`, or None there, keeps its default."""
        given = {name: text for name in cls.options() if (text := texts.get(name)) is not None and name not in values}
        return cls(**{name: cls.parsed(name, text) for name, text in given.items()}, **values)

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        return {name: getattr(self, name) for name in self.options() if getattr(self, name) != self.default(name)}

    def outputs(self) -> list[str]:
        """The files that it asks for."""
        paths = (getattr(self, name) for name, described in self.options().items() if described.writes)
        return [str(path) for path in paths if path and path != STANDARD_OUTPUT]

    def idle(self) -> Idle:
        """The settings that would do nothing here, its inputs' included. Giving one of them is refused."""
        yield from ()

    def settings_of(self, *inputs: type["Request"]) -> set[str]:
        """Those of the `inputs`, but for any that this request has too."""
        return {name for kind in inputs for name in kind.options()} - self.options().keys()

    def to_text(self) -> dict[str, str]:
        return {name: self.options()[name].write(value) for name, value in self.changed().items() if value is not None}

    def arguments(self) -> list[str]:
        """The flags that repeat this request."""
        words = []
        for name, text in self.to_text().items():
            words += [self.flag_of(name)] if getattr(self, name) is True else [self.flag_of(name), text]
        return words


def refuse_idle(request: Request, *inputs: Request) -> None:
    """No setting may be given to no effect. One that a study shares with its `inputs` is the study's to judge.

    It is no part of making a request, since a stored job's must still open.
    """
    given = {name: asker.named(name) for asker in (*inputs, request) for name in asker.changed()}
    shared = [(set(names) - request.options().keys(), when) for asker in inputs for names, when in asker.idle()]
    for names, when in (*request.idle(), *shared):
        for name in sorted(given.keys() & names):
            raise InputError("{setting} does nothing {when}. Leave it out.", setting=given[name], when=when)


def without(setting: str) -> Message:
    return Message("without {setting}", setting=setting)


def require_choice(setting: Message, value: object, choices: Collection[str]) -> None:
    if value not in list(choices):
        raise InputError(
            "{setting} can't be {value!r}. Choose from: {choices}.",
            setting=setting,
            value=str(value)[:60],
            choices=", ".join(choices),
        )


def comma_list(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item.strip() for item in text.split(",") if item.strip()))


def parse_heads(text: str) -> tuple[Head, ...]:
    """Heads written as `8.3,9.0`."""
    try:
        return as_heads(item.split(".") for item in text.split(",") if item.strip())
    except ValueError:
        raise InputError(
            "{value!r} is not a list of heads. Write each as layer.head, such as 8.3,9.0.", value=text[:60]
        ) from None


def as_heads(pairs: Iterable[Iterable[int | str]]) -> tuple[Head, ...]:
    return tuple(dict.fromkeys((int(layer), int(head)) for layer, head in pairs))


def write_heads(heads: Iterable[Head]) -> str:
    return ",".join(map(head_name, heads))


def parse_range(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,15})(?:-(\d{1,15}))?\s*", text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise InputError(
            "{value!r} is not a range. Write one number, or the first and the last, such as 4-7.", value=text[:60]
        )
    return int(match[1]), int(match[2] or match[1])


def parse_layers(text: str) -> tuple[range, ...]:
    return tuple(range(first, last + 1) for first, last in map(parse_range, text.split(","))) if text.strip() else ()


def write_layers(ranges: Iterable[range]) -> str:
    return ",".join(f"{layers[0]}-{layers[-1]}" for layers in ranges)


def layer_range(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}–{last}"
