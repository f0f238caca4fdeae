"""Which heads to switch off in one sentence, and which links to cut."""

from dataclasses import dataclass

from kattn_core.base.arrays import Head
from kattn_core.base.request import Idle, option, without
from kattn_core.base.values import as_heads, parse_heads, write_heads
from kattn_core.base.wording import Message
from kattn_core.loading.sources import WithText
from kattn_core.patterns.catalogue import Patterns
from kattn_core.scoring.options import WithDistance
from kattn_core.scoring.places import WithPlaces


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

    def idle(self) -> Idle:
        if not self.cut:
            yield ["layers", "heads", "min_distance"], without("--cut")
        yield from self.idle_among(self.cut)
