"""What a scan says of each of the paper's patterns, in a few words."""

from collections.abc import Mapping
from dataclasses import dataclass

from kattn_core.base.arrays import nan_mean
from kattn_core.base.wording import Message, say
from kattn_core.figures.cells import number
from kattn_core.patterns.catalogue import PAPER_PATTERNS
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.saved import Scan
from kattn_core.scoring.settings import LEAST_EFFECT
from kattn_core.story.layers import ByLayer, written


@dataclass(frozen=True)
class PatternEvidence:
    """`excess` is the mean over a layer's heads, and None with too little data. The next two count ● and ★.

    `self_share` is the part of the score, where the excess peaks, that is a token looking at itself.
    """

    excess: ByLayer | None
    standing_out: int = 0
    starred: int = 0
    self_share: float = 0.0


Evidence = Mapping[str, PatternEvidence]


def evidence_of(scan: Scan) -> Evidence:
    return {pattern: _of_one(scan.heatmap(pattern)) for pattern in PAPER_PATTERNS}


def _of_one(heatmap: HeadMap) -> PatternEvidence:
    summary, basis = heatmap.summary(top=0), heatmap.basis
    if summary.excess is None or summary.stands_out is None:
        return PatternEvidence(None)
    where = Message("over {count:,} sentences of the sample", count=basis.sentences)
    floor = LEAST_EFFECT + heatmap.uniform_excess("position")
    starred = 0 if summary.entity_specific is None else int(summary.entity_specific.sum())
    excess = ByLayer(nan_mean(summary.excess, axis=1), where, basis.origin(), floor)
    return PatternEvidence(excess, int(summary.stands_out.sum()), starred, summary.self_share_in(excess.peak or ()))


def mean_excesses(evidence: Evidence | None) -> str:
    if evidence is None:
        return say("One sentence settles nothing, and this model's scan of the sample is not ready yet.")
    means = {
        pattern: number(float(about.excess.values.mean()), True, 2) if about.excess else say("unknown")
        for pattern, about in evidence.items()
    }
    return say(
        "Over all heads and the sample that comes with kattn, the mean excess is {cohesion} for cohesion, {alignment} "
        "for alignment and {dependency} for dependency.",
        **means,
    )


def verdict(about: PatternEvidence) -> str:
    """What follows the pattern's name in a sentence."""
    if about.excess is None:
        return say("has too little data in the sample to be judged")
    if (peak := about.excess.peak) and about.standing_out:
        overall = say("goes beyond position, most of all in layer{depth:/s} {layers}", **written(peak))
    elif peak:
        overall = say("is not clearly more than position in any head")
    else:
        overall = say("is on average hardly more than position")
    if about.starred:
        return say(
            "{overall} ({count} head{count:/s} show{count:s/} it more for names than for other nouns)",
            overall=overall,
            count=about.starred,
        )
    if about.standing_out and not peak:
        return say("{overall} ({count} head{count:/s} stand{count:s/} out)", overall=overall, count=about.standing_out)
    return overall
