"""What an atlas is asked for."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from kattn_core.base.arrays import Head
from kattn_core.base.errors import InputError
from kattn_core.base.request import option
from kattn_core.base.values import as_heads, parse_heads, write_heads
from kattn_core.patterns.rules import WHAT, WHO, rule_of
from kattn_core.scoring.options import WithSpans

USUAL_NAMES = 100  # enough to tell a head with 5% of the tags from one with none
_PASSES_A_NAME = 15


def _checked_rule(name: str) -> str:
    if rule_of(name) is None:
        raise InputError(
            "There is no rule {name!r}. Write WHO_at_WHAT, such as particle_at_own_word. Who: {who}. What: {what}.",
            name=name[:60],
            who=", ".join(WHO),
            what=", ".join(WHAT),
        )
    return name


def _one_or_more(heads: Any) -> tuple[Head, ...]:
    return as_heads([heads] if len(heads) and isinstance(heads[0], Integral) else heads)


@dataclass(frozen=True, kw_only=True)
class AtlasRequest(WithSpans):
    head: tuple[Head, ...] = option(
        (), "give only these heads' cards, such as 7.7", parse=parse_heads, write=write_heads, convert=_one_or_more
    )
    rule: str | None = option(
        None, "ask which heads follow a rule, such as particle_at_own_word", convert=_checked_rule
    )
    shares: int = option(
        0,
        f"also measure each head's share of the tags, on this many names; {USUAL_NAMES} will do",
        within=(0, 10**9),
    )
    changes: bool = option(False, "also say what fine-tuning changed, against the model that --model was tuned from")
    other: str | None = option(None, "say what changed from this model instead")
    html: str | None = option(
        None, "write the atlas to this file, as one page that needs no network", convert=str, writes=True
    )
    csv: str | None = option(None, "write a row for every head to this file", convert=str, writes=True)

    @property
    def passes(self) -> float:
        """Over a corpus of the sample's size."""
        return 1 + (self.changes or bool(self.other)) + self.shares * _PASSES_A_NAME / 250
