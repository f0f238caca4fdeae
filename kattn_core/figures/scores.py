"""One sentence's scores as rows and small heatmaps."""

import numpy as np
import plotly.graph_objects as go

from kattn_core.arrays import Head, nan_mean, ranked_heads
from kattn_core.figures.heatmaps import grid_figure
from kattn_core.figures.rows import Rows
from kattn_core.figures.style import cell, number, titled
from kattn_core.studies.absence import absences
from kattn_core.studies.scored import Scored
from kattn_core.wording import name_of, say


def entity_names(scored: Scored) -> list[str]:
    """Numbered, so that the same word twice stays apart."""
    entities = scored.layout.sentence.entities()
    return [f"{index + 1}. {entity['text']} ({entity['type']})" for index, entity in enumerate(entities)]


def score_rows(scored: Scored, head: Head) -> tuple[Rows, list[tuple[int, ...]]]:
    """A row for each instance at one head and for each absent score, and the entities that each row is about."""
    names, measures = entity_names(scored), ("score", "baseline", "excess", "kept")
    values = {measure: scored.values(measure)[:, *head] for measure in measures}
    found: list[tuple[str, tuple[int, ...], dict[str, object]]] = [
        (pattern, instance.entities, {say(f"measure.{m}"): number(values[m][index], m == "excess") for m in measures})
        for index, (pattern, instance) in enumerate(scored.plan.instances)
    ]
    found += [
        (pattern, (entity,), {say("measure.score"): cell(reason, value=None, absent=reason)})
        for pattern, entity, reason in absences(scored)
    ]
    found.sort(key=lambda row: (("cohesion", "alignment", row[0]).index(row[0]), row[0], row[1]))
    rows: Rows = [
        {say("column.pattern"): name_of("pattern", pattern), say("column.span"): " ↔ ".join(names[e] for e in about)}
        | cells
        for pattern, about, cells in found
    ]
    return rows, [about for _, about, _ in found]


def score_figure(scored: Scored, pattern: str, entity: int | None = None, selected: Head | None = None) -> go.Figure:
    """The mean of the pattern's instances in the sentence, or of one entity's."""
    indices = scored.indices(pattern, entity)
    about = say("figure.mean_of", count=len(indices))
    if len(indices) == 1:
        about = " ↔ ".join(entity_names(scored)[index] for index in scored.plan.instances[indices[0]][1].entities)
    title = titled(name_of("pattern", pattern), about)
    return grid_figure(nan_mean(scored.values()[indices]), title, selected=selected, height=320)


def liveliest_head(scored: Scored) -> Head:
    """Where to look first: the highest excess, or failing that the highest score."""
    for measure in ("excess", "score"):
        if heads := ranked_heads(np.asarray(nan_mean(scored.values(measure)))):
            return heads[0]
    return 0, 0
