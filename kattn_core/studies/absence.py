"""Why a score is absent."""

from kattn_core.patterns.entities import PAPER_PATTERNS, why_absent
from kattn_core.studies.scored import Scored
from kattn_core.wording import say


def absence(scored: Scored, pattern: str, entity: int | None = None) -> str:
    """Why the sentence, or one entity, has no instance of one of the paper's patterns."""
    exists = any(entity in (None, *instance.entities) for instance in PAPER_PATTERNS[pattern](scored.layout))
    reason = "no_window" if exists else why_absent(pattern, scored.layout, entity)
    return say(f"absent.{reason}", distance=scored.layout.min_distance)


def absences(scored: Scored) -> list[tuple[str, int, str]]:
    """(pattern, entity, reason) for each score that an entity doesn't have."""
    present = {(name, entity) for name, instance in scored.plan.instances for entity in instance.entities}
    wanted = ((name, entity) for entity in range(len(scored.layout.sentence.spans or ())) for name in PAPER_PATTERNS)
    return [(name, entity, absence(scored, name, entity)) for name, entity in wanted if (name, entity) not in present]
