"""Whether a trained model is better than its base, how good it is, and where it lies."""

from collections.abc import Iterator

from kattn_core.base.messages import Message, flag, say, worded
from kattn_core.evaluation.presenter import quality
from kattn_core.evaluation.schema import ENOUGH_NAMES
from kattn_core.figures.blocks import Block, Folded, Notes, Table, Text
from kattn_core.figures.markup import marked
from kattn_core.figures.style import type_label
from kattn_core.figures.tables import interval, number
from kattn_core.model.info import short_name
from kattn_core.text.sentence import write_entities
from kattn_core.training.result import AgainstBase, Trained

_VERDICTS = {
    "better": Message("Is it better? Yes."),
    "worse": Message("Is it better? No, it is worse."),
    "unclear": Message("Is it better? Not clearly."),
}
_LEAST_AGREEMENT = 0.85


def present(result: Trained) -> Iterator[Block]:
    yield from judgement(result)
    yield Notes([*result.notes, flag(f"Saved in {result.path}.", Message("It is listed with the other models."))])


def judgement(result: Trained) -> Iterator[Block]:
    yield from verdict(result)
    if result.is_flattered:
        yield Folded(say("Its figures on those sentences"), list(quality(result)))
    elif result.against_base or not result.can_be_judged:
        yield Folded(say("Its figures on the held-out labels"), list(quality(result)))
    else:
        yield from quality(result)


def verdict(result: Trained) -> Iterator[Block]:
    yield Text(_headline(result), "lead")
    if (comparison := result.against_base) and not result.is_flattered:
        if set(result.kept_types) - set(comparison.labelled):
            yield Text(_on_kept_types(comparison))
        yield Folded(say("Before and after, by type"), [Table("before-and-after", list(_rows(comparison)))])
        if comparison.changed:
            count = comparison.changed_count
            title = say("The {count:,} held-out sentence{count:/s} that changed", count=count)
            yield Folded(title, list(_changes(comparison)))


def _headline(result: Trained) -> str:
    name, comparison = short_name(result.name), result.against_base
    if result.is_flattered:
        return say(
            "{name} is trained, but it was tested on sentences that it had learnt from. Test it on others to judge it.",
            name=name,
        )
    if not result.can_be_judged:
        return say(
            "{name} is trained, but {count} held-out name{count: is/s are} too few to judge it by. Test it on "
            "{enough} or more.",
            name=name,
            count=result.names,
            enough=ENOUGH_NAMES,
        )
    if comparison is None or comparison.verdict not in _VERDICTS:
        return say(
            "{name} is ready, with an entity F1 of {f1} on {count:,} sentence{count:/s} of {data}.",
            name=name,
            f1=number(result.entity_f1),
            count=result.sentences,
            data=result.data,
        )
    overall = comparison.overall
    figures = say(
        "On {count:,} held-out names ({types}), {name} has an F1 of {after} where {base} has {before}: {difference}.",
        count=overall.names,
        types=", ".join(comparison.labelled),
        name=name,
        base=comparison.base,
        after=number(overall.after.value),
        before=number(overall.before.value),
        difference=interval(overall.difference),
    )
    return f"{worded(_VERDICTS[comparison.verdict])} {figures}"


def _on_kept_types(comparison: AgainstBase) -> str:
    agreement = comparison.agreement
    if agreement is None or agreement.names < ENOUGH_NAMES:
        return say("The held-out sentences have too few names of the kept types to tell whether those changed.")
    values = {"base": comparison.base, "count": agreement.names, "f1": interval(agreement.f1, signed=False)}
    if (agreement.f1.high or 0) < _LEAST_AGREEMENT:
        return say(
            "But it has moved away from {base} on the kept types: they agree at {f1} on {count:,} names.", **values
        )
    return say("On the kept types it agrees with {base} at an F1 of {f1}, on {count:,} names.", **values)


def _rows(comparison: AgainstBase) -> Iterator[dict[str, object]]:
    def row(kind: str, against: str, names: int, *figures: str) -> dict[str, object]:
        titles = say("F1 before"), say("F1 after"), say("Paired difference")
        leading = {say("Type"): type_label(kind), say("Against"): against, say("Names"): names}
        return leading | dict(zip(titles, figures, strict=True))

    for kind, scores in comparison.labelled.items():
        before, after = (interval(f1, signed=False) for f1 in (scores.before, scores.after))
        yield row(kind, say("the labels"), scores.names, before, after, interval(scores.difference))
    for kind, agreement in comparison.kept.items():
        yield row(kind, comparison.base, agreement.names, "–", interval(agreement.f1, signed=False), "–")


def _changes(comparison: AgainstBase) -> Iterator[Block]:
    if len(comparison.changed) < comparison.changed_count:
        yield Text(say("These are the first {count}.", count=len(comparison.changed)), "note")
    for sentence in comparison.changed:
        for line, entities in ((say("Before"), sentence.before), (say("After"), sentence.after)):
            yield marked(sentence.text, [entity.span for entity in entities], small=True, line=line)
        yield Text(say("Labelled: {names}", names=write_entities(sentence.gold) or say("nothing")), "note")
