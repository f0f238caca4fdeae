"""The claims in sentences, and their figures in a table."""

from collections.abc import Iterator, Sequence

from kattn_core.base.notes import TOO_LITTLE
from kattn_core.base.wording import Message, say, worded
from kattn_core.figures.blocks import Block, Folded, Notes, Table, Text
from kattn_core.figures.cells import with_interval
from kattn_core.scans.claims.result import ClaimsResult, JudgedClaim
from kattn_core.stats.contrasts import Contrast

_VERDICTS = {
    "supported": Message("supported"),
    "contradicted": Message("contradicted"),
    "unclear": Message("unclear"),
    "not_applicable": Message("not applicable"),
}


def present(result: ClaimsResult) -> Iterator[Block]:
    yield from claim_blocks(result)
    yield Notes(result.notes[1:])


def claim_blocks(result: ClaimsResult) -> Iterator[Block]:
    yield Text(result.notes[0], "note")
    yield from claim_list(result.claims)


def claim_list(claims: Sequence[JudgedClaim]) -> Iterator[Block]:
    yield from (Text(claim.sentence) for claim in claims)
    yield Text(say("Each figure is the mean of the claimed cells minus that of the rest."), "note")
    rows = [
        {
            say("Claim"): claim.claim,
            say("Contrast [95%]"): with_interval(claim.raw.contrast, claim.raw.low, claim.raw.high, 4),
            say("Verdict"): _verdict(claim.raw),
            say("In excess [95%]"): with_interval(claim.excess.contrast, claim.excess.low, claim.excess.high, 4),
            say("Verdict in excess"): _verdict(claim.excess),
        }
        for claim in claims
    ]
    yield Folded(say("The claims as a table"), [Table("claims", rows)])


def _verdict(side: Contrast) -> str:
    verdict = _VERDICTS[side.verdict] if side.enough else TOO_LITTLE
    return say("negligible ({verdict})", verdict=verdict) if side.negligible else worded(verdict)
