"""Heatmaps and claims over several runs."""

from dataclasses import dataclass, replace

from kattn_core.base.arrays import Floats, Head, Json, grid_rows
from kattn_core.base.result import Origin
from kattn_core.base.wording import Message
from kattn_core.model.info import distinct_names
from kattn_core.scans.claims import JudgedClaim
from kattn_core.scans.summary import FromScan, PatternSummary


@dataclass(frozen=True)
class Agreement:
    """Each run's own `top_heads`, those in all of them, and means over pairs of runs: the share of top heads that they
    have in common, and the rank correlation of their excess. `starred_in` counts the runs that star each cell,
    and is None if any has too little data for that.
    """

    top_heads: tuple[tuple[Head, ...], ...]
    shared_heads: tuple[Head, ...]
    overlap: float | None
    rank_correlation: float | None
    starred_in: Floats | None


@dataclass(frozen=True, kw_only=True)
class ReplicationResult(FromScan):
    runs: int
    models: tuple[str, ...]
    patterns: dict[str, PatternSummary]
    claims: tuple[JudgedClaim, ...]
    tests_paper: bool
    agreement: dict[str, Agreement]
    notes: tuple[Message, ...]

    def made_from(self) -> Origin:
        return replace(super().made_from(), model=" + ".join(distinct_names(self.models)))

    def rows(self) -> list[Json]:
        return [
            {"pattern": name, **cell}
            for name, summary in self.patterns.items()
            for cell in grid_rows(summary.grids() | {"starred_in": self.agreement[name].starred_in})
        ]
