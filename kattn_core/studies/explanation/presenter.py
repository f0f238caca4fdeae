"""An explanation, of one answer or over a corpus: plain words first, then its words, links and heads."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate, groupby
from statistics import fmean

import numpy as np

from kattn_core.base.arrays import head_name, leading_heads
from kattn_core.base.messages import Message, say, worded
from kattn_core.base.result import TOO_LITTLE_NOTE
from kattn_core.evaluation.presenter import where_learnt
from kattn_core.figures.arcs import Arc, arcs_drawing
from kattn_core.figures.blocks import Block, Columns, Download, Folded, Notes, Table, Text
from kattn_core.figures.heatmaps import each, grid_chart
from kattn_core.figures.markup import layer_strip, marked, shaded_words, with_heading
from kattn_core.figures.style import BLUE, RED, type_label
from kattn_core.figures.tables import answer_words, heads_cell, interval, number, percent, with_interval
from kattn_core.loading.atlases import about_heads
from kattn_core.patterns.catalogue import title_of
from kattn_core.studies.explanation import match, schema, sources
from kattn_core.studies.explanation.plain_words import TOP_HEADS, corpus_lead, lead
from kattn_core.tasks.table import BLANK, UNFINISHED
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.sentence import Sentence, Span

_ROLES = {
    "within_name": Message("Within the name"),
    "name_to_next": Message("Name → the next token"),
    "name_to_other_name": Message("Name → another name"),
    "name_to_context": Message("Name → other context"),
    "to_name": Message("Anything → the name"),
    "context_to_context": Message("Context → context"),
}
_RIVALS = {
    "shares": Message("Largest shares"),
    "gradient": Message("Plain gradient"),
    "attention": Message("Strongest attention"),
    "name_attention": Message("Strongest attention from where the answer is read"),
    "chance": Message("Chance"),
}
_DIRECTION_NOTE = Message(
    "A tag is read off the token that looks. The paper's alignment runs from the particle to the name, so it can reach "
    "the name's tag only indirectly; the name looking at its particle is “Name → the next token”."
)
_SHOWN_WORDS = 10
_DRAWN_LINKS = 8
_LEAST_PART = 0.1  # of the largest link's share
_MOST_TOKENS = 30  # of a longer input, only the words that a link touches are drawn
_LEAST_LINK = 0.005
_LEAST_TOTAL = 0.5  # a part of next to nothing would mislead


def present(result: schema.Explanation | schema.CorpusExplanation) -> Iterator[Block]:
    if isinstance(result, schema.CorpusExplanation):
        yield from over_corpus(result)
        return
    if result.reply:
        yield with_heading(say("The reply"), marked(result.reply, [], small=True))
    yield from picture(result)
    yield from check(result)
    if result.precedents:
        yield Text(say("Where did it learn that?"), "heading")
        yield from where_learnt(result.precedents)
    yield Notes(result.notes)


def picture(result: schema.Explanation) -> Iterator[Block]:
    yield Text(lead(result), "lead")
    heading, folded = Text(say("Through which heads?"), "heading"), list[Block]()
    if result.task == "similar":
        yield from (*match.shaded_texts(result), heading, _heads(result))
        folded += match.figures(result)
    elif result.task == "reply":
        yield from (*sources.shaded_prompt(result), heading, _heads(result))
        folded += (*_figures(result), *_link_arcs(result), *_by_layer(result))
    else:
        yield from (*word_shares(result), *_by_layer(result))
        if arcs := list(_link_arcs(result)):
            yield from (heading, *arcs, _heads(result))
        folded += _figures(result)
    folded.append(Download("links", say("The largest links (CSV)"), result.rows))
    folded.append(Download("words", say("Word shares (CSV)"), result.word_rows))
    yield Folded(say("The figures behind it"), folded)


def word_shares(result: schema.Explanation) -> Iterator[Block]:
    pieces = result.pieces()
    largest = max(abs(piece.share) for piece in pieces)
    for in_second in sorted({piece.in_second for piece in pieces}):
        shown = []
        for piece in (piece for piece in pieces if piece.in_second == in_second):
            text = BLANK if result.task == "mask" and result.is_asked(piece) else piece.text
            shown.append((text, piece.share if piece.measured else None, result.is_asked(piece)))
        yield shaded_words(shown, largest)
    answer = answer_words(result.task, result.answer)
    rival = answer_words(result.task, result.against) if result.against else say("another answer")
    about = say(
        "What looking at each word adds to the margin, the answer's lead: orange for {answer}, blue for {rival}. "
        "Deleting a word can cost less than that, as others make up for it.",
        answer=answer,
        rival=rival,
    )
    yield Text(about, "note")
    if not (first := result.tokens[0]).measured:
        about = say("The first token, “{token}”, is not measured: a decoder's heads rest on it.", token=first.text)
        yield Text(about, "note")
    asked = filter(result.is_asked, pieces)
    if fused := [piece for piece in asked if result.entity and piece.end > result.entity.end]:
        about = say("“{token}” is one token, so the name's end and what follows share a figure.", token=fused[0].text)
        yield Text(about, "note")


def check(result: schema.Explanation) -> Iterator[Block]:
    if not result.check:
        return
    if result.first:
        yield from match.check(result)
        return
    if result.task == "reply":
        yield _after_cut(result, sources.without_top_sentence(result), result.check["shares"])
        return
    ours = say("Top {count} link{count:/s} cut", count=result.cut)
    if result.sign < 0:
        ours = say("Top {count} link{count:/s} against it cut", count=result.cut)
    strongest = say("{count} strongest attention link{count:/s} cut", count=result.cut)
    yield _after_cut(result, ours, result.check["shares"])
    yield _after_cut(result, strongest, result.check["attention"])
    rows = [
        {
            say("Links chosen by"): worded(_RIVALS[rival]),
            say("Answer changes"): say("yes") if after.changed else say("no"),
            say("Margin"): number(after.margin, True, 2),
            say("The model then answers"): after.answer,
        }
        for rival, after in result.check.items()
    ]
    yield Folded(say("Every rival"), [Table("check", rows)])


def _after_cut(result: schema.Explanation, label: str, after: schema.AfterCut) -> Block:
    margins = f"{say('margin')} {number(result.margin, True, 1)} → {number(after.margin, True, 1)}"
    heading = f"{label}: {say('the answer changes') if after.changed else say('the answer stays')} ({margins})"
    if after.answer == UNFINISHED:
        return Text(heading if after.changed else f"{label}: {margins}")
    if result.entity:
        return with_heading(heading, marked(result.text, [entity.span for entity in after.entities], small=True))
    return with_heading(heading, marked(answer_words(result.task, after.answer), [], small=True))


def _by_layer(result: schema.Explanation) -> Iterator[Block]:
    if result.settles is None:
        return
    yield Text(say("When does it know?"), "heading")
    yield layer_strip([(row.answer, row.margin) for row in result.layers], result.settles)
    about = say(
        "The answer settles at layer {layer}, of layers 0 to {last}. Each box is what the model would answer if it "
        "stopped after that layer.",
        layer=result.settles,
        last=len(result.layers) - 1,
    )
    answers = {row.answer for row in result.layers}
    if result.entity and OUTSIDE in answers:
        about += " " + say("O means no name.")
    if UNFINISHED in answers:
        about += " " + say("… is no whole word or character.")
    yield Text(about, "note")


def _link_arcs(result: schema.Explanation) -> Iterator[Block]:
    """Heads that link the same two tokens the same way share an arc. A syllable's first byte stands for them all."""
    if not result.links or abs(result.links[0].share) < _LEAST_LINK:
        return
    labels = {int(at): mark for at, mark in result.marks.items()} | {each.position: each.text for each in result.tokens}
    first_byte = list(accumulate((at if labels.get(at) else 0 for at in range(len(labels))), max))
    grouped = defaultdict(list)
    for link in result.links[:_DRAWN_LINKS]:
        if abs(link.share) >= _LEAST_PART * abs(result.links[0].share):
            ends = first_byte[link.query], first_byte[link.key]
            grouped[*ends, link.share > 0].append(head_name((link.layer, link.head)))
    touched = {position for query, key, _ in grouped for position in (query, key)}
    line, places = _line(result, touched)
    arcs = [
        Arc(places[query], places[key], _label(list(dict.fromkeys(heads))), RED if is_for else BLUE)
        for (query, key, is_for), heads in grouped.items()
    ]
    entity, spans = result.entity, list[Span]()
    inside = [token.position for token in result.tokens if entity and entity.start <= token.start < entity.end]
    if entity and (drawn := [places[position] for position in inside if position in places]):
        spans.append(Span(drawn[0][0], drawn[-1][1], entity.type))
    yield arcs_drawing(Sentence(line, tuple(spans)), arcs, {RED: say("For the answer"), BLUE: say("Against it")})
    about = say(
        "The links that matter most. An arrow runs from the token that looks to the one that it looks at. Head "
        "8.9 would be head 9 of layer 8."
    )
    if result.task == "reply" or (result.task == "next" and result.summed):
        about += " " + say("Each token of the answer is chosen by the token before it.")
    elif marks := [mark for at, mark in result.marks.items() if int(at) in touched]:
        about += " " + say("The model adds marks of its own around a text, such as {mark}.", mark=marks[0])
    yield Text(about, "note")


def _label(heads: list[str]) -> str:
    if len(heads) > 2:
        return say("head {first} and {count} more", first=heads[0], count=len(heads) - 1)
    return say("head{count:/s} {heads}", count=len(heads), heads=", ".join(heads))


def _line(result: schema.Explanation, touched: Collection[int]) -> tuple[str, dict[int, tuple[int, int]]]:
    """The text to draw, and each position's characters in it. The model's own marks show where a link starts there."""
    words: list[list[tuple[int, str]]] = [[(int(at), mark)] for at, mark in result.marks.items() if int(at) in touched]
    for in_second, tokens in groupby(result.tokens, lambda token: token.in_second):
        text, reached = str(result.second) if in_second else result.text, None
        for token in tokens:
            if reached is None or text[reached : token.start]:
                words.append([])
            is_hidden = result.task == "mask" and result.stretch == (token.start, token.end)
            label = BLANK if is_hidden and token.text else token.text
            if token.position not in touched:
                label = "" if token.start == token.end else label.removesuffix(" [UNK]")
            words[-1].append((token.position or 0, label))
            reached = token.end
    line, places = "", {}
    for word in sorted(words):
        if len(result.tokens) > _MOST_TOKENS and not any(position in touched for position, _ in word):
            line += "" if line.endswith("… ") else "… "
            continue
        for position, label in word:
            places[position] = len(line), len(line + label)
            line += label
        line += " "
    return line.rstrip(), places


def _heads(result: schema.Explanation) -> Block:
    """A match's are summed over its texts."""
    heads = np.sum([part.heads for part in result.parts], axis=0)
    title = say("Share of the margin, by head")
    top = leading_heads(result.sign * heads, 3)
    chart = grid_chart("shares", heads, title, printed=title, signed=True, height=320)
    named = Text(say("Over all links, it rests most on head{count:/s} {heads}.", count=len(top), heads=heads_cell(top)))
    return Columns([[named, about_heads(result.model, top)] if top else [], [chart]])


def _figures(result: schema.Explanation) -> Iterator[Block]:
    is_plain = result.summed and not result.against
    yield Text(
        say(
            "The margin, {meaning}, is {margin}. With every link cut, so that each token is on its own, it is "
            "{isolated}. The links' shares add up to the difference, {total}.",
            meaning=say("the answer's log-probability") if is_plain else say("the answer's lead in logits"),
            margin=number(result.margin, True, 2),
            isolated=number(result.isolated_margin, True, 2),
            total=number(result.total, True, 2),
        )
    )
    if result.roles:
        parts = [(say("Pattern"), worded(title_of(name)), share) for name, share in result.patterns.items()]
        parts += [(say("Role"), worded(_ROLES[role]), share) for role, share in result.roles.items()]
        rows = [
            {say("By"): kind, say("Links"): label, say("Share"): number(share, True, 2)}
            | ({say("Of the total"): percent(share / result.total)} if abs(result.total) > _LEAST_TOTAL else {})
            for kind, label, share in parts
        ]
        yield Text(
            say(
                "{share} of the total {total} lies on the patterns' links. Each link also has one role, so the roles "
                "add up to the total.",
                share=number(result.on_patterns, True, 2),
                total=number(result.total, True, 2),
            )
        )
        yield Table("roles", rows)


def over_corpus(result: schema.CorpusExplanation, kind: str | None = None, with_errors: bool = True) -> Iterator[Block]:
    """For the names or answers of one `kind`, or for all."""
    sums: schema.SummedShares = result.types[kind] if kind else result
    yield Text(corpus_lead(sums), "lead")
    if result.task == "similar":
        pooling = percent(1 - float(sums.heads.sum()))
        yield Text(say("Each text of a pair counts as an answer. The pooling has {share}, in no head.", share=pooling))
    yield about_heads(result.model, leading_heads(sums.heads, TOP_HEADS))
    if not sums.enough:
        yield Notes([TOO_LITTLE_NOTE])
    yield _maps(sums, [type_label(kind)] if kind else [])
    if sums.roles:
        patterns = {worded(title_of(name)): carried for name, carried in sums.patterns.items()}
        roles = {worded(_ROLES[role]): carried for role, carried in sums.roles.items()}
        yield Table("patterns", _carried_rows(patterns, kind))
        by_role: list[Block] = [Table("roles", _carried_rows(roles, kind)), Text(_DIRECTION_NOTE, "note")]
        yield Folded(say("Every link, by its role"), by_role)
    yield from _class_words(result, kind)
    if gaps := [abs(row.margin - row.target_score) for row in result.answers if row.target_score is not None]:
        yield Text(say("The model's scores are {gap} from the rows' own, on average.", gap=f"{fmean(gaps):.2f}"))
    yield Folded(say("The figures behind it"), list(_summed_figures(sums)))
    yield Download("shares", say("Every head (CSV)"), result.rows)
    if result.answers:
        yield Download("words", say("Every sentence's word shares (CSV)"), result.word_rows)
    if with_errors and (heading := errors_heading(result)):
        yield from (Text(heading, "heading"), Table("errors", [_error_row(row) for row in errors(result, kind)]))
    yield Notes(result.notes)


def errors(result: schema.CorpusExplanation, kind: str | None = None) -> list[schema.CorpusAnswer]:
    """The surest first."""
    wrong = (row for row in result.answers if row.is_error and kind in (None, row.answer))
    return sorted(wrong, key=lambda row: -row.margin)


def errors_heading(result: schema.CorpusExplanation) -> str | None:
    """None if no row has a label, or the labels are scores."""
    if not (labelled := sum(row.label is not None and row.target_score is None for row in result.answers)):
        return None
    return say("{count:,} of {total:,} answers differ from their label", count=len(errors(result)), total=labelled)


def _error_row(row: schema.CorpusAnswer) -> dict[str, object]:
    strongest = sorted(row.sentences or row.words, key=lambda word: -word.share)[:2]
    return {
        say("Text"): row.text,
        say("Label"): row.label,
        say("The model answers"): ", ".join(row.given or [row.answer]),
        say("It rests most on"): ", ".join(word.text for word in strongest),
    }


def _maps(sums: schema.SummedShares, sliced: list[str]) -> Block:
    title, attention = say("Share of the margin, by head"), say("Share of the attention on links")
    hover = {say("Share"): each(with_interval, sums.heads, sums.heads_low, sums.heads_high)}
    shares = grid_chart("shares", sums.heads, title, *sliced, printed=title, signed=True, hover=hover)
    return Columns([[shares], [grid_chart("attention", sums.head_attention, attention, *sliced)]])


def _class_words(result: schema.CorpusExplanation, kind: str | None) -> Iterator[Block]:
    tables = [
        Table(
            f"words-{place}",
            [
                {label: word.word, say("Summed share"): number(word.share, True, 1), say("Times"): word.count}
                for word in words[:_SHOWN_WORDS]
            ],
        )
        for place, (label, words) in enumerate(result.class_words.items())
        if kind in (None, label)
    ]
    if tables:
        yield from (Text(say("The words that count most for each class"), "heading"), Columns([[t] for t in tables]))


def _summed_figures(sums: schema.SummedShares) -> Iterator[Block]:
    yield Text(
        say(
            "The mean margin is {margin}. With every link cut, so that each token is on its own, it is {isolated}.",
            margin=interval(sums.margin, 2),
            isolated=interval(sums.isolated_margin, 2),
        )
    )
    if check := sums.check:
        yield Text(
            say(
                "Does cutting the top {cut} links change the answer? On {count:,} that the model gave.",
                cut=check.cut,
                count=check.names,
            )
        )
        rows = [
            {say("Links chosen by"): worded(_RIVALS[rival]), say("Answers changed [95%]"): percent(changed)}
            for rival, changed in check.changed.items()
        ]
        yield Table("check", rows)


def _carried_rows(parts: Mapping[str, schema.Carried], kind: str | None) -> list[dict[str, object]]:
    sliced = {say("Type"): kind} if kind else {}
    return [
        {
            say("Links"): label,
            **sliced,
            say("Share of the margin [95%]"): percent(carried, digits=1),
            say("Share of attention"): percent(carried.attention, digits=1),
        }
        for label, carried in parts.items()
    ]
