"""Notes, errors and labels as data: an English template and its values, put into a language only when shown."""

from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Literal

LANGUAGES = {"en": "English", "ko": "한국어"}
language: ContextVar[str] = ContextVar("language", default="en")
Level = Literal["note", "warning"]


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
