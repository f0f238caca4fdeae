"""What a scan's marks mean, in plain words."""

from collections.abc import Mapping

import numpy as np

from kattn_core.base.arrays import Head, head_name, ranked_heads
from kattn_core.base.wording import Message, say
from kattn_core.figures.blocks import Block, Folded, Text
from kattn_core.patterns.catalogue import title_of
from kattn_core.scans.summary import PatternSummary
from kattn_core.scoring.settings import LEAST_KEPT_MASS

_STAR_MEANS = {
    "cohesion": Message("a name's tokens look at its two ends more than another noun's do"),
    "alignment": Message("the token after a name looks back at it more than at another noun"),
    "dependency": Message("two distant names look at each other more than other nouns do"),
}
_ANY_STAR = Message("these links get more attention than position, words and grammar explain")
_STAR_OF_TWO_BASELINES = Message("these links get more attention than position and words explain")
_NAMED_HEADS = 3


def findings(patterns: Mapping[str, PatternSummary], has_grammar: bool) -> Text:
    """A line for each pattern that has instances."""
    lines = (_finding(name, summary, has_grammar) for name, summary in patterns.items() if summary.count)
    return Text("\n".join(lines) or say("Nothing here has any of these patterns."), "lead")


def named_heads(patterns: Mapping[str, PatternSummary]) -> list[Head]:
    """Those that the findings name."""
    return [head for summary in patterns.values() for head in _starred(summary)[:_NAMED_HEADS]]


def _starred(summary: PatternSummary) -> list[Head]:
    if summary.entity_specific is None or summary.excess is None:
        return []
    return ranked_heads(np.where(summary.entity_specific, summary.excess, np.nan))


def _finding(name: str, summary: PatternSummary, has_grammar: bool) -> str:
    meaning = _STAR_MEANS.get(name, _ANY_STAR) if has_grammar else _STAR_OF_TWO_BASELINES
    about = {"pattern": title_of(name), "meaning": meaning}
    if summary.entity_specific is None or summary.excess is None:
        return say("{pattern}: there is too little data to say whether {meaning}.", **about)
    if not (starred := _starred(summary)):
        return say("{pattern}: in no head is it clear that {meaning}.", **about)
    heads = ", ".join(map(head_name, starred[:_NAMED_HEADS])) + (", …" if len(starred) > _NAMED_HEADS else "")
    return say("{pattern}: in {count} head{count:/s} (★ {heads}), {meaning}.", count=len(starred), heads=heads, **about)


def terms(least_effect: float) -> Block:
    lines = [
        say("A head is written layer.head, both from 0. An instance is one name, or one pair, that has the pattern."),
        say(
            "The baseline is what the same links score when slid to other places in the sentence. Word-matched keeps "
            "only the places where words start alike, and grammar-matched also asks for the same kinds of word."
        ),
        say("Excess is the score minus the baseline. A head that always looks one token back has none."),
        say(
            "The band is an interval that holds for all heads at once. A head gets ● if the whole band of its excess "
            "is above {least}, and ★ if that holds under every baseline.",
            least=least_effect,
        ),
        say(
            "Kept mass is the share of a head's attention that is on real tokens, not on marks such as [CLS]. A ★ "
            "needs {kept} or more, or a sliver would pass for a pattern.",
            kept=LEAST_KEPT_MASS,
        ),
        say(
            "Cohesion, alignment and dependency are the patterns of Shin and Jang (2025). They say where heads look. "
            "What a tag rests on is another question, and explaining it can point to other layers."
        ),
    ]
    return Folded(say("What excess, band and kept mass mean"), [Text(line) for line in lines])
