"""Everything that pages, figures and results say, from one catalogue in English and Korean."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

from kattn_core.wording.message import LANGUAGES, Message, flag, joined, language, warning, worded  # noqa: F401

_SINGULARS = {f"{noun}s": noun for noun in ("sentence", "instance", "layer", "edge")} | {"entities": "entity"}
_COUNTED = re.compile(rf"{{(\w+)(?::,)?}} ({'|'.join(_SINGULARS)})\b")


def say(key: str, **values: object) -> str:
    """A plural that follows a count of 1 becomes singular."""

    def counted(match: re.Match[str]) -> str:
        return f"1 {_SINGULARS[match[2]]}" if values[match[1]] == 1 else match[0]

    return _COUNTED.sub(counted, catalogue(language.get())[key]).format(**values)


def name_of(group: str, value: object) -> str:
    """The catalogue's word for a value, or the value itself if it is one of the user's own."""
    return catalogue(language.get()).get(f"{group}.{value}", str(value))


def translate(message: str, depth: int = 6) -> str:
    """An error or a note in the reader's language. These are raised and stored in English, so they are matched."""
    if language.get() != "en" and depth:
        for pattern, template in _templates(language.get()):
            if match := pattern.fullmatch(message):
                named = {
                    key: name_of("pattern", value) if key == "pattern" else value
                    for key, value in match.groupdict().items()
                }
                return template.format(*(translate(value, depth - 1) for value in match.groups()), **named)
    return message


@cache
def catalogue(code: str) -> dict[str, str]:
    return dict(_flattened(_read(f"{code}.toml")))


@cache
def messages(code: str) -> dict[str, str]:
    """English message, with {} for each value, to its translation, with {0}, {1}..."""
    return _read(f"messages.{code}.toml")


@cache
def _templates(code: str) -> list[tuple[re.Pattern[str], str]]:
    pairs = dict(messages(code))
    for key, english in catalogue("en").items():
        if key.startswith(("analysis.", "scan.", "ablation.", "comparison.")):  # the notes that results carry
            pairs[english] = re.sub(r":[^{}]*}", "}", catalogue(code)[key])
    by_detail = sorted(pairs, key=lambda english: -len(re.sub(r"{[^{}]*}", "", english)))
    return [(_pattern(english), pairs[english]) for english in by_detail]


def _pattern(english: str) -> re.Pattern[str]:
    parts = (
        re.escape(text) + ("" if name is None else f"(?P<{name}>.*?)" if name else "(.*?)")
        for text, name, _, _ in Formatter().parse(english)
    )
    return re.compile("".join(parts), re.DOTALL)


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]
