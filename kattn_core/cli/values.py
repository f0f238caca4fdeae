"""Flag values that need parsing."""

import re
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from kattn_core.checkpoints.info import parse_range
from kattn_core.errors import InputError
from kattn_core.studies.settings import require_choice
from kattn_core.text.morphemes import ANY_PARTICLE, FOLLOWERS

if TYPE_CHECKING:
    from kattn_core.studies.results import Slice


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"{text!r} is not a shard. Write part K of N as K/N, from 1/N to N/N.")
    return int(match[1]) - 1, int(match[2])


def parse_slice(items: list[str]) -> "Slice":
    from kattn_core.studies.results import Slice

    wanted: dict[str, Any] = {}
    for name, _, value in (item.partition("=") for item in items):
        require_choice("field to slice by", name, [field.name for field in fields(Slice)])
        known = {"correct": ("yes", "no"), "follows": (ANY_PARTICLE, *FOLLOWERS), "source": ("news", "reviews")}
        require_choice("value of that field", value, known.get(name, [value]))
        if name in ("length", "distance"):
            wanted[name] = parse_range(value)
        else:
            wanted[name] = value == "yes" if name == "correct" else value
    return Slice(**wanted)
