"""One sentence with its instances and their scores."""

from dataclasses import dataclass

from kattn_core.arrays import Floats
from kattn_core.patterns.edges import Layout
from kattn_core.patterns.plan import Plan
from kattn_core.studies.settings import READINGS
from kattn_core.text.tokens import Tagged


@dataclass(frozen=True)
class Scored:
    """`readings` is [instance, reading, layer, head], for `plan.instances`. `tagged` is None with no tagger."""

    plan: Plan
    readings: Floats
    tagged: Tagged | None

    @property
    def layout(self) -> Layout:
        return self.plan.layout

    def values(self, measure: str = "score", baseline: str = "position") -> Floats:
        """[instance, layer, head] of the score, baseline, excess or kept mass."""
        if measure == "excess":
            return self.values("score") - self.values("baseline", baseline)
        return self.readings[:, READINGS.index(baseline if measure == "baseline" else measure)]

    def indices(self, pattern: str, entity: int | None = None) -> list[int]:
        """The instances of a pattern: all of them, or those of one entity."""
        return [
            index
            for index, (name, instance) in enumerate(self.plan.instances)
            if name == pattern and entity in (None, *instance.entities)
        ]
