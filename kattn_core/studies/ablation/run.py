"""Running the parts of an ablation that a request asks for."""

from dataclasses import replace

import numpy as np

from kattn_core.base import distributed
from kattn_core.base.arrays import Floats, Head, finite
from kattn_core.base.errors import InputError
from kattn_core.base.notes import INTERVALS_NOTE
from kattn_core.base.progress import Progress, staged
from kattn_core.base.wording import Message
from kattn_core.loading.study import study
from kattn_core.model.info import ModelInfo
from kattn_core.model.model import Model
from kattn_core.patterns.catalogue import title_of
from kattn_core.scans.repository import open_scan
from kattn_core.scans.reuse import require_used, scan_for_study
from kattn_core.scans.scanner import Scanner
from kattn_core.stats.contrasts import rank_correlation
from kattn_core.studies.ablation.controls import f1_changes
from kattn_core.studies.ablation.effects import Targets
from kattn_core.studies.ablation.knockouts import knockouts
from kattn_core.studies.ablation.request import AblationRequest
from kattn_core.studies.ablation.result import AblationResult, JudgedSet, Knockout
from kattn_core.studies.ablation.sets import judged_set, pruning
from kattn_core.tasks.names.sweep import Change
from kattn_core.text.sentence import Corpus

_USUAL_TOP = 5
_NO_GOLD_NOTE = Message(
    "The corpus has no labels, so the loss is the KL divergence from the intact model, and F1 and the estimate are "
    "against its own tags."
)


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
        sets: list[JudgedSet] = []
        for name, heads in chosen.items():
            sets.append(
                judged_set(
                    targets, name, heads, staged(progress, Message("judging: {pattern}", pattern=title_of(name)))
                )
            )
        result = replace(result, sets=tuple(sets))
    if "knockout" in parts:
        cuts: list[Knockout] = []
        for name, pattern in request.patterns.items():
            cuts += knockouts(
                targets,
                name,
                pattern,
                places,
                staged(progress, Message("knocking out: {pattern}", pattern=title_of(name))),
            )
        result = replace(result, knockouts=tuple(cuts))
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
    loss, f1 = effects.loss(), effects.f1()
    return replace(
        result,
        importance=loss.value.reshape(shape),
        importance_low=loss.interval[0].reshape(shape),
        importance_high=loss.interval[1].reshape(shape),
        entity_importance=effects.entity_loss().value.reshape(shape),
        f1_change=f1_changes(f1).value.reshape(shape),
        entity_f1=f1.at(0).value,
        enough=loss.enough,
        rank_correlation=None
        if result.estimate is None
        else finite(rank_correlation(loss.value, result.estimate.ravel())),
        pruning=pruning(targets, effects, staged(progress, Message("pruning"))) if prunes else None,
    )
