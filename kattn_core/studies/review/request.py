"""In which order to review a file."""

from dataclasses import dataclass

from kattn_core.base.request import option
from kattn_core.base.wording import Message
from kattn_core.scoring.options import WithTypeMap

ORDERS = {"disagreement": Message("Likely wrong labels first"), "doubt": Message("Least certain first")}


@dataclass(frozen=True, kw_only=True)
class ReviewRequest(WithTypeMap):
    order: str | None = option(
        None,
        "first the sentences where the model most surely disagrees with the labels, or those that it is least sure of "
        "(default: disagreement if there are labels)",
        choices=ORDERS,
    )
