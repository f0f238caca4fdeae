"""One head's card: what it does, where that shows, and whether it matters."""

from collections.abc import Iterator

from kattn_core.base.arrays import Head
from kattn_core.base.messages import say
from kattn_core.figures.arcs import Arc, arcs_drawing
from kattn_core.figures.blocks import Block, Drawing, Html, Text, percent
from kattn_core.figures.markup import paragraphs
from kattn_core.figures.style import GREY, RED
from kattn_core.model.info import short_name
from kattn_core.studies.atlas.schema import Atlas, HeadCard, ShownLink, ShownSentence
from kattn_core.text.sentence import Sentence


def card_blocks(atlas: Atlas, head: Head) -> Iterator[Block]:
    card = atlas.card(head)
    yield Text(say("Layer {layer}, head {head}", layer=card.layer, head=card.head), "heading")
    yield Text(card.description, "lead")
    yield from map(Text, filter(None, [_share(card, atlas), _change(card, atlas)]))
    for example in card.examples:
        caption = _caption(example, is_weakest=example is card.examples[-1])
        yield Html(paragraphs([caption]), f"{caption}\n  {example.text}")  # the terminal draws no arcs
        yield _drawing(example, has_rule=card.speciality is not None)
    if rule := card.speciality:
        figures = say(
            "Beyond position: {excess}, over {count:,} tokens.",
            excess=percent(rule.excess, signed=True),
            count=rule.tokens,
        )
        yield Text(figures, "note")


def _share(card: HeadCard, atlas: Atlas) -> str | None:
    if card.share is None:
        return None
    return say(
        "It carries {share} of the tags, over {count:,} name{count:/s}. An even share would be {even}.",
        share=percent(card.share, digits=1),
        count=atlas.names,
        even=percent(1 / (atlas.shape[0] * atlas.shape[1]), digits=1),
    )


def _change(card: HeadCard, atlas: Atlas) -> str | None:
    if (before := card.before) is None:
        return None
    other = short_name(str(atlas.other))
    if before.changed_job:
        change = say("Fine-tuning changed its job. In {other} it {job}.", other=other, job=before.summary)
    else:
        change = say("It had much the same job before fine-tuning, in {other}.", other=other)
    if card.speciality is None or before.score is None:
        return change
    moved = say(
        "This rule's attention went from {before} to {now}.",
        before=percent(before.score),
        now=percent(card.speciality.score),
    )
    return f"{change} {moved}"


def _caption(example: ShownSentence, is_weakest: bool) -> str:
    link = example.links[0]
    looker, key = (example.text[start:end] for start, end in (link.query, link.key))
    if example.score is None:
        return say("Its strongest link: “{query}” to “{key}”, {weight}.", query=looker, key=key, weight=_weight(link))
    if example.fails:
        return say(
            "Here the rule fails: “{query}” follows it with only {score} of its attention.",
            query=looker,
            score=percent(example.score),
        )
    if is_weakest:
        return say(
            "Here the rule is at its weakest: “{query}” follows it with {score} of its attention.",
            query=looker,
            score=percent(example.score),
        )
    return say(
        "“{query}” follows the rule with {score} of its attention, most of all to “{key}”.",
        query=looker,
        score=percent(example.score),
        key=key,
    )


def _drawing(example: ShownSentence, has_rule: bool) -> Drawing:
    arcs = [
        Arc(link.query, link.key, _weight(link), GREY if has_rule and not link.follows_rule else RED)
        for link in example.links
    ]
    return arcs_drawing(Sentence(example.text, example.spans), arcs)


def _weight(link: ShownLink) -> str:
    return str(percent(link.weight))
