"""Running the parts of an ablation that a request asks for."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from kattn_core.base import distributed
from kattn_core.base.arrays import Floats, Head, finite, ranked_heads, ratio
from kattn_core.base.messages import InputError, Message
from kattn_core.base.progress import Progress, staged
from kattn_core.base.result import INTERVALS_NOTE
from kattn_core.loading.study import study
from kattn_core.model.info import ModelInfo
from kattn_core.model.model import Model
from kattn_core.patterns.catalogue import title_of
from kattn_core.patterns.controls import control_cells, pattern_cells
from kattn_core.patterns.edges import Pattern
from kattn_core.scans.repository import open_scan
from kattn_core.scans.scanner import Scanner, require_used, scan_for_study
from kattn_core.stats.bootstrap import halves
from kattn_core.stats.contrasts import RANDOM_SETS, layer_matched, rank_correlation
from kattn_core.studies.ablation.effects import Against, Effects, Targets
from kattn_core.studies.ablation.schema import (
    AblationRequest,
    AblationResult,
    Cut,
    JudgedSet,
    Knockout,
    NameEffects,
    Pruning,
)
from kattn_core.tasks.names.sweep import Change
from kattn_core.text.sentence import Corpus

_USUAL_TOP = 5
_NO_GOLD_NOTE = Message(
    "The corpus has no labels, so the loss is the KL divergence from the intact model, and F1 and the estimate are "
    "against its own tags."
)
CONTROL_DRAWS = 3
_OUTCOMES = 1 + CONTROL_DRAWS + 2  # the knockout, its controls, and the dose-matched pair
PRUNING_ORDERS = 3
PRUNED_SHARES = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8)


@study
def ablate(
    model: Model, corpus: Corpus, request: AblationRequest, progress: Progress, keep: bool = False
) -> AblationResult:
    """With `keep`, the scan that it needs is saved under KATTN_HOME."""
    parts = request.parts
    places = _places(request, model.info)
    top = _set_size(request.top, model.info) if "sets" in parts else 0
    targets = Targets(model, corpus, request.min_distance, request.type_map, progress)
    result = AblationResult(
        model=model.info.name,
        data=corpus.name,
        sentences=len(corpus),
        loss="cross_entropy" if targets.gold else "kl_divergence",
        settings={name: str(getattr(request, name)) for name in ("min_distance", "weighting", "baseline")},
        notes=(*targets.notes, *([] if targets.gold else [_NO_GOLD_NOTE]), INTERVALS_NOTE),
    )
    chosen: dict[str, list[Head]] = {}
    if set(parts) != {"knockout"}:
        excess, chosen = _from_scan(Scanner(model, corpus, request), request, top, progress, keep)
        result = replace(result, excess=excess)
    if "estimate" in parts:
        result = replace(result, estimate=targets.estimate(progress))
    if "exact" in parts or "pruning" in parts:
        result = _with_importance(result, targets, "pruning" in parts, progress)
    if "sets" in parts:
        sets = (_judged_set(targets, name, heads, progress) for name, heads in chosen.items())
        result = replace(result, sets=tuple(sets))
    if "knockout" in parts:
        cuts = (_knockouts(targets, name, pattern, places, progress) for name, pattern in request.patterns.items())
        result = replace(result, knockouts=tuple(chain.from_iterable(cuts)))
    return result


def _places(request: AblationRequest, info: ModelInfo) -> list[list[Head]]:
    """The heads of each knockout."""
    info.check_heads(request.heads)
    layers = request.layers
    if not layers and not request.heads:
        layers = tuple(range(part[0], part[-1] + 1) for part in np.array_split(range(info.layers), min(3, info.layers)))
    return [*map(info.heads_in, layers), *([sorted(request.heads)] if request.heads else [])]


def _set_size(top: int | None, info: ModelInfo) -> int:
    total = info.layers * info.heads
    if top is None:
        return _USUAL_TOP if total >= _USUAL_TOP else max(1, total // 2)
    if not 0 < top <= total:
        raise InputError("Can't choose {top} top heads of {total}. Ask for a number within that.", top=top, total=total)
    return top


def _from_scan(
    scanner: Scanner, request: AblationRequest, top: int, progress: Progress, keep: bool
) -> tuple[dict[str, Floats | None], dict[str, list[Head]]]:
    """Each pattern's excess, and its top heads."""
    given = [open_scan(path) for path in request.saved]
    scan = scan_for_study(scanner, given, progress, keep)
    require_used(given, [scan])
    maps = {name: scan.heatmap(name) for name in request.patterns}
    excess = {
        name: heatmap.mean("excess", request.baseline) if heatmap.baseline_count(request.baseline) else None
        for name, heatmap in maps.items()
    }
    return distributed.gather((excess, {name: heatmap.choose_heads(top) for name, heatmap in maps.items()}))[0]


def _with_importance(result: AblationResult, targets: Targets, prunes: bool, progress: Progress) -> AblationResult:
    shape = targets.model.info.layers, targets.model.info.heads
    changes = [Change([(layer, head)]) for layer, head in np.ndindex(shape)]
    effects = targets.effects(changes, range(len(targets)), staged(progress, Message("silencing each head")))
    loss = effects.loss()
    correlation = None if result.estimate is None else rank_correlation(loss.value, result.estimate.ravel())
    return replace(
        result,
        importance=loss.value.reshape(shape),
        importance_low=loss.interval[0].reshape(shape),
        importance_high=loss.interval[1].reshape(shape),
        entity_importance=effects.entity_loss().value.reshape(shape),
        f1_change=effects.f1_changes().value.reshape(shape),
        entity_f1=effects.f1().at(0).value,
        enough=loss.enough,
        rank_correlation=finite(correlation),
        pruning=_pruning(targets, effects, staged(progress, Message("pruning"))) if prunes else None,
    )


def _knockouts(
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
    progress = staged(progress, Message("knocking out: {pattern}", pattern=title_of(name)))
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
    removed = ratio(effects.removed.sum(axis=0), queries)
    by_type, by_edges = effects.name_change(0), effects.name_change(1)
    return Cut(
        **against.harm(effects),
        control_rise=against.control(effects.loss()),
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


def _judged_set(targets: Targets, pattern: str, heads: Sequence[Head], progress: Progress) -> JudgedSet:
    judging = np.flatnonzero(~halves(len(targets))).tolist()
    unjudged = JudgedSet(pattern=pattern, heads=tuple(heads), sentences=len(judging), random_sets=RANDOM_SETS)
    if not heads or not judging:
        return unjudged
    rivals = layer_matched(heads, targets.model.info.heads)
    progress = staged(progress, Message("judging: {pattern}", pattern=title_of(pattern)))
    effects = targets.effects([Change(chosen) for chosen in (heads, *rivals)], judging, progress)
    loss, against = effects.loss(), Against(0, range(1, RANDOM_SETS + 1))
    harm, rise, random_rises = against.harm(effects), loss.value[0], loss.value[1:]
    # The interval covers the choice of sentences only, so the set must also fall outside nearly all random ones.
    outside = rise > random_rises if harm["verdict"] == "more" else rise < random_rises
    if outside.mean() < 0.95:
        harm["verdict"] = "unclear"
    beaten = int((rise > random_rises).sum())
    return replace(unjudged, **harm, random_rise=against.control(loss), beaten=beaten, random_rises=random_rises)


def _pruning(targets: Targets, single_heads: Effects, progress: Progress) -> Pruning | None:
    choosing, info = halves(len(targets)), targets.model.info
    if choosing.all():
        return None
    importance = np.nan_to_num(single_heads.among(choosing).loss().value).reshape(info.layers, info.heads)
    order = ranked_heads(importance)[::-1]
    orders = [order, *(random.Random(seed).sample(sorted(order), len(order)) for seed in range(PRUNING_ORDERS))]
    counts = sorted({round(share * len(order)) for share in PRUNED_SHARES} - {0})
    changes = [Change(heads[:count]) for heads in orders for count in counts]
    f1 = targets.effects(changes, np.flatnonzero(~choosing).tolist(), progress).f1()
    picks = np.eye(len(changes) + 1)
    curves = np.stack([np.concatenate([picks[:1], part]) for part in np.split(picks[1:], len(orders))])
    by_importance, by_chance = (f1.combined(weights).intervals() for weights in (curves[0], curves[1:].mean(axis=0)))
    return Pruning((0, *counts), by_importance, by_chance, tuple(order), f1.sentences, f1.enough)
