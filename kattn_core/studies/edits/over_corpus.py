"""One edit over a corpus's names: its effect, and the heads that carry it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kattn_core.base.arrays import Floats, Head, ranked_heads
from kattn_core.base.progress import Progress, Step
from kattn_core.base.wording import Message
from kattn_core.stats.bootstrap import halves
from kattn_core.stats.contrasts import sign
from kattn_core.studies.ablation.sets import layer_matched
from kattn_core.studies.edits.measuring import Measured
from kattn_core.studies.edits.patching import Patcher, why_unpatchable
from kattn_core.studies.edits.result import EditEffect, EditOverCorpus
from kattn_core.studies.explanation.over_names import over_names


@dataclass(frozen=True)
class Pair:
    """A name before and after. `won_back` is for the top heads, alignment's heads and the random sets' mean."""

    sentence: int
    before: Measured
    after: Measured
    shares: Floats | None = None
    won_back: Floats | None = None

    @property
    def lost(self) -> float:
        return self.before.margin - self.after.margin


def with_patching(
    pairs: Sequence[Pair], size: int, top: int, alignment: Sequence[Head], progress: Progress
) -> tuple[list[Pair], list[Head]]:
    """The pairs with their heads' shares, and the top heads. Those of the judging half also get `won_back`."""
    choosing, found, heads = halves(size), list(pairs), list[Head]()
    patchable = [index for index, own in enumerate(pairs) if not why_unpatchable(own.before.name, own.after.name)]
    patchable.sort(key=lambda index: not choosing[pairs[index].sentence])
    choosers = [index for index in patchable if choosing[pairs[index].sentence]]
    for done, index in enumerate(patchable):
        progress(Step(Message("patching"), done, len(patchable)))
        pair = pairs[index]
        patcher = Patcher(pair.before.name, pair.after.name)
        found[index] = replace(pair, shares=patcher.shares())
        if heads:
            rivals = layer_matched(heads, pair.before.name.model.info.heads)
            own, aligned, *by_chance = np.array(patcher.margins([heads, alignment, *rivals])) - pair.after.margin
            found[index] = replace(found[index], won_back=np.array([own, aligned, np.mean(by_chance)]))
        elif done == len(choosers) - 1:
            direction = np.sign(sum(pairs[chooser].lost for chooser in choosers))
            shares = np.array([found[chooser].shares for chooser in choosers])
            heads = ranked_heads(direction * shares.sum(axis=0))[:top]
    return found, heads


def summed(
    pairs: Sequence[Pair], size: int, heads: Sequence[Head], alignment: Sequence[Head], is_patched: bool
) -> EditOverCorpus:
    by_type: dict[str, list[Pair]] = {}
    for pair in sorted(pairs, key=lambda own: own.before.name.span.type):
        by_type.setdefault(pair.before.name.span.type, []).append(pair)
    return EditOverCorpus(
        **vars(_effect(pairs, size, heads, alignment, is_patched)),
        types={kind: _effect(own, size, heads, alignment, is_patched) for kind, own in by_type.items()},
    )


def _effect(
    pairs: Sequence[Pair], size: int, heads: Sequence[Head], alignment: Sequence[Head], is_patched: bool
) -> EditEffect:
    changes = [
        (-own.lost, own.after.right_type - own.before.right_type, own.after.right_edges - own.before.right_edges)
        for own in pairs
    ]
    change = over_names([own.sentence for own in pairs], size, np.reshape(changes, (-1, 3)))
    patched = [own for own in pairs if own.shares is not None]
    effect = EditEffect(
        names=len(pairs),
        enough=change.enough,
        margin_change=change.at(0),
        type_change=change.at(1),
        edge_change=change.at(2),
        patched=len(patched),
        unpatched=len(pairs) - len(patched) if is_patched else 0,
    )
    if not patched:
        return effect
    sentences, lost = [own.sentence for own in patched], [own.lost for own in patched]
    shares = over_names(sentences, size, [own.shares for own in patched], lost)
    effect = replace(
        effect,
        enough_patched=shares.enough,
        moves=bool(sign(over_names(sentences, size, lost))),
        heads=shares.value,
        heads_low=shares.interval[0],
        heads_high=shares.interval[1],
        top_heads=tuple(heads),
        shared_with_alignment=tuple(head for head in heads if head in alignment),
    )
    if not (judged := [own for own in patched if own.won_back is not None]):
        return effect
    restored = over_names(
        [own.sentence for own in judged], size, [own.won_back for own in judged], [own.lost for own in judged]
    )
    return replace(
        effect,
        restored=restored.at(0),
        alignment_restored=restored.at(1) if alignment else None,
        random_restored=restored.at(2),
        over_random=restored.combined(np.array([1.0, 0, -1])).at(),
    )
