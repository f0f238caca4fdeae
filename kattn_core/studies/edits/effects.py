"""One edit over a corpus's answers: its effect, and the heads that carry it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kattn_core.attention.patching import Patcher, why_unpatchable
from kattn_core.attention.target import Reading, Target
from kattn_core.base.arrays import Floats, Head, Json, ranked_heads
from kattn_core.base.messages import Message, Progress, Step
from kattn_core.stats.bootstrap import halves, over_sentences
from kattn_core.stats.contrasts import layer_matched, sign
from kattn_core.store.journal import Journal
from kattn_core.studies.edits.schema import EditEffect, EditOverCorpus
from kattn_core.text.sentence import Span


@dataclass(frozen=True)
class Standing:
    """How an answer stands with the model. It is saved, so it holds none of the user's text.

    The model's own answer is the stretches `found`, or with none its `label`.
    """

    margin: float
    right_type: bool
    right_edges: bool | None
    found: tuple[Span, ...] = ()
    label: str = ""

    @staticmethod
    def of(target: Target, reading: Reading) -> "Standing":
        found = tuple(span for span in reading.spans if not target.entity or span.overlaps(target.entity.span))
        return Standing(reading.margin, *target.rightness(reading), found, "" if found else reading.answer)

    def answer_in(self, text: str) -> str:
        stretches = (text[span.start : span.end] + (f" ({span.type})" if span.type else "") for span in self.found)
        return ", ".join(stretches) or self.label


@dataclass(frozen=True)
class Patched:
    """Each head's share. `won_back` is for the top heads, alignment's heads and the random sets' mean."""

    shares: Floats
    won_back: Floats | None


@dataclass(frozen=True)
class MinimalPair:
    """An answer before and after an edit."""

    sentence: int
    original: Target
    edited: Target
    before: Standing
    after: Standing

    @property
    def lost(self) -> float:
        return self.before.margin - self.after.margin

    @property
    def type_change(self) -> int:
        return self.after.right_type - self.before.right_type

    @property
    def edge_change(self) -> int | None:
        return None if self.before.right_edges is None else bool(self.after.right_edges) - self.before.right_edges

    def row(self) -> Json:
        before, after = ([tokens.text for tokens in target.given] for target in (self.original, self.edited))
        row: Json = {"sentence": self.sentence, "text": before[0], "edited": after[0]}
        if len(before) > 1:
            row |= {"second": before[1], "edited_second": after[1]}
        if self.original.entity and self.edited.entity:
            row |= {"name": self.original.entity.text, "edited_name": self.edited.entity.text}
        return row | {
            "asked": self.edited.answer,
            "answer_before": self.before.answer_in(before[-1]),
            "answer_after": self.after.answer_in(after[-1]),
            "margin": self.before.margin,
            "margin_change": -self.lost,
            "type_change": self.type_change,
            "edge_change": self.edge_change,
        }


@dataclass(frozen=True)
class Patching:
    """The pairs that could be patched, the `top` heads, and those that the alignment heatmap points to."""

    of_pair: dict[MinimalPair, Patched]
    top: Sequence[Head]
    alignment: Sequence[Head]


def patching(
    pairs: Sequence[MinimalPair], size: int, count: int, alignment: Sequence[Head], journal: Journal, progress: Progress
) -> Patching:
    """The top heads are chosen on one half of the sentences, and judged on the other."""
    patchable = [pair for pair in pairs if not why_unpatchable(pair.original, pair.edited)]
    is_choosing, patched = halves(size), dict[MinimalPair, Patched]()

    def patch(pair: MinimalPair, top: Sequence[Head]) -> None:
        progress(Step(Message("patching"), len(patched), len(patchable)))
        patched[pair] = journal.step(f"patched-{len(patched)}", Patched, lambda: _patched(pair, top, alignment))

    choosing, top = [pair for pair in patchable if is_choosing[pair.sentence]], list[Head]()
    for pair in choosing:
        patch(pair, ())
    if choosing:
        direction = np.sign(sum(pair.lost for pair in choosing))
        top = ranked_heads(direction * np.sum([patched[pair].shares for pair in choosing], axis=0))[:count]
    for pair in patchable:
        if not is_choosing[pair.sentence]:
            patch(pair, top)
    return Patching(patched, top, alignment)


def summed(pairs: Sequence[MinimalPair], size: int, heads: Patching | None) -> EditOverCorpus:
    by_type = defaultdict(list)
    for pair in pairs:
        if pair.original.task in ("name", "class"):
            by_type[pair.original.answer].append(pair)
    types = {kind: _effect(by_type[kind], size, heads) for kind in sorted(by_type)}
    return EditOverCorpus(**vars(_effect(pairs, size, heads)), types=types)


def _patched(pair: MinimalPair, top: Sequence[Head], alignment: Sequence[Head]) -> Patched:
    patcher = Patcher(pair.original, pair.edited)
    if not top:
        return Patched(patcher.shares(), None)
    random_sets = layer_matched(top, pair.original.model.info.heads)
    by_top, by_alignment, *by_chance = np.array(patcher.margins([top, alignment, *random_sets])) - pair.after.margin
    return Patched(patcher.shares(), np.array([by_top, by_alignment, np.mean(by_chance)]))


def _effect(pairs: Sequence[MinimalPair], size: int, heads: Patching | None) -> EditEffect:
    changes = [(-pair.lost, pair.type_change, pair.edge_change or 0) for pair in pairs]
    change = over_sentences([pair.sentence for pair in pairs], size, np.reshape(changes, (-1, 3)))
    patched = [pair for pair in pairs if heads and pair in heads.of_pair]
    effect = EditEffect(
        names=len(pairs),
        enough=change.enough,
        margin_change=change.at(0),
        type_change=change.at(1),
        edge_change=None if any(pair.edge_change is None for pair in pairs) else change.at(2),
        patched=len(patched),
        unpatched=len(pairs) - len(patched) if heads else 0,
    )
    return _with_heads(effect, patched, size, heads) if heads and patched else effect


def _with_heads(effect: EditEffect, pairs: Sequence[MinimalPair], size: int, heads: Patching) -> EditEffect:
    sentences, lost = [pair.sentence for pair in pairs], [pair.lost for pair in pairs]
    shares = over_sentences(sentences, size, [heads.of_pair[pair].shares for pair in pairs], lost)
    effect = replace(
        effect,
        enough_patched=shares.enough,
        moves=bool(sign(over_sentences(sentences, size, lost))),
        heads=shares.value,
        heads_low=shares.interval[0],
        heads_high=shares.interval[1],
        top_heads=tuple(heads.top),
        shared_with_alignment=tuple(head for head in heads.top if head in heads.alignment),
    )
    if not (judged := [pair for pair in pairs if heads.of_pair[pair].won_back is not None]):
        return effect
    won_back = [heads.of_pair[pair].won_back for pair in judged]
    restored = over_sentences([pair.sentence for pair in judged], size, won_back, [pair.lost for pair in judged])
    return replace(
        effect,
        restored=restored.at(0),
        alignment_restored=restored.at(1) if heads.alignment else None,
        random_restored=restored.at(2),
        over_random=restored.combined(np.array([1.0, 0, -1])).at(),
    )
