"""Before and after: a new model against its base, paired over the held-out sentences."""

from collections.abc import Collection

from kattn_core.base.arrays import Floats
from kattn_core.evaluation.result import ENOUGH_NAMES
from kattn_core.text.metrics import micro_f1
from kattn_core.text.sentence import entities_of
from kattn_core.training.counting import Tagging, against_labels, counts_by_type, entity_f1, gold_names
from kattn_core.training.plan import RunPlan
from kattn_core.training.result import AgainstBase, BaseAgreement, BeforeAndAfter, ChangedSentence
from kattn_core.training.type_plan import without_types

_MOST_CHANGED = 20


def against_base(plan: RunPlan, by_base: Tagging, by_new: Tagging) -> AgainstBase:
    held_out, types = plan.splits.held_out, plan.types
    gold = [sentence.spans or () for sentence in held_out]
    inherited = list(map(types.inherited, by_base))
    judged, labels = (
        [kind for kind in types.all if kind not in plan.unlabelled],
        without_types(held_out, plan.unlabelled),
    )
    before, after = (against_labels(labels, judged, tagging) for tagging in (inherited, by_new))
    # Where the user has marked a name, the base is meant to give way.
    unmarked = list(map(types.filling, gold, by_base))
    agreeing = counts_by_type(held_out, unmarked, by_new, [kind for kind in types.kept if kind in plan.unlabelled])
    agreeing = {kind: counts for kind, counts in agreeing.items() if counts.any()}
    overall = _before_and_after(before.values(), after.values())
    changed = [
        ChangedSentence(sentence.text, *(entities_of(sentence.text, spans) for spans in (marked, old, new)))
        for sentence, marked, old, new in zip(held_out, gold, inherited, by_new, strict=True)
        if set(old) != set(new)
    ]
    return AgainstBase(
        base=plan.base_name,
        verdict=_verdict(overall),
        overall=overall,
        labelled={
            kind: _before_and_after([before[kind]], [after[kind]])
            for kind in before
            if before[kind].any() or after[kind].any()
        },
        agreement=_agreement(agreeing.values()) if agreeing else None,
        kept={kind: _agreement([counts]) for kind, counts in agreeing.items()},
        changed_count=len(changed),
        changed=tuple(changed[:_MOST_CHANGED]),
    )


def _before_and_after(before: Collection[Floats], after: Collection[Floats]) -> BeforeAndAfter:
    old, new = entity_f1(before), entity_f1(after)
    return BeforeAndAfter(gold_names(after), old.at(), new.at(), (new - old).at())


def _agreement(counts: Collection[Floats]) -> BaseAgreement:
    return BaseAgreement(gold_names(counts), entity_f1(counts, micro_f1).at())


def _verdict(overall: BeforeAndAfter) -> str:
    low, high = overall.difference.low, overall.difference.high
    if overall.names < ENOUGH_NAMES or low is None or high is None:
        return "too_few"
    return "better" if low > 0 else "worse" if high < 0 else "unclear"
