"""Notes, errors, labels and progress as data: a template and its values, put into words only when they are shown.

The Korean is in `ko.po`, which `make words` brings up to date.
"""

import errno
import os
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Literal, Self

LANGUAGES = {"en": "English", "ko": "한국어"}
language: ContextVar[str] = ContextVar("language", default="en")
Level = Literal["note", "warning"]
# As Linux, CUDA and MPS, torch's CPU allocator, Windows's paging file and Metal's buffers put it.
_NO_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "cannot allocate memory",
    "not enough memory",
    "bad allocation",
    "bad_alloc",
    "paging file is too small",
    "invalid buffer size",
    "insufficient memory",
)
# The last two are all that torch.save says of a full disk.
_NO_SPACE = (
    "no space left",
    "disk is full",
    "not enough space",
    "quota exceeded",
    "file write failed",
    "unexpected pos",
)


class Message(str):
    """As a string it is the English that the library and the terminal give. `worded` gives a page's text.

    Values are numbers, text that stays as it is, or other messages. `{count:/s}` and `{count:y/ies}` give the
    ending that `count` calls for. A template with no values is not formatted, so it may hold braces.
    """

    template: str
    values: Mapping[str, Any]
    level: Level

    def __new__(cls, template: str, /, **values: Any) -> "Message":
        return _built(_filled(template, values), template, values, "note")

    def __reduce__(self) -> tuple[Any, ...]:
        return _built, (str(self), self.template, self.values, self.level)

    def to_stored(self) -> dict[str, Any]:
        values = {name: _stored_value(value) for name, value in self.values.items()}
        return {"text": str(self), "template": self.template, "values": values, "level": self.level}

    @staticmethod
    def from_stored(stored: str | Mapping[str, Any]) -> "Message":
        if isinstance(stored, str):  # version 1 of each stored format kept only the English
            return _built(stored, stored, {}, "warning" if stored.startswith("Warning") else "note")
        values = {
            name: Message.from_stored(value) if isinstance(value, dict) else value
            for name, value in stored["values"].items()
        }
        _filled(stored["template"], values)  # a damaged one fails now, and not when it is shown
        return _built(str(stored["text"]), stored["template"], values, stored["level"])


def warning(template: str, /, **values: Any) -> Message:
    """A note that a reader must not miss."""
    return _built(_filled(template, values), template, values, "warning")


def flag(in_terminal: str, on_page: Message) -> Message:
    """Advice that differs by where it is read: a flag in the terminal, and the name of a control on a page."""
    return _built(in_terminal, on_page.template, on_page.values, on_page.level)


def joined(parts: Iterable[object], separator: str = ", ") -> Message:
    values = {f"part{index}": part for index, part in enumerate(parts)}
    template = separator.join(f"{{{name}}}" for name in values)
    return _built(_filled(template, values), template, values, "note")


def in_prose(parts: Iterable[str]) -> str:
    """As in: one, two and three."""
    *others, last = parts
    return say("{others} and {last}", others=", ".join(others), last=last) if others else last


def worded(text: str) -> str:
    """A message in the reader's language. Any other string is a user's own text, and stays as it is."""
    if not isinstance(text, Message):
        return text
    values = {name: worded(value) if isinstance(value, str) else value for name, value in text.values.items()}
    return _filled(catalogue(language.get()).get(text.template, text.template), values)


def say(template: str, /, **values: Any) -> str:
    """Text for a page or a figure, in the reader's language."""
    return worded(_built(template, template, values, "note"))


@cache
def catalogue(code: str) -> dict[str, str]:
    """Each English template's translation, from gettext's file for the language."""
    if code == "en":
        return {}
    from babel.messages.pofile import read_po

    with Path(__file__).with_name(f"{code}.po").open("rb") as file:
        return {str(entry.id): str(entry.string) for entry in read_po(file) if entry.id and entry.string}


class _Templates(Formatter):
    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        return kwargs[field_name], field_name  # by name alone, since an imported scan brings its own templates

    def format_field(self, value: Any, format_spec: str) -> Any:
        singular, slash, plural = format_spec.partition("/")
        if slash:
            return singular if value == 1 else plural
        return format(value, format_spec)


def _filled(template: str, values: Mapping[str, Any]) -> str:
    return _Templates().vformat(template, (), values) if values else template


def _built(text: str, template: str, values: Mapping[str, Any], level: Level) -> Message:
    message = str.__new__(Message, text)
    message.template, message.values, message.level = template, values, level
    return message


def _stored_value(value: Any) -> Any:
    if isinstance(value, Message):
        return value.to_stored()
    if hasattr(value, "item"):  # one of numpy's numbers
        return value.item()
    return value if isinstance(value, int | float) else str(value)


class InputError(ValueError):
    """Something the user can put right. Its one-line message names the value, the cause and the remedy."""

    number = 0  # the line, row or record at fault, in a file that is being read

    def __init__(self, template: str = "", /, **values: Any) -> None:
        self.message = template if isinstance(template, Message) else Message(template, **values)
        super().__init__(self.message)

    def __str__(self) -> str:
        return str(self.message)

    def at(self, number: int) -> Self:
        """This error, about that line unless it names a nearer one."""
        self.number = self.number or number
        return self


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(phrase in str(error).lower() for phrase in _NO_MEMORY)


def is_disk_full(error: BaseException) -> bool:
    by_number = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return by_number or any(phrase in str(error).lower() for phrase in (*_NO_SPACE, "file too large"))


def user_message(error: BaseException) -> Message | None:
    """The one line to show for an error that the user can put right; None for a fault of ours."""
    if isinstance(error, InputError):
        return error.message
    if is_out_of_memory(error):
        return Message("There is not enough memory. Close other programs, or use a smaller model or batch size.")
    if is_disk_full(error):
        return Message("The disk is full. Free some space and try again: scans and training resume where they stopped.")
    if isinstance(error, OSError) and error.filename:
        return Message(
            "Can't use {path}: {cause}. Check the path and its permissions.", path=error.filename, cause=error.strerror
        )
    return None


@contextmanager
def explaining_torchvision() -> Iterator[None]:
    """Around an import of transformers, which imports torchvision wherever that is installed."""
    try:
        yield
    except Exception as error:
        if f"{os.sep}torchvision{os.sep}" not in traceback.format_exc():
            raise
        raise InputError(
            "The torchvision here can't be imported ({cause}), as when it was built for another torch. kattn doesn't "
            "need it: run `pip uninstall torchvision`, or install the one that goes with your torch.",
            cause=first_line(error),
        ) from None


def hub_failure(name: str, error: BaseException) -> Message | None:
    """None if the error has nothing to do with the hub's answer or the network."""
    causes = list(_causes(error))
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    statuses = (getattr(getattr(cause, "response", None), "status_code", None) for cause in causes)
    status = next(filter(None, statuses), None)
    if "GatedRepoError" in kinds:  # before the next, of which it is a subclass
        return Message(
            "{name} is gated. Accept its terms on its page on the Hugging Face hub, then run `hf auth login` or set "
            "HF_TOKEN.",
            name=name,
        )
    if status == 429:
        return Message(
            "The Hugging Face hub is limiting requests from this address, so {name} was not fetched. Wait a few "
            "minutes and try again, or set HF_TOKEN for a higher limit.",
            name=name,
        )
    if kinds & {"RepositoryNotFoundError", "HFValidationError"} or status == 404:
        return Message(
            "{name} is neither here nor on the Hugging Face hub, as far as the hub lets you see. Check the name, or "
            "run `hf auth login` if it is private.",
            name=name,
        )
    if status in (401, 403, 407, 451):
        return Message(
            "The Hugging Face hub, or a proxy on the way, refused to give {name} (HTTP {status}). Check HF_TOKEN and "
            "your network's rules, or fetch it elsewhere and give its path.",
            name=name,
            status=status,
        )
    if status:
        return Message(
            "The Hugging Face hub failed to give {name} (HTTP {status}). Try again later.", name=name, status=status
        )
    if kinds & {"TransportError", "ConnectionError", "TimeoutError", "OfflineModeIsEnabled", "XetDownloadError"}:
        return Message(
            "Can't download {name}: the Hugging Face hub is out of reach ({cause}). Check the connection, any proxy "
            "and HF_HUB_OFFLINE, or fetch it elsewhere and give its path.",
            name=name,
            cause=first_line(causes[-1]),
        )
    return user_message(error)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The hub's client wraps what went wrong in errors that say only that a file is missing."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


@dataclass(frozen=True)
class Step:
    """`done` of `total` units of the work called `stage`, with any figures measured on the way.

    `notes` say what the work has decided so far. `scan` is the id of the saved scan that it is filling.
    """

    stage: str
    done: int
    total: int
    figures: dict[str, float] = field(default_factory=dict)
    notes: tuple[Message, ...] = ()
    scan: str | None = None


Progress = Callable[[Step], None]


def silent(step: Step) -> None:
    """The default `Progress`."""


def staged(progress: Progress, stage: Message) -> Progress:
    """The same progress under another name."""
    return lambda step: progress(replace(step, stage=stage, scan=None))


class Clock:
    """Time left in a stage, from its pace since it was first seen; so a resumed run is judged by its own speed."""

    def __init__(self) -> None:
        self._first: tuple[Step, float] | None = None

    def seconds_left(self, step: Step) -> float | None:
        if self._first is None or self._first[0].stage != step.stage or step.done < self._first[0].done:
            self._first = step, time.monotonic()
        first, began = self._first
        made = step.done - first.done
        return (time.monotonic() - began) / made * (step.total - step.done) if made else None


def duration(seconds: float) -> Message:
    minutes = round(seconds / 60)
    if seconds < 90:
        return Message("{seconds:.0f} s", seconds=seconds)
    if minutes < 90:
        return Message("{minutes} min", minutes=minutes)
    return Message("{hours} h {minutes} min", hours=minutes // 60, minutes=minutes % 60)
