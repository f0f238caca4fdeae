"""Heads and ranges as users write them."""

import re
from collections.abc import Iterable

from kattn_core.base.arrays import Head, head_name
from kattn_core.base.errors import InputError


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
