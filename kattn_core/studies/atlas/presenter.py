"""The map of heads, a head's card, the answer to a question about a rule, and what fine-tuning changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from html import escape
from textwrap import wrap
from typing import Any

import numpy as np

from kattn_core.base.arrays import Head, head_name, ranked_heads
from kattn_core.base.messages import Message, joined, say, worded
from kattn_core.figures.arcs import Arc, arcs_drawing
from kattn_core.figures.blocks import Block, Chart, Columns, Download, Folded, Html, Notes, Table, Text
from kattn_core.figures.drawing import Drawing
from kattn_core.figures.heatmaps import category_figure, each, grid_chart
from kattn_core.figures.markup import paragraphs, report_page
from kattn_core.figures.style import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY, plotly_text, titled
from kattn_core.figures.tables import head_cell, heads_cell, percent
from kattn_core.model.info import short_name
from kattn_core.patterns.rules import rule_of, rule_words
from kattn_core.studies.atlas.schema import Atlas, Before, HeadCard, ShownSentence
from kattn_core.text.sentence import Sentence

_MOST_NAMED = 8
_STYLE = """<style>.atlas{display:flex;flex-wrap:wrap;gap:2em;line-height:1.8em}.atlas th{font:.8rem sans-serif}
.atlas a{display:inline-block;width:2.2em;height:1.8em;text-align:center;vertical-align:middle;color:#000;
text-decoration:none}h2{margin:1.5em 0 .4em}</style>"""
_HELD_OUT = Message(
    "A rule is chosen on one half of the sentences. It must hold on the other, whose figures are shown."
)
_TERMS = Message(
    "The marks are the model's own tokens, such as [CLS] and [SEP], where a head rests when it has nothing to do. "
    "Position alone is what a head would give if it went only by how far away a token is."
)
GLOSSARY = joined([_TERMS, _HELD_OUT], " ")


@dataclass(frozen=True)
class Kind:
    """`members` are the specialities' targets, or the habits, that belong to it."""

    words: Message
    colour: str
    sign: str
    members: tuple[str, ...]


KINDS = (
    Kind(Message("Holds a name together"), BLUE, "◆", ("own_name",)),
    Kind(Message("Looks around or between names"), SKY, "◇", ("before_name", "after_name", "other_name")),
    Kind(Message("Holds a word together"), GREEN, "●", ("own_word",)),
    Kind(Message("Looks at a neighbouring word"), ORANGE, "↔", ("previous_word", "next_word")),
    Kind(Message("Follows the grammar"), PINK, "▲", ("next_verb", "particles", "governor")),
    Kind(Message("Finds repeats of a token"), RED, "=", ("same_token",)),
    Kind(Message("Punctuation, or the sentence's ends"), "#F0E442", ";", ("symbols", "first_token", "last_token")),
    Kind(Message("No rule: itself or the token beside it"), "#9A9A9A", "·", ("itself", "previous", "next")),
    Kind(Message("No rule: rests or spreads"), "#DADADA", "", ("marks", "spread")),
)
_UNCHANGED = Kind(Message("Unchanged"), "#F6F6F6", "", ())


def kind_of(card: HeadCard) -> Kind:
    member = card.speciality.what if card.speciality else card.habit.kind
    return next(kind for kind in KINDS if member in kind.members)


def present(result: Atlas) -> Iterator[Block]:
    if result.asked_rule:
        yield from followers(result, result.asked_rule)
    for head in result.asked_heads:
        yield from card_blocks(result, head)
    if not result.asked_rule and not result.asked_heads:
        yield from (Text(overview(result), "lead"), map_chart(result), _by_job(result))
        yield every_head(result)
        if result.other:
            lead, *details = changed_jobs(result)
            yield from (lead, Folded(say("What fine-tuning changed"), details))
    yield Download("atlas", "CSV", result.rows)
    yield Text(GLOSSARY, "note")
    yield Notes(result.notes)


def _by_job(atlas: Atlas) -> Table:
    """The map's legend, for the terminal, which draws no map."""
    counts = Counter(map(kind_of, atlas.heads)).most_common()
    return Table("jobs", [{say("What it does"): worded(kind.words), say("Heads"): n} for kind, n in counts])


def overview(atlas: Atlas) -> str:
    if not atlas.rules:
        return say("There is too little data to look for rules, so each head has only its habit.")
    kinds = Counter(kind_of(card) for card in atlas.heads if card.speciality)
    if not kinds:
        return say("None of the {total} heads follows a rule beyond position.", total=len(atlas.heads))
    [(commonest, most)] = kinds.most_common(1)
    return say(
        "{count} of the {total} heads follow{count:s/} a rule that position alone doesn't explain. The commonest "
        "job, with {most}, is “{kind}”.",
        count=kinds.total(),
        total=len(atlas.heads),
        most=most,
        kind=commonest.words,
    )


def map_chart(atlas: Atlas, selected: Head | None = None) -> Chart:
    about = [wrap(worded(card.description), 48) for card in atlas.heads]
    kinds = list(map(kind_of, atlas.heads))
    return Chart("atlas-map", partial(_map, say("What each head does"), kinds, about, atlas.shape, selected))


def _map(
    title: str, kinds: Sequence[Kind], about: Sequence[Sequence[str]], shape: Head, selected: Head | None = None
) -> Any:
    """`about` has the lines that pointing at each head shows."""
    known = (*KINDS, _UNCHANGED)
    legend = [(worded(kind.words), kind.colour, kind.sign) for kind in known]
    hover = np.reshape(["<br>".join(map(plotly_text, lines)) for lines in about], shape)
    return category_figure(np.reshape(list(map(known.index, kinds)), shape), legend, titled(title), hover, selected)


def every_head(atlas: Atlas) -> Folded:
    name, job = say("Layer.head"), say("What it does")
    rows = [{name: head_cell(card.place), job: worded(card.description)} for card in atlas.heads]
    return Folded(say("Every head, as a table"), [Table("heads", rows, about=_HELD_OUT)])


def heads_following(atlas: Atlas, name: str) -> list[Head]:
    """The clearest first."""
    rule = atlas.rule(name)
    return [head for head in ranked_heads(rule.excess) if rule.counts[head]] if rule else []


def followers(atlas: Atlas, name: str, selected: Head | None = None) -> Iterator[Block]:
    """The heads that follow a rule, whether or not it is their speciality."""
    rule, words = atlas.rule(name), rule_words(*rule_of(name) or ())
    if rule is None:
        yield Text(say("Too few tokens here have such a target to say which head {rule}.", rule=words), "lead")
        return
    if heads := heads_following(atlas, name):
        answer = say(
            "Which head {rule}? {count} do{count:es/} beyond position, most of all {heads}.",
            rule=words,
            count=len(heads),
            heads=heads_cell(heads[:3]),
        )
    else:
        answer = say("No head {rule} clearly more than position alone would give.", rule=words)
    yield Text(answer, "lead")
    measures = {say("Its attention"): rule.score, say("Position alone"): rule.position}
    hover = {label: each(percent, grid) for label, grid in measures.items()}
    titles, marks = (say("Attention beyond position"), worded(words)), {"circle": rule.counts}
    yield grid_chart(name, rule.excess, *titles, signed=True, hover=hover, marks=marks, selected=selected)
    yield Text(say("● marks a head for which the rule holds on both halves of the sentences."), "note")
    rows = [
        {say("Layer.head"): head_cell(head), **{label: percent(grid[head]) for label, grid in measures.items()}}
        for head in heads[:_MOST_NAMED]
    ]
    yield Table(f"{name}-heads", rows)


def changed_jobs(atlas: Atlas) -> Iterator[Block]:
    changed = [card for card in atlas.heads if card.before and card.before.changed_job]
    other = short_name(str(atlas.other))
    if changed:
        lead = say(
            "{count} of the {total} heads do{count:es/} another job than in {other}, {late} of them in the later half "
            "of the layers.",
            count=len(changed),
            total=len(atlas.heads),
            other=other,
            late=sum(card.layer >= atlas.shape[0] / 2 for card in changed),
        )
    elif atlas.rules:
        lead = say("No head does another job than in {other}.", other=other)
    else:
        lead = overview(atlas)
    yield Text(lead, "lead")
    kinds = [kind_of(card) if card in changed else _UNCHANGED for card in atlas.heads]
    jobs = [[f"{when}: {job}" for when, job in _jobs(card).items()] for card in atlas.heads]
    chart = Chart("changed-jobs", partial(_map, say("The new jobs"), kinds, jobs, atlas.shape))
    rows = [{say("Layer.head"): head_cell(card.place), **_jobs(card)} for card in changed]
    yield Columns([[chart], [Table("changed-jobs", rows)]])
    about = say(
        "A job has changed if the head looks at something else, and its attention there, beyond position, moved by 10 "
        "points or more. For a head with no rule, its habit must have moved by 20."
    )
    yield Text(about, "note")


def _jobs(card: HeadCard) -> dict[str, str]:
    return {say("Before"): worded(card.before.summary if card.before else ""), say("Now"): worded(card.summary)}


def atlas_page(atlas: Atlas) -> str:
    blocks: list[Block] = [Text(atlas.origin().with_settings(), "note"), Text(overview(atlas), "lead")]
    blocks += [_linked_map(atlas), Notes([GLOSSARY, *atlas.notes])]
    if atlas.other:
        blocks += [Text(say("What fine-tuning changed"), "heading"), *changed_jobs(atlas)]
    for card in atlas.heads:
        blocks += [Html(f'<span id="{head_name(card.place)}"></span>'), *card_blocks(atlas, card.place)]
    return report_page(say("What each head does"), blocks, atlas.origin())


def _linked_map(atlas: Atlas) -> Html:
    """The map with no script, in which each cell leads to its card."""
    layers, heads = atlas.shape
    rows = [f"<tr><th>{say('Layer.head')}</th>{''.join(f'<th>{head}</th>' for head in range(heads))}</tr>"]
    for layer in range(layers):
        cells = "".join(map(_cell, atlas.heads[layer * heads : (layer + 1) * heads]))
        rows.append(f"<tr><th>{layer}</th>{cells}</tr>")
    used = sorted(set(map(kind_of, atlas.heads)), key=KINDS.index)
    keys = (f'<a style="background:{kind.colour}">{kind.sign}</a> {escape(worded(kind.words))}' for kind in used)
    return Html(f'{_STYLE}<div class="atlas"><table>{"".join(rows)}</table><p>{"<br>".join(keys)}</p></div>')


def _cell(card: HeadCard) -> str:
    kind, name = kind_of(card), head_name(card.place)
    about = escape(f"{name}: {worded(card.description)}")
    look = f'title="{about}" aria-label="{about}" style="background:{kind.colour}"'
    return f'<td><a href="#{name}" {look}>{kind.sign}</a></td>'


def card_blocks(atlas: Atlas, head: Head) -> Iterator[Block]:
    card = atlas.card(head)
    yield Text(say("Layer {layer}, head {head}", layer=card.layer, head=card.head), "heading")
    yield Text(card.description, "lead")
    if card.share:
        carried = say(
            "It carries {share} of the tags, over {count:,} name{count:/s}. An even share would be {even}.",
            share=percent(card.share, digits=1),
            count=atlas.names,
            even=percent(1 / (atlas.shape[0] * atlas.shape[1]), digits=1),
        )
        yield Text(carried)
    if card.before:
        yield Text(_change(card, card.before, short_name(str(atlas.other))))
    for example in card.examples:
        caption = _caption(example, is_weakest=example is card.examples[-1])
        yield Html(paragraphs([caption]), f"{caption}\n  {example.text}")  # the terminal draws no arcs
        yield _drawing(example, has_rule=card.speciality is not None)
    if rule := card.speciality:
        excess = percent(rule.excess, signed=True)
        yield Text(say("Beyond position: {excess}, over {count:,} tokens.", excess=excess, count=rule.tokens), "note")


def _change(card: HeadCard, before: Before, other: str) -> str:
    if before.changed_job:
        change = say("Fine-tuning changed its job. In {other} it {job}.", other=other, job=before.summary)
    else:
        change = say("It had much the same job before fine-tuning, in {other}.", other=other)
    if card.speciality is None or before.score is None:
        return change
    then, now = percent(before.score), percent(card.speciality.score)
    moved = say("This rule's attention went from {before} to {now}.", before=then, now=now)
    return change if then == now else f"{change} {moved}"


def _caption(example: ShownSentence, is_weakest: bool) -> str:
    link = example.links[0]
    query, key = (example.text[start:end] for start, end in (link.query, link.key))
    if example.score is None:
        weight = percent(link.weight)
        return say("Its strongest link: “{query}” to “{key}”, {weight}.", query=query, key=key, weight=weight)
    about = {"query": query, "score": percent(example.score)}
    if example.fails:
        return say("Here the rule fails: “{query}” follows it with only {score} of its attention.", **about)
    if is_weakest:
        return say("Here the rule is at its weakest: “{query}” follows it with {score} of its attention.", **about)
    return say("“{query}” follows the rule with {score} of its attention, most of all to “{key}”.", key=key, **about)


def _drawing(example: ShownSentence, has_rule: bool) -> Drawing:
    arcs = [
        Arc(link.query, link.key, percent(link.weight), GREY if has_rule and not link.follows_rule else RED)
        for link in example.links
    ]
    meanings = {RED: say("Follows the rule"), GREY: say("Other attention")} if has_rule else None
    return arcs_drawing(Sentence(example.text, example.spans), arcs, meanings)
