"""A sentence's tags before and after, and what changed."""

from collections.abc import Iterator

from kattn_core.base.messages import say
from kattn_core.figures.blocks import Block, Download, Notes, Text
from kattn_core.figures.markup import Chip, marked, token_strip
from kattn_core.figures.tables import percent
from kattn_core.studies.intervention.schema import Intervention

_LEAST_FALL = 0.001  # a smaller one is lost in rounding


def present(result: Intervention) -> Iterator[Block]:
    is_changed = bool(result.tokens and result.settings.keys() & {"silence", "cut"})
    if is_changed:
        yield Text(_summary(result), "lead")
    else:
        advice = say(
            "Attention shows where a model looks, not what it uses. Switch heads off, or cut a pattern's links, and "
            "see whether these tags change."
        )
        yield Text(advice, "lead")
    yield marked(result.text, [entity.span for entity in result.entities_before], small=True, line=say("Intact"))
    yield token_strip([Chip(token.label, token.tag_before, token.confidence_before) for token in result.tokens])
    if is_changed:
        yield marked(result.text, [entity.span for entity in result.entities_after], small=True, line=say("Changed"))
        chips = (
            Chip(token.label, token.tag_after, token.confidence_after, outlined=token.tag_after != token.tag_before)
            for token in result.tokens
        )
        yield token_strip(list(chips))
    if result.removed is not None:
        taken = say(
            "The cut took {count} link{count:/s}, and on average {share} of the attention of each token that had one.",
            count=result.cells_cut,
            share=percent(result.removed),
        )
        yield Text(taken, "note")
    elif "cut" in result.settings:
        yield Text(say("This sentence has no link of that pattern to cut."))
    yield Download("intervention", "CSV", result.rows)
    yield Notes(result.notes)


def _summary(result: Intervention) -> str:
    flipped = sum(token.tag_before != token.tag_after for token in result.tokens)
    changed = say("{flipped} of {count} tag{count:/s} changed.", flipped=flipped, count=len(result.tokens))
    if not flipped:
        changed = say("No tag changed.")
    worst = max(result.tokens, key=lambda token: token.confidence_before - token.old_tag_confidence)
    if worst.confidence_before - worst.old_tag_confidence < _LEAST_FALL:
        return changed if flipped else f"{changed} {say('The model is no less sure of any.')}"
    before, after = (percent(sureness, digits=1) for sureness in (worst.confidence_before, worst.old_tag_confidence))
    about = {"token": worst.label, "before": before, "after": after}
    return f"{changed} {say('Confidence in the old tag fell most for “{token}”: from {before} to {after}.', **about)}"
