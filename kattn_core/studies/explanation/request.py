"""Which answer to explain: one about a text, or all those of a corpus."""

from dataclasses import dataclass

from kattn_core.attention import STEPS
from kattn_core.base.request import Idle, option
from kattn_core.base.wording import Message
from kattn_core.loading.sources import idle_on_a_text
from kattn_core.scoring.options import WithPatterns, WithSpans, WithTypeMap
from kattn_core.tasks.table import Question


@dataclass(frozen=True, kw_only=True)
class ExplanationRequest(Question, WithSpans, WithTypeMap, WithPatterns):
    cut: int = option(
        50,
        Message("The check cuts this many of the top links, and as many by each rival. 0 leaves the check out."),
        Message("Links to cut"),
        within=(0, 100_000),
    )
    steps: int = option(
        STEPS,
        Message("Shares add up at any number of steps. More take longer, and come closer to integrated gradients."),
        Message("Steps"),
        within=(1, 64),
    )
    label_column: str | None = option(
        None,
        Message("The column or key that holds each row's right answer, if it has an unusual name."),
        Message("Label column"),
    )
    csv: str | None = option(None, "write each word's share to this file", convert=str, writes=True)

    def idle(self) -> Idle:
        yield from super().idle()
        yield from self.idle_among(self.patterns)
        if self.text is not None:
            yield from idle_on_a_text(self, "spans", "type_map", "label_column")
        elif self.spans == "predicted":
            yield ["type_map"], Message("with the model's own spans")
