"""An exported model, and how well it tags in each way of calling it."""

from dataclasses import asdict, dataclass

from kattn_core.base.arrays import Json
from kattn_core.base.result import Origin, Result
from kattn_core.base.wording import Message
from kattn_core.model.info import short_name
from kattn_core.stats.bootstrap import Interval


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
