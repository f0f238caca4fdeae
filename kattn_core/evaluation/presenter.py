"""Tagging quality: the figures to quote, what explains the errors, and the errors themselves."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import shorten

from kattn_core.base.arrays import Json
from kattn_core.base.messages import Message, in_prose, say, worded
from kattn_core.evaluation import schema
from kattn_core.figures.blocks import Block, Folded, Html, Notes, Rows, Table, Text
from kattn_core.figures.markup import marked, metrics
from kattn_core.figures.style import type_label
from kattn_core.figures.tables import answer_words, interval, number, percent, with_interval
from kattn_core.model.info import distinct_names
from kattn_core.stats.bootstrap import Interval
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.morphemes import FOLLOWER_LABELS
from kattn_core.text.places import Place, Precedents, ShapeGroup
from kattn_core.text.sentence import Entity, Span, write_entities

FIGURES = {
    "entity_f1": Message("Entity F1, macro"),
    "strict_entity_f1": Message("Strict, as KLUE scores"),
    "micro_f1": Message("Entity F1, micro"),
    "precision": Message("Precision, micro"),
    "recall": Message("Recall, micro"),
    "char_f1": Message("Character F1, macro"),
    "accuracy": Message("Token accuracy"),
}
ERROR_MEANINGS = {
    "tokenizer": Message(
        "The tags were as right as they can be: a token runs across the entity's edge, as when a name is fused with "
        "its particle. A character head can fix these."
    ),
    "boundary": Message("The type is right, but the span is too long, too short or in pieces."),
    "type": Message("The span is right, but its type is wrong."),
    "boundary_and_type": Message("Something was found here, with another span and another type."),
    "missed": Message("The model found nothing here."),
    "spurious": Message("The model found an entity where the labels have none."),
}
_PRECEDENTS = {
    "text": Message("In the training data, “{text}” is {types}."),
    "shape": Message("With other digits, it is {types}."),
    "token": Message("A name with “{text}” in it is {types}."),
}
_RULES_AT_FIRST = 15
_ASPECTS = {
    "seen": Message("Seen in training"),
    "length": Message("Length in tokens"),
    "fused": Message("Fused with what follows"),
    "follows": Message("What follows the name"),
}


def present(result: schema.Evaluation) -> Iterator[Block]:
    first_notes = 1 if result.left_out else 0  # the first note says how many
    yield from (Text(worded(note), "lead") for note in result.notes[:first_notes])
    yield from leading(result)
    if groups := recurring(result):
        yield Text(say("Recurring mistakes"), "heading")
        yield shapes_table(groups, say("Labels"))
    for error in result.errors or ():
        yield Html(error_sentence(error).html, f"{error.kind}: {error_sentence(error).plain}")
        yield Text(" · ".join(error_lines(error)))
    yield Notes(result.notes[first_notes:])


def leading(result: schema.Evaluation) -> Iterator[Block]:
    """What the figures mean, and then the figures."""
    if result.names:
        yield Text(" ".join(_in_words(result)), "lead")
    yield from quality(result)


def _about_rules(result: schema.Evaluation, without: schema.Rival) -> Iterator[Block]:
    fixed, broke = sum(rule.fixed for rule in result.rules), sum(rule.broke for rule in result.rules)
    yield Text(say("The rules fixed {fixed:,} place{fixed:/s}, and broke {broke:,}.", fixed=fixed, broke=broke), "lead")
    names = say("With the rules"), say("The model alone")
    yield Table("with-rules", _rival_rows(result.intervals, without, names, ["entity_f1", "micro_f1"]))
    rows = [
        {
            say("Rule"): rule.described(),
            say("Matches"): rule.matches,
            say("Fixed"): rule.fixed,
            say("Broke"): rule.broke,
            say("First broke in"): shorten(rule.broke_in or "", 50, placeholder="…"),
        }
        for rule in result.rules
    ]
    yield Table("rules", rows[:_RULES_AT_FIRST])
    if rows[_RULES_AT_FIRST:]:
        yield Folded(say("The other rules that matched"), [Table("other-rules", rows[_RULES_AT_FIRST:])])


def _in_words(result: schema.Evaluation) -> Iterator[str]:
    if not any(scores.predicted for scores in result.types.values()):
        yield say("The model finds no names in these sentences.")
        return
    yield say(
        "The model gets {recall} of the labelled names exactly right, and {wrong} of the names that it gives are "
        "wrong.",
        recall=percent(result.recall, digits=1),
        wrong=percent(1 - result.precision, digits=1),
    )
    judged = {kind: scores for kind, scores in result.types.items() if scores.gold >= schema.ENOUGH_NAMES}
    if not judged:
        return
    best, worst = (pick(judged, key=lambda kind: judged[kind].f1) for pick in (max, min))
    if (judged[best].low or 0) > (judged[worst].high or 1):
        yield say("It does best on {best}, and worst on {worst}.", best=type_label(best), worst=type_label(worst))


def quality(result: schema.Evaluation) -> Iterator[Block]:
    figures = result.intervals
    yield metrics(
        [(worded(FIGURES[name]), number(figures[name].value), _bounds(figures[name])) for name in list(FIGURES)[:5]]
    )
    yield Text(
        say(
            "An entity counts if its span and type are exact. Macro is the mean of the types' F1s; micro pools all "
            "entities, and balances the precision (found entities that are right) and recall (real ones found) beside "
            "it. Brackets hold 95% intervals over {count:,} sentence{count:/s}.",
            count=result.sentences,
        ),
        "note",
    )
    if result.without_rules:
        yield from _about_rules(result, result.without_rules)
    if result.by_tokens:
        names = say("By character"), say("By token, as in the paper")
        rows = _rival_rows(figures, result.by_tokens, names, ["entity_f1", "strict_entity_f1"])
        yield Folded(names[1], [Table("readings", rows)])
    if result.other:
        first, second = distinct_names([result.model, result.other.model])
        names = first, second if second != first else f"{second} (2)"
        yield Table("two-models", _rival_rows(figures, result.other, names, list(FIGURES)))
    every_figure = [
        {say("Figure"): worded(label), say("Value [95%]"): interval(figures[name], signed=False)}
        for name, label in FIGURES.items()
    ]
    counts = [{worded(schema.ERROR_KINDS[kind]): count for kind, count in result.error_counts.items()}]
    by_type = [{say("Type"): type_label(kind), **_scores(scores)} for kind, scores in result.types.items()]
    yield Folded(
        say("By entity type, and every figure"),
        [Table("types", by_type), Table("figures", every_figure), Table("error-counts", counts)],
    )
    if result.breakdown:
        yield Folded(say("What explains the errors"), [Table("breakdown", _breakdown_rows(result.breakdown))])
    if result.calibration:
        yield from _confidence(result.calibration)


def _confidence(calibration: schema.Calibration) -> Iterator[Block]:
    said = say(
        "On average the model is {confidence} sure of a name, and {right} of its names are right.",
        confidence=percent(calibration.confidence),
        right=percent(calibration.right),
    )
    caught = say(
        "Reviewing the least sure tenth of the sentences would catch {caught:,} of its {errors:,} error{errors:/s}: "
        "{share}.",
        caught=calibration.caught,
        errors=calibration.errors,
        share=percent(calibration.caught_share),
    )
    yield Text(f"{said} {caught}" if calibration.errors else said)
    rows = [
        {
            say("Confidence"): f"{band.low:.0%}–{band.high:.0%}",
            say("Names"): band.names,
            say("Mean confidence"): percent(band.confidence, digits=1),
            say("Right"): percent(band.right, digits=1),
        }
        for band in calibration.bands
    ]
    about = say(
        "In a well calibrated model the last two columns agree. Here they are {gap} apart, on average over the names.",
        gap=percent(calibration.error, digits=1),
    )
    yield Folded(say("Can its confidence be believed?"), [Text(about, "note"), Table("calibration", rows)])


def recurring(result: schema.Evaluation) -> list[ShapeGroup]:
    return [group for group in result.error_groups or () if group.count > 1 and group.examples]


def shapes_table(groups: Sequence[ShapeGroup], whose: str) -> Table:
    """`whose` says where their types are from."""
    rows = [
        {
            say("Like"): group.name,
            say("Count"): group.count,
            whose: ", ".join(f"{kind} {count}" for kind, count in group.types.items()),
            say("The model's tags, in an example"): excerpt(group.examples[0], 12).plain,
        }
        for group in groups
    ]
    return Table("shapes", rows)


def where_learnt(found: Precedents) -> Iterator[Block]:
    yield Text(precedents_in_words(found), "lead")
    yield from map(excerpt, found.examples)
    yield Notes([found.source])


def precedents_in_words(found: Precedents) -> str:
    said = []
    if found.match != "text":
        said.append(say("“{text}” is nowhere in the training data.", text=found.asked))
    if found.counts:
        said.append(say(_PRECEDENTS[found.match].template, text=found.text, types=how_often(found.counts)))
    if found.other_edges:
        said.append(say("As part of a name with other edges, it is {types}.", types=how_often(found.other_edges)))
    return " ".join(said)


def how_often(types: Mapping[str, int]) -> str:
    """As in: an organisation 9 times and no name 4 times."""
    once, often = Message("{type} once"), Message("{type} {count:,} times")
    return in_prose(
        say((once if count == 1 else often).template, type=answer_words("name", kind), count=count)
        for kind, count in types.items()
    )


def excerpt(place: Place, context: int = 50) -> Html:
    """The names at a place, or else the place as no name, with that many characters on either side."""
    spans = place.names or [Span(place.start, place.end, OUTSIDE)]
    start, end = max(0, spans[0].start - context), spans[-1].end + context
    before, after = "…" if start else "", "…" if end < len(place.text) else ""
    shift = len(before) - start
    moved = [Span(span.start + shift, span.end + shift, span.type) for span in spans]
    return marked(before + place.text[start:end] + after, moved, small=True)


def error_sentence(error: schema.TaggingError) -> Html:
    return marked(error.text, [entity.span for entity in error.gold or error.predicted], small=True)


def error_lines(error: schema.TaggingError) -> list[str]:
    given = f"{say('Rule')}: {error.rule.described()}" if error.rule else f"{say('Model')}: {_named(error.predicted)}"
    lines = [f"{say('Labels')}: {_named(error.gold)}", given]
    if second := error.runner_up:
        chances = {error.tag: error.confidence, second.tag: second.probability, error.gold_tag: error.gold_probability}
        lines.append(", ".join(f"{tag} {percent(chance)}" for tag, chance in chances.items()))
    return lines


def error_row(error: schema.TaggingError) -> Json:
    return {
        "kind": error.kind,
        "text": error.text,
        "gold": _named(error.gold),
        "predicted": _named(error.predicted),
        "name": error.name.text,
        "tag": error.tag,
        "confidence": error.confidence,
        "runner_up": error.runner_up and error.runner_up.tag,
        "runner_up_probability": error.runner_up and error.runner_up.probability,
        "gold_tag": error.gold_tag,
        "gold_probability": error.gold_probability,
        "rule": error.rule and error.rule.pattern,
    }


def present_orders(result: schema.LabelOrders) -> Iterator[Block]:
    label = worded(FIGURES["entity_f1"])
    rows = [{say("Label order"): order, label: interval(f1, signed=False)} for order, f1 in result.intervals.items()]
    yield Table("orders", rows)
    yield Notes(result.notes)


def _bounds(figure: Interval) -> str:
    return "" if figure.low is None else f"[{number(figure.low)}, {number(figure.high)}]"


def _rival_rows(
    first: Mapping[str, Interval], rival: schema.Rival, names: tuple[str, str], shown: Sequence[str]
) -> Rows:
    return [
        {
            say("Figure"): worded(FIGURES[name]),
            names[0]: interval(first[name], signed=False),
            names[1]: interval(rival.figures[name], signed=False),
            say("Paired difference"): interval(rival.difference[name]),
        }
        for name in shown
    ]


def _scores(scores: schema.GroupScores) -> dict[str, object]:
    return {
        "F1 [95%]": with_interval(scores.f1, scores.low, scores.high, signed=False),
        say("Precision"): number(scores.precision),
        say("Recall"): number(scores.recall),
        say("Labelled"): scores.gold,
        say("Predicted"): scores.predicted,
        say("Sentences"): "–" if scores.sentences is None else scores.sentences,
    }


def _breakdown_rows(breakdown: Mapping[str, Mapping[str, schema.GroupScores]]) -> Rows:
    labels = {"yes": Message("yes"), "no": Message("no"), **FOLLOWER_LABELS}
    return [
        {say("By"): worded(_ASPECTS[aspect]), say("Group"): worded(labels.get(value, value)), **_scores(scores)}
        for aspect, groups in breakdown.items()
        for value, scores in groups.items()
    ]


def _named(entities: Sequence[Entity]) -> str:
    return write_entities(entities) or say("nothing")
