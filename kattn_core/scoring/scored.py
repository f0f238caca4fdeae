"""One sentence with its instances and their scores."""

from dataclasses import dataclass

from kattn_core.base.arrays import Floats
from kattn_core.patterns.edges import Layout
from kattn_core.scoring.plan import Plan
from kattn_core.scoring.settings import QUANTITIES
from kattn_core.tasks.names.tagged import Tagged


@dataclass(frozen=True)
class Scored:
    """`quantities` is [instance, quantity, layer, head], for `plan.instances`. `uniform[instance, baseline]` is the
    excess of a head that spreads evenly. `tagged` is None with no tagger.
    """

    plan: Plan
    quantities: Floats
    uniform: Floats
    tagged: Tagged | None = None

    @property
    def layout(self) -> Layout:
        return self.plan.layout

    def values(self, measure: str = "score", baseline: str = "position") -> Floats:
        """[instance, layer, head] of the score, baseline, excess or kept mass."""
        if measure == "excess":
            return self.values("score") - self.values("baseline", baseline)
        return self.quantities[:, QUANTITIES.index(baseline if measure == "baseline" else measure)]

    def indices(self, pattern: str, entity: int | None = None) -> list[int]:
        """The instances of a pattern: all of them, or those of one entity."""
        return [
            index
            for index, (name, instance) in enumerate(self.plan.instances)
            if name == pattern and entity in (None, *instance.entities)
        ]
