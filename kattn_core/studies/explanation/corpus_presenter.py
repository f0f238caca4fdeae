"""Explanations over a corpus: the heads that the answers rest on, then patterns or words, errors and the check."""

from collections.abc import Iterator, Mapping
from functools import partial
from statistics import fmean

from kattn_core.base.arrays import ranked_heads
from kattn_core.base.messages import Message, say, worded
from kattn_core.base.result import TOO_LITTLE_NOTE
from kattn_core.figures.blocks import (
    Block,
    Chart,
    Columns,
    Download,
    Folded,
    Notes,
    Table,
    Text,
    heads_cell,
    interval,
    number,
    percent,
    with_interval,
)
from kattn_core.figures.heatmaps import each, grid_figure
from kattn_core.figures.style import titled, type_label
from kattn_core.loading.atlases import about_heads
from kattn_core.patterns.catalogue import title_of
from kattn_core.studies.explanation.schema import Carried, CorpusAnswer, CorpusExplanation, SummedShares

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
    "name_attention": Message("Strongest attention from where the answer is read"),
    "chance": Message("Chance"),
}
_DIRECTION_NOTE = Message(
    "A tag is read off the token that looks. The paper's alignment runs from the particle to the name, so it can reach "
    "the name's tag only indirectly; the name looking at its particle is “Name → the next token”."
)
_TOP_HEADS = 5
_SHOWN_WORDS = 10


def over_corpus(result: CorpusExplanation, kind: str | None = None, with_errors: bool = True) -> Iterator[Block]:
    """For the names or answers of one `kind`, or for all."""
    sums: SummedShares = result.types[kind] if kind else result
    yield Text(_lead(sums), "lead")
    yield about_heads(result.model, ranked_heads(sums.heads)[:_TOP_HEADS])
    if not sums.enough:
        yield Text(TOO_LITTLE_NOTE, "note")
    yield _maps(sums, [type_label(kind)] if kind else [])
    if sums.roles:
        patterns = {worded(title_of(name)): carried for name, carried in sums.patterns.items()}
        roles = {worded(ROLES[role]): carried for role, carried in sums.roles.items()}
        yield Columns(
            [[Table("patterns", _carried_rows(patterns, kind))], [Table("roles", _carried_rows(roles, kind))]]
        )
        yield Text(_DIRECTION_NOTE, "note")
    yield from _class_words(result, kind)
    if gaps := [abs(row.margin - row.target_score) for row in result.answers if row.target_score is not None]:
        yield Text(say("The model's scores are {gap} from the rows' own, on average.", gap=f"{fmean(gaps):.2f}"))
    yield Folded(say("The figures behind it"), list(_figures(sums)))
    yield Download("shares", say("Every head (CSV)"), result.rows)
    if result.answers:
        yield Download("words", say("Every sentence's word shares (CSV)"), result.word_rows)
    if with_errors and (heading := errors_heading(result)):
        yield from (Text(heading, "heading"), Table("errors", [error_row(row) for row in errors(result, kind)]))
    yield Notes(result.notes)


def errors(result: CorpusExplanation, kind: str | None = None) -> list[CorpusAnswer]:
    """The surest first."""
    wrong = (row for row in result.answers if row.is_error and kind in (None, row.answer))
    return sorted(wrong, key=lambda row: -row.margin)


def errors_heading(result: CorpusExplanation) -> str | None:
    """None if no row has a label, or the labels are scores."""
    if not (labelled := sum(row.label is not None and row.target_score is None for row in result.answers)):
        return None
    return say("{count:,} of {total:,} answers differ from their label", count=len(errors(result)), total=labelled)


def error_row(row: CorpusAnswer) -> dict[str, object]:
    strongest = sorted(row.words, key=lambda word: -word.share)[:2]
    return {
        say("Text"): row.text,
        say("Label"): row.label,
        say("The model answers"): ", ".join(row.given or [row.answer]),
        say("It rests most on"): ", ".join(word.text for word in strongest),
    }


def _lead(sums: SummedShares) -> str:
    top = ranked_heads(sums.heads)[:_TOP_HEADS]
    values = {"count": sums.names, "heads": heads_cell(top), "share": percent(sum(sums.heads[head] for head in top))}
    if sums.on_patterns is None:
        return say(
            "These {count:,} answer{count:/s} rest most on heads {heads}, which carry {share} of what the links add.",
            **values,
        )
    return say(
        "The tags of {count:,} name{count:/s} rest most on heads {heads}, which carry {share} of what the links add. "
        "The patterns' links carry {on_patterns}, with {attention} of the attention.",
        on_patterns=percent(sums.on_patterns.value),
        attention=percent(sums.on_patterns.attention, digits=1),
        **values,
    )


def _maps(sums: SummedShares, sliced: list[str]) -> Block:
    title, attention = say("Share of the margin, by head"), say("Share of the attention on links")
    hover = {say("Share"): each(with_interval, sums.heads, sums.heads_low, sums.heads_high)}
    shares = partial(grid_figure, sums.heads, titled(title, *sliced), signed=True, hover=hover)
    looks = partial(grid_figure, sums.head_attention, titled(attention, *sliced))
    return Columns([[Chart("shares", shares, title, sums.heads)], [Chart("attention", looks)]])


def _class_words(result: CorpusExplanation, kind: str | None) -> Iterator[Block]:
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


def _figures(sums: SummedShares) -> Iterator[Block]:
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
            {say("Links chosen by"): worded(RIVALS[rival]), say("Answers changed [95%]"): percent(changed)}
            for rival, changed in check.changed.items()
        ]
        yield Table("check", rows)


def _carried_rows(parts: Mapping[str, Carried], kind: str | None) -> list[dict[str, object]]:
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
