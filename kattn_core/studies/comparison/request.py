"""What a comparison of two models is asked for."""

from dataclasses import dataclass

from kattn_core.base.request import Idle, option
from kattn_core.loading.sources import idle_on_a_text
from kattn_core.scoring.options import WithLeastEffect, WithSavedScans, WithScoring
from kattn_core.text.typed import check_text


@dataclass(frozen=True, kw_only=True)
class ComparisonRequest(WithScoring, WithLeastEffect, WithSavedScans):
    other: str | None = option(None, "the second model (default: the one that --model was tuned from)")
    tagger: str | None = option(None, "take spans from this model instead of the gold labels")
    text: str | None = option(None, "compare on this text instead of --data", convert=check_text)
    keep_paragraphs: bool = option(False, "don't split unlabelled paragraphs into sentences")

    def idle(self) -> Idle:
        yield from self.idle_among(self.patterns)
        if self.text is not None:
            yield from idle_on_a_text(self)
