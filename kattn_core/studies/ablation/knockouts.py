"""Cutting a pattern's links, against a control at the nearest distances and a dose-matched one."""

import random
from collections.abc import Iterator, Sequence

from kattn_core.base.arrays import Head, finite, ratio
from kattn_core.base.progress import Progress
from kattn_core.patterns.edges import Pattern
from kattn_core.patterns.knockout import control_cells, pattern_cells
from kattn_core.stats.bootstrap import Interval
from kattn_core.studies.ablation.controls import Against, f1_changes
from kattn_core.studies.ablation.effects import Effects, Targets
from kattn_core.studies.ablation.result import Cut, Knockout, NameEffects
from kattn_core.tasks.names.sweep import Change

CONTROL_DRAWS = 3
_OUTCOMES = 1 + CONTROL_DRAWS + 2  # the knockout, its controls, and the dose-matched pair


def knockouts(
    targets: Targets, name: str, pattern: Pattern, places: Sequence[Sequence[Head]], progress: Progress
) -> Iterator[Knockout]:
    """One for each set of heads in `places`, on the sentences that have the pattern."""
    layouts = targets.layouts
    cells = {number: links for number, layout in enumerate(layouts) if (links := pattern_cells(pattern, layout))}
    controls = [
        {
            number: control_cells(cut, layouts[number], random.Random(f"{draw} {number}"))
            for number, cut in cells.items()
        }
        for draw in range(CONTROL_DRAWS)
    ]
    changes = []
    for heads in places:
        changes += [Change(cells=side, cut_in=heads) for side in (cells, *controls)]
        changes.append(Change(cells=cells, cut_in=heads, dose_matched=True))
    watched = {
        number: {entity for instance in pattern(layouts[number]) for entity in instance.entities} for number in cells
    }
    effects = targets.effects(changes, list(cells), progress, watched)
    queries = sum(len({query for query, _ in cut}) for cut in cells.values())
    for index, heads in enumerate(places):
        first, last = index * _OUTCOMES, (index + 1) * _OUTCOMES - 1
        full = _cut(effects, Against(first, range(first + 1, last - 1)), targets.types, queries)
        layers = min(heads)[0], max(heads)[0]
        fills_layers = len(heads) == (layers[1] - layers[0] + 1) * targets.model.info.heads
        yield Knockout(
            **vars(full),
            pattern=name,
            layers=layers,
            heads=None if fills_layers else tuple(heads),
            sentences=len(cells),
            dose_matched=_cut(effects, Against(last - 1, [last]), targets.types, queries),
        )


def _cut(effects: Effects, against: Against, types: Sequence[str], queries: int) -> Cut:
    loss, f1, removed = effects.loss(), f1_changes(effects.f1()), ratio(effects.removed.sum(axis=0), queries)
    difference, by_type, by_edges = against.difference(loss), effects.name_change(0), effects.name_change(1)
    return Cut(
        rise=against.alone(loss),
        control_rise=against.control(loss),
        entity_rise=against.alone(effects.entity_loss()),
        f1_change=against.alone(f1),
        control_f1_change=against.control(f1),
        difference=Interval(difference.value, difference.low, difference.high),
        verdict=difference.verdict,
        enough=difference.enough,
        removed=finite(removed[against.judged]),
        control_removed=finite(removed[list(against.controls)].mean()),
        types={kind: against.difference(effects.loss([index])) for index, kind in enumerate(types)},
        names=NameEffects(
            count=int(effects.names.sum()),
            type_change=against.alone(by_type),
            edge_change=against.alone(by_edges),
            control_type_change=against.control(by_type),
            control_edge_change=against.control(by_edges),
        ),
    )
