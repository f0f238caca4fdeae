"""An explanation: the answer in a sentence first, then its words, links, heads and patterns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from kattn_core.base.arrays import head_name, ranked_heads
from kattn_core.base.notes import TOO_LITTLE_NOTE
from kattn_core.base.wording import Message, say, worded
from kattn_core.figures.arcs import Arc, arcs_drawing
from kattn_core.figures.blocks import Block, Chart, Columns, Download, Drawing, Folded, Notes, Table, Text
from kattn_core.figures.cells import cell, heads_cell, interval, number, percent, with_interval
from kattn_core.figures.heatmaps import each, grid_figure
from kattn_core.figures.markup import marked, shaded_words, with_heading
from kattn_core.figures.style import BLUE, RED, titled, type_label
from kattn_core.patterns.catalogue import title_of
from kattn_core.studies.explanation.result import Carried, CorpusExplanation, Explanation, Link, SharesOfNames
from kattn_core.text.sentence import Entity, Sentence

ROLES = {
    "within_name": Message("Within the name"),
    "name_to_next": Message("Name → the next token"),
    "name_to_other_name": Message("Name → another name"),
    "name_to_context": Message("Name → other context"),
    "to_name": Message("Anything → the name"),
    "context_to_context": Message("Context → context"),
}
RIVALS = {
    "shares": Message("Largest shares"),
    "gradient": Message("Plain gradient"),
    "attention": Message("Strongest attention"),
    "name_attention": Message("The name's strongest attention"),
    "chance": Message("Chance"),
}
_DIRECTION_NOTE = Message(
    "A tag is read off the token that looks. The paper's alignment runs from the particle to the name, so it can reach "
    "the name's tag only indirectly; the name looking at its particle is “Name → the next token”."
)
_DRAWN_LINKS = 8


def present(result: Explanation | CorpusExplanation) -> Iterator[Block]:
    if isinstance(result, CorpusExplanation):
        yield from over_corpus(result)
        return
    yield from picture(result)
    yield from check(result)
    yield Notes(result.notes)


def picture(result: Explanation) -> Iterator[Block]:
    yield Text(answer(result), "lead")
    name = result.entity.span
    yield shaded_words(
        [(word.text, word.share, word.start < name.end and name.start < word.end) for word in result.words]
    )
    yield Text(
        f"{say('Each word has the shares of the links that look at it: orange for this tag, blue against.')} "
        f"{_closeness(result)}",
        "note",
    )
    if result.links:
        yield _arcs(result)
        yield Text(
            say("The links that matter most. An arrow runs from the token that looks, and is labelled layer.head."),
            "note",
        )
    title = say("Share of the margin, by head")
    heads = Chart(
        "shares", partial(grid_figure, result.heads, titled(title), signed=True, height=320), title, result.heads
    )
    parts = [(say("Pattern"), worded(title_of(name)), share) for name, share in result.patterns.items()]
    parts += [(say("Role"), worded(ROLES[role]), share) for role, share in result.roles.items()]
    whole = result.total if abs(result.total) > 0.5 else None  # a share of next to nothing would mislead
    rows = [
        {
            say("By"): kind,
            say("Links"): label,
            say("Share"): number(share, True, 2),
            say("Of the total"): percent(whole and share / whole),
        }
        for kind, label, share in parts
    ]
    on_patterns = say(
        "{share} of the total {total} lies on the patterns' links. Each link also has one role, so the roles add up to "
        "the total.",
        share=number(result.on_patterns, True, 2),
        total=number(result.total, True, 2),
    )
    yield Columns(
        [
            [heads, Download("links", say("The largest links (CSV)"), result.rows)],
            [Text(on_patterns), Table("roles", rows)],
        ]
    )


def answer(result: Explanation) -> str:
    entity, sign = result.entity, 1 if result.given else -1
    words = [word for word in sorted(result.words, key=lambda word: -sign * word.share)[:2] if sign * word.share > 0]
    values = {
        "name": entity.text,
        "kind": type_label(entity.type),
        "confidence": percent(result.confidence, digits=1 if not 0.01 < result.confidence < 0.99 else 0),
        "alone": _reading(entity, result.isolated_entities),
        "words": ", ".join(f"“{word.text}”" for word in words) or "–",
        "heads": heads_cell(ranked_heads(sign * result.heads)[:3]),
    }
    if result.given:
        return say(
            "The model is {confidence} sure that “{name}” is {kind}. With no context it would find {alone}; the "
            "difference comes most from looking at {words}, through heads {heads} (layer.head).",
            **values,
        )
    return say(
        "The model gives “{name}” as {kind} only {confidence}, and finds {instead} there. With no context it would "
        "find {alone}; what speaks most against the tag is looking at {words}, through heads {heads} (layer.head).",
        instead=_reading(entity, result.entities),
        **values,
    )


def check(result: Explanation) -> Iterator[Block]:
    if not result.check:
        return
    ours = (
        say("Top {count} links cut", count=result.cut)
        if result.given
        else say("Top {count} links against it cut", count=result.cut)
    )
    for rival, label in (
        ("shares", ours),
        ("attention", say("{count} strongest attention links cut", count=result.cut)),
    ):
        after = result.check[rival]
        outcome = say("the tag changes") if after.changed else say("the tag stays")
        margins = f"{say('margin')} {number(result.margin, True, 1)} → {number(after.margin, True, 1)}"
        sentence = marked(result.text, [entity.span for entity in after.entities], small=True)
        yield with_heading(f"{label}: {outcome} ({margins})", sentence)
    rows = [
        {
            say("Links chosen by"): worded(RIVALS[rival]),
            say("Tag changes"): say("yes") if after.changed else say("no"),
            say("Margin"): number(after.margin, True, 2),
            say("The model then finds"): _reading(result.entity, after.entities),
        }
        for rival, after in result.check.items()
    ]
    yield Folded(say("Every rival"), [Table("check", rows)])


def over_corpus(result: CorpusExplanation, kind: str | None = None) -> Iterator[Block]:
    """For the names of one `kind`, or for all."""
    found: SharesOfNames = result.types[kind] if kind else result
    lead = say(
        "Over {count:,} name{count:/s}, the patterns' links carry {share} of what context adds to a tag, and get "
        "{attention} of the attention on links.",
        count=found.names,
        share=percent(found.on_patterns),
        attention=percent(found.on_patterns.attention, digits=1),
    )
    yield Text(lead, "lead")
    if not found.enough:
        yield Text(TOO_LITTLE_NOTE, "note")
    sliced = [type_label(kind)] if kind else []
    hover = {say("Share"): each(with_interval, found.heads, found.heads_low, found.heads_high)}
    title = say("Share of the margin, by head")
    shares = Chart(
        "shares",
        partial(grid_figure, found.heads, titled(title, *sliced), signed=True, hover=hover),
        title,
        found.heads,
    )
    attention = Chart(
        "attention", partial(grid_figure, found.head_attention, titled(say("Share of the attention on links"), *sliced))
    )
    yield Columns([[shares], [attention]])
    patterns = {worded(title_of(name)): own for name, own in found.patterns.items()}
    roles = {worded(ROLES[role]): own for role, own in found.roles.items()}
    yield Columns([[Table("patterns", _carried_rows(patterns, kind))], [Table("roles", _carried_rows(roles, kind))]])
    margins = say(
        "The mean margin is {margin}, and with no context {alone}.",
        margin=interval(found.margin, 2),
        alone=interval(found.isolated_margin, 2),
    )
    yield Text(f"{margins} {worded(_DIRECTION_NOTE)}", "note")
    if found.check:
        yield Text(
            say(
                "Does cutting the top {cut} links change the tag? On {count:,} names that the model gave.",
                cut=found.check.cut,
                count=found.check.names,
            )
        )
        rows = [
            {say("Links chosen by"): worded(RIVALS[rival]), say("Tags changed [95%]"): percent(own)}
            for rival, own in found.check.changed.items()
        ]
        yield Table("check", rows)
    yield Download("shares", say("Every head (CSV)"), result.rows)
    yield Notes(result.notes)


def _carried_rows(parts: Mapping[str, Carried], kind: str | None) -> list[dict[str, object]]:
    sliced = {say("Type"): kind} if kind else {}
    return [
        {
            say("Links"): label,
            **sliced,
            say("Share of the margin [95%]"): percent(own, digits=1),
            say("Share of attention"): percent(own.attention, digits=1),
        }
        for label, own in parts.items()
    ]


def _reading(name: Entity, entities: Sequence[Entity]) -> str:
    """What the model finds where the name is."""
    found = [f"“{entity.text}” ({entity.type})" for entity in entities if entity.span.overlaps(name.span)]
    return cell(", ".join(found) or say("no entity"), value=", ".join(found))


def _closeness(result: Explanation) -> str:
    if not result.steps:
        return say("This is a first picture, from the plain gradient. The exact shares are on their way.")
    return say(
        "The margin, the tag's lead over all others in logits, is {margin}, and {alone} with no context. The shares "
        "add up to {total}, within {residual} of that difference.",
        margin=number(result.margin, True, 2),
        alone=number(result.isolated_margin, True, 2),
        total=number(result.total, True, 2),
        residual=number(abs(result.residual), digits=2),
    )


def _arcs(result: Explanation) -> Drawing:
    """Heads that link the same two tokens the same way share an arc."""
    places = {token.position: (token.start, token.end) for token in result.tokens}
    grouped: dict[tuple[int, int, bool], list[Link]] = defaultdict(list)
    for link in result.links[:_DRAWN_LINKS]:
        grouped[link.query, link.key, link.share > 0].append(link)
    arcs = [
        Arc(
            places[query],
            places[key],
            ", ".join(head_name((own.layer, own.head)) for own in links),
            RED if is_for else BLUE,
        )
        for (query, key, is_for), links in grouped.items()
    ]
    return arcs_drawing(Sentence(result.text, (result.entity.span,)), arcs)
