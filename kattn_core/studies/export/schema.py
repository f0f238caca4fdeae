"""Where an exported model goes, and how well it tags in each way of calling it."""

from dataclasses import asdict, dataclass

from kattn_core.base.arrays import Json
from kattn_core.base.messages import Message
from kattn_core.base.request import option
from kattn_core.base.result import Origin, Result
from kattn_core.corpora.rule_tables import WithRules
from kattn_core.model.info import short_name
from kattn_core.stats.bootstrap import Interval


@dataclass(frozen=True, kw_only=True)
class ExportRequest(WithRules):
    out: str = option("", "a new or empty folder", required=True)
    data: str | None = option(
        None, "labelled sentences on which to measure each way of calling it, for its card (default: sample)"
    )
    limit: int | None = option(None, "measure on the first N of them", parse=int, within=(1, 10**9))


@dataclass(frozen=True)
class Exported(Result):
    """`entity_f1` is by way: `kattn`, and the pipeline's aggregation strategies, of which `strategy` is the one to use.

    It is empty if the sentences have none of the model's types.
    """

    path: str
    model: str
    strategy: str
    entity_f1: dict[str, Interval]
    data: str
    sentences: int
    notes: tuple[Message, ...]

    def made_from(self) -> Origin:
        return Origin(short_name(self.model), self.data, self.sentences)

    def rows(self) -> list[Json]:
        return [{"way": way, **asdict(f1)} for way, f1 in self.entity_f1.items()]
