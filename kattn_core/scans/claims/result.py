"""The verdicts on the paper's claims."""

from dataclasses import dataclass

from kattn_core.base.arrays import Json
from kattn_core.base.serialization import to_json
from kattn_core.base.wording import Message
from kattn_core.scans.summary import FromScan
from kattn_core.stats.contrasts import Contrast


@dataclass(frozen=True)
class JudgedClaim:
    claim: str
    raw: Contrast
    excess: Contrast
    layers: tuple[int, ...]
    unsliced: tuple[str, ...]
    sentence: Message


@dataclass(frozen=True, kw_only=True)
class ClaimsResult(FromScan):
    claims: tuple[JudgedClaim, ...]
    tests_paper: bool
    notes: tuple[Message, ...]

    def rows(self) -> list[Json]:
        return [to_json(claim) for claim in self.claims]
