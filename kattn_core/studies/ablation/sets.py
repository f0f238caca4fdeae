"""Silencing several heads at once: a pattern's top heads against chance, and pruning."""

import random
from collections.abc import Sequence

import numpy as np

from kattn_core.base.arrays import Head, ranked_heads
from kattn_core.base.progress import Progress
from kattn_core.stats.bootstrap import Interval, halves
from kattn_core.stats.chance import RANDOM_SETS, layer_matched
from kattn_core.studies.ablation.controls import Against, f1_changes
from kattn_core.studies.ablation.effects import Effects, Targets
from kattn_core.studies.ablation.result import JudgedSet, Pruning
from kattn_core.tasks.names.sweep import Change

PRUNING_ORDERS = 3
PRUNED_SHARES = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8)


def judged_set(targets: Targets, pattern: str, heads: Sequence[Head], progress: Progress) -> JudgedSet:
    judging = np.flatnonzero(~halves(len(targets))).tolist()
    if not heads or not judging:
        return JudgedSet(pattern=pattern, heads=tuple(heads), sentences=len(judging), random_sets=RANDOM_SETS)
    rivals = layer_matched(heads, targets.model.info.heads)
    effects = targets.effects([Change(chosen) for chosen in (heads, *rivals)], judging, progress)
    loss, f1, against = effects.loss(), f1_changes(effects.f1()), Against(0, range(1, RANDOM_SETS + 1))
    difference, rise, random_rises = against.difference(loss), loss.value[0], loss.value[1:]
    # The interval covers the choice of sentences only, so the set must also fall outside nearly all random ones.
    outside = {"more": rise > random_rises, "less": rise < random_rises}.get(difference.verdict, [False])
    return JudgedSet(
        pattern=pattern,
        heads=tuple(heads),
        sentences=len(judging),
        random_sets=RANDOM_SETS,
        rise=against.alone(loss),
        random_rise=against.control(loss),
        entity_rise=against.alone(effects.entity_loss()),
        f1_change=against.alone(f1),
        control_f1_change=against.control(f1),
        difference=Interval(difference.value, difference.low, difference.high),
        verdict=difference.verdict if np.mean(outside) >= 0.95 else "unclear",
        enough=difference.enough,
        beaten=int((rise > random_rises).sum()),
        random_rises=random_rises,
    )


def pruning(targets: Targets, single_heads: Effects, progress: Progress) -> Pruning | None:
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
