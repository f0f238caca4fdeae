"""Why one of the paper's scores is absent."""

from kattn_core.base.wording import Message, flag, joined
from kattn_core.patterns.catalogue import PAPER_PATTERNS, title_of
from kattn_core.scoring.scored import Scored


def absence(scored: Scored, pattern: str, entity: int | None = None) -> Message:
    """Why the sentence, or one entity, has no instance of the pattern."""
    layout = scored.layout
    spans = [span for span in layout.spans if entity in (None, span.entity)]
    if not layout.sentence.spans:
        return Message("There is no entity here to score.")
    if not spans:
        return Message("No token starts inside this span: the tokenizer joined it to what comes before.")
    left_out = scored.plan.left_out[pattern] > 0
    if left_out and any(entity in (None, *instance.entities) for instance in PAPER_PATTERNS[pattern](layout)):
        return Message("The tokens are too far apart for the model to see them together.")
    if pattern == "cohesion":
        return Message("A span of one token has no inner tokens.")
    if pattern == "alignment" and spans[0].last == layout.tokens.anchored[-1]:
        return Message("No token follows the span.")
    if pattern == "alignment":
        return Message("The next token belongs to another entity.")
    if len(layout.spans) == 1:
        return Message("It takes two entities, and there is only one.")
    return Message("No other entity is {distance} or more tokens away.", distance=layout.min_distance)


def absences(scored: Scored) -> list[tuple[str, int, Message]]:
    """(pattern, entity, reason) for each score that an entity doesn't have."""
    present = {(name, entity) for name, instance in scored.plan.instances for entity in instance.entities}
    patterns = [name for name in PAPER_PATTERNS if name in scored.plan.patterns]
    wanted = ((name, entity) for entity in range(len(scored.layout.sentence.spans or ())) for name in patterns)
    return [(name, entity, absence(scored, name, entity)) for name, entity in wanted if (name, entity) not in present]


ONE_WAY_NOTE = Message(
    "This model is a decoder, so its attention is one-way: dependency is the later name's attention to the earlier, "
    "and links to later tokens are 0."
)


def left_out_note(pattern: str, count: int) -> Message:
    return Message(
        "Instances of {pattern} that could not be scored, as their tokens share no window: {count:,}.",
        pattern=flag(pattern, joined([title_of(pattern)])),
        count=count,
    )
