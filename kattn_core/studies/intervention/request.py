"""Which heads to switch off in one sentence, and which links to cut."""

from dataclasses import dataclass

from kattn_core.arrays import Head
from kattn_core.patterns.catalogue import Patterns
from kattn_core.request import option
from kattn_core.studies.ablation.request import WithPlaces
from kattn_core.studies.sentence.request import WithText
from kattn_core.studies.settings import WithDistance
from kattn_core.studies.values import as_heads, parse_heads, write_heads
from kattn_core.wording import Message


@dataclass(frozen=True, kw_only=True)
class InterventionRequest(WithText, WithDistance, WithPlaces):
    silence: tuple[Head, ...] = option(
        (),
        "heads to switch off, as layer.head, such as 8.3,9.0",
        parse=parse_heads,
        write=write_heads,
        convert=as_heads,
    )
    cut: Patterns = option(
        Patterns(),
        Message(
            "Forbids the links of these patterns, for the entities that the intact model finds. By default in every "
            "head."
        ),
        parse=Patterns.of,
        write=",".join,
        convert=Patterns.of,
    )
