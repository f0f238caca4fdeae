"""Whether a model needs its heads and edges."""

import random
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from kattn_core.arrays import Floats, Head, Json, grid_rows, plain, ranked_heads, ratio
from kattn_core.checkpoints.model import Model
from kattn_core.errors import InputError
from kattn_core.patterns.entities import PAPER_PATTERNS
from kattn_core.patterns.knockout import control_cells, pattern_cells
from kattn_core.progress import Progress, silent, staged
from kattn_core.result import Result
from kattn_core.stats.bootstrap import Estimate, halves
from kattn_core.stats.contrasts import rank_correlation, sign
from kattn_core.studies.damage import Damage, Subjects
from kattn_core.studies.evaluation.evaluate import training_overlap
from kattn_core.studies.scan import scan
from kattn_core.studies.settings import ABLATION_PARTS, IMPORTANCE_GRIDS, MIN_DISTANCE, require_choice
from kattn_core.studies.trial import Change
from kattn_core.text.sentence import Corpus
from kattn_core.wording import say

RANDOM_SETS = 20
CONTROL_DRAWS = 3
PRUNING_ORDERS = 3
PRUNED_SHARES = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8)
_VERDICTS = {1: "more", -1: "less", 0: "unclear"}


def ablate(
    model: Model,
    corpus: Corpus,
    *,
    parts: Collection[str] = ("estimate", "exact", "sets"),
    top: int = 5,
    layers: Sequence[range] | None = None,
    min_distance: int = MIN_DISTANCE,
    type_map: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> Result:
    """Run the chosen `parts`: estimate, exact, sets, knockout and pruning (which includes exact).

    `top` is the size of each pattern's set of heads. `layers` are the ranges to knock out; by default the thirds.
    """
    for part in parts:
        require_choice("part of an ablation", part, ABLATION_PARTS)
    info, everyone = model.info, range(len(corpus))
    if not 0 < top <= info.layers * info.heads:
        raise InputError(f"Can't choose {top} top heads of {info.layers * info.heads}. Ask for a number within that.")
    layers = layers or [range(p[0], p[-1] + 1) for p in np.array_split(range(info.layers), min(3, info.layers))]
    info.check_heads([(layer, 0) for span in layers for layer in span])
    subjects = Subjects(model, corpus, min_distance, type_map)
    notes = [*training_overlap(model, corpus), *corpus.notes, *model.notes, *subjects.type_map.notes]
    result: Json = {
        "model": info.name,
        "data": corpus.name,
        "sentences": len(corpus),
        "loss": "cross_entropy" if subjects.gold else "kl_divergence",
        **dict.fromkeys(("importance", "estimate", "rank_correlation", "excess", "sets", "knockouts", "pruning")),
        "notes": notes + [say("ablation.no_gold")] * (not subjects.gold) + [say("scan.intervals")],
    }
    if set(parts) != {"knockout"}:
        scanned = scan(model, subjects.corpus, min_distance=min_distance, progress=progress)
        maps = {name: scanned.heatmap(name) for name in PAPER_PATTERNS}
        result["excess"] = {
            name: found.mean("excess") if found.baseline_count() else None for name, found in maps.items()
        }
    if "estimate" in parts:
        result["estimate"] = subjects.estimate(progress)
    if "exact" in parts or "pruning" in parts:
        singles = [Change([head]) for head in np.ndindex(info.layers, info.heads)]
        damage = subjects.damage(singles, everyone, staged(progress, "silencing each head"))
        result |= _importance(damage, (info.layers, info.heads))
        if "estimate" in parts:
            result["rank_correlation"] = rank_correlation(result["importance"].ravel(), result["estimate"].ravel())
        if "pruning" in parts:
            result["pruning"] = _pruning(subjects, damage, staged(progress, "pruning"))
    if "sets" in parts:
        chosen = {name: found.choose_heads(top) for name, found in maps.items()}
        result["sets"] = [_judged(subjects, name, chosen[name], staged(progress, f"judging {name}")) for name in chosen]
    if "knockout" in parts:
        result["knockouts"] = [
            row
            for name in PAPER_PATTERNS
            for row in _knockouts(subjects, name, layers, staged(progress, f"knocking out {name}"))
        ]
    result = plain(result)
    grids = {name: result[name] for name in (*IMPORTANCE_GRIDS, "estimate") if result.get(name)}
    return Result("ablate", result, grid_rows(grids) or result["sets"] or result["knockouts"])


def _importance(damage: Damage, shape: tuple[int, int]) -> Json:
    loss, f1 = damage.loss(), damage.f1().value
    grids = {
        "importance": loss.value,
        "importance_low": loss.interval[0],
        "importance_high": loss.interval[1],
        "entity_importance": damage.entity_loss().value,
        "f1_change": f1[1:] - f1[0],
    }
    return {name: grid.reshape(shape) for name, grid in grids.items()} | {"entity_f1": f1[0], "enough": loss.enough}


def _judged(subjects: Subjects, pattern: str, heads: list[Head], progress: Progress) -> Json:
    """A set of heads against random sets with as many from each layer, on the half that didn't choose it."""
    judging = np.flatnonzero(~halves(len(subjects))).tolist()
    row: Json = {"pattern": pattern, "heads": heads, "sentences": len(judging), "random_sets": RANDOM_SETS}
    if not heads or not judging:
        return row | dict.fromkeys(("rise", "random_rise", "difference")) | {"verdict": "unclear", "enough": False}
    draw, per_layer = random.Random(0), sorted(Counter(layer for layer, _ in heads).items())
    everyone = range(subjects.model.info.heads)
    rivals = [
        [(layer, head) for layer, count in per_layer for head in draw.sample(everyone, count)]
        for _ in range(RANDOM_SETS)
    ]
    damage = subjects.damage([Change(chosen) for chosen in (heads, *rivals)], judging, progress)
    rises = damage.loss().value
    row |= _against_controls(damage, 0, range(1, RANDOM_SETS + 1))
    beaten = int((rises[0] > rises[1:]).sum())
    # The interval covers the choice of sentences only, so the set must also fall outside nearly all random ones.
    outside = {"more": beaten, "less": int((rises[0] < rises[1:]).sum())}.get(row["verdict"], 0)
    verdict = row["verdict"] if outside >= 0.95 * RANDOM_SETS else "unclear"
    return row | {
        "verdict": verdict,
        "beaten": beaten,
        "random_rise": row.pop("control_rise"),
        "random_rises": rises[1:],
    }


def _knockouts(subjects: Subjects, pattern: str, layers: Sequence[range], progress: Progress) -> list[Json]:
    cells = {
        n: found
        for n, layout in enumerate(subjects.layouts)
        if (found := pattern_cells(PAPER_PATTERNS[pattern], layout))
    }
    controls = [
        {n: control_cells(own, subjects.layouts[n], random.Random(f"{draw} {n}")) for n, own in cells.items()}
        for draw in range(CONTROL_DRAWS)
    ]
    changes = [
        Change(cells=side, cut_in=[(layer, head) for layer in span for head in range(subjects.model.info.heads)])
        for span in layers
        for side in (cells, *controls)
    ]
    damage = subjects.damage(changes, list(cells), progress)
    queries = sum(len({query for query, _ in own}) for own in cells.values())
    removed = ratio(damage.removed.sum(axis=0), queries)
    rows = []
    for span, own in zip(layers, range(0, len(changes), CONTROL_DRAWS + 1), strict=True):
        others = range(own + 1, own + 1 + CONTROL_DRAWS)
        weights = _minus_mean(len(changes), own, others)
        by_type = {
            kind: _difference(damage.loss([index]).combined(weights)) for index, kind in enumerate(subjects.types)
        }
        rows.append(
            {"pattern": pattern, "layers": [span[0], span[-1]], "sentences": len(cells)}
            | _against_controls(damage, own, others)
            | {"removed": removed[own], "control_removed": removed[others].mean(), "types": by_type}
        )
    return rows


def _pruning(subjects: Subjects, singles: Damage, progress: Progress) -> Json | None:
    choosing = halves(len(subjects))
    if choosing.all():
        return None
    info = subjects.model.info
    order = ranked_heads(np.nan_to_num(singles.among(choosing).loss().value).reshape(info.layers, info.heads))[::-1]
    orders = [order, *(random.Random(seed).sample(sorted(order), len(order)) for seed in range(PRUNING_ORDERS))]
    counts = sorted({round(share * len(order)) for share in PRUNED_SHARES} - {0})
    changes = [Change(heads[:count]) for heads in orders for count in counts]
    f1 = subjects.damage(changes, np.flatnonzero(~choosing).tolist(), progress).f1()
    picks = np.eye(len(changes) + 1)
    curves = np.stack([np.concatenate([picks[:1], part]) for part in np.split(picks[1:], len(orders))])
    return {
        "removed": [0, *counts],
        "least_important_first": f1.combined(curves[0]).to_json(),
        "random": f1.combined(curves[1:].mean(axis=0)).to_json(),
        "order": order,
        "sentences": f1.sentences,
        "enough": f1.enough,
    }


def _against_controls(damage: Damage, own: int, controls: range) -> Json:
    loss, f1 = damage.loss(), damage.f1()
    size = len(loss.value)
    alone, weights = np.eye(size)[own], _minus_mean(size, own, controls)
    difference = _difference(loss.combined(weights))
    return {
        "rise": loss.combined(alone).to_json(),
        "control_rise": loss.combined(alone - weights).to_json(),
        "entity_rise": damage.entity_loss().combined(alone).to_json(),
        "f1_change": f1.combined(np.append(-1, alone)).to_json(),
        "control_f1_change": f1.combined(np.append(-1, alone - weights)).to_json(),
        "verdict": difference.pop("verdict"),
        "enough": difference.pop("enough"),
        "difference": difference,
    }


def _minus_mean(size: int, own: int, others: range) -> Floats:
    weights = np.zeros(size)
    weights[own], weights[others] = 1, -1 / len(others)
    return weights


def _difference(estimate: Estimate) -> Json:
    return estimate.to_json() | {"verdict": _VERDICTS[sign(estimate)], "enough": estimate.enough}
