"""What a test of tagging quality is asked for."""

from dataclasses import dataclass

from kattn_core.base.arrays import Head
from kattn_core.base.request import Idle, Request, option, without
from kattn_core.base.values import as_heads, parse_heads, write_heads
from kattn_core.base.wording import Message
from kattn_core.evaluation.empty_rows import WithEmptyRows
from kattn_core.loading.sources import idle_on_labels
from kattn_core.scoring.options import WithTypeMap

ERROR_ORDERS = {
    "confidence": Message("Surest first"),
    "name": Message("By name"),
    "length": Message("Shortest sentence first"),
}


@dataclass(frozen=True, kw_only=True)
class EvaluationRequest(WithTypeMap, WithEmptyRows):
    ablate: tuple[Head, ...] = option(
        (),
        Message("Heads to silence, each as layer.head from 0, such as 8.3,9.0."),
        Message("Silence these heads"),
        parse=parse_heads,
        write=write_heads,
        convert=as_heads,
        example="8.3,9.0",
    )
    errors: bool = option(False, "list every error, with its kind and the model's confidence")
    sort_errors: str = option(
        "length",
        Message(
            "Where the model is sure and the labels disagree, above all for one name many times, the labels may be "
            "wrong."
        ),
        Message("Order"),
        choices=ERROR_ORDERS,
    )
    other: str | None = option(None, "test this second model on the same sentences, and give the paired difference")
    train_data: str | None = option(None, "what the model was trained on, if it keeps no record of its training names")

    def idle(self) -> Idle:
        yield from idle_on_labels()
        if not self.errors:
            yield ["sort_errors"], without("--errors")


@dataclass(frozen=True, kw_only=True)
class LabelOrdersRequest(Request):
    """It has no setting."""

    def idle(self) -> Idle:
        yield from idle_on_labels()
        yield ["labels", "tagging"], Message("here, as each of KLUE's label orders is tried, by token")
