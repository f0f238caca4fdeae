"""Which runs to pool."""

from dataclasses import dataclass

from kattn_core.base.request import option
from kattn_core.scans.slices import ViewRequest


@dataclass(frozen=True, kw_only=True)
class ReplicationRequest(ViewRequest):
    scans: tuple[str, ...] = option(
        (),
        "saved scans of one corpus, by two or more training runs from one base",
        parse=lambda text: tuple(text.split("\n")),
        positional=True,
        repeats=True,
    )
