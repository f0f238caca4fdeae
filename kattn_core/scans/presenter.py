"""Heatmaps, top heads and claims as blocks, for one scan or for several pooled."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from kattn_core.base.arrays import Bools, Head, head_name, ranked_heads
from kattn_core.base.messages import Message, say, worded
from kattn_core.base.request import layer_range
from kattn_core.base.result import HELD_OUT_NOTE, TOO_LITTLE
from kattn_core.figures.blocks import Block, Chart, Columns, Folded, Notes, Table, Text
from kattn_core.figures.heatmaps import each, grid_figure, largest
from kattn_core.figures.style import titled
from kattn_core.figures.tables import Cell, cell, head_cell, number, percent, with_interval
from kattn_core.patterns.catalogue import named, title_of
from kattn_core.patterns.entities import SYNTAX_PATTERNS
from kattn_core.scans.claims import JudgedClaim
from kattn_core.scans.slices import UNSLICED_NOTE, slice_labels
from kattn_core.scans.summary import FromScan, PatternSummary
from kattn_core.scoring.options import BASELINES, CONTROLS_FOR, LEAST_KEPT_MASS, MEASURES
from kattn_core.stats.bootstrap import ENOUGH_SENTENCES
from kattn_core.stats.contrasts import Contrast

_STAR_MEANS = {  # by the pattern, and the strictest baseline that its stars passed
    ("cohesion", "grammar"): Message("a name's tokens look at its two ends more than another noun's do"),
    ("alignment", "grammar"): Message("the token after a name looks back at it more than at another noun"),
    ("dependency", "grammar"): Message("two distant names look at each other more than other nouns do"),
}
_NAMED_HEADS = 3
MEANINGS = {
    "score": Message("Each cell is one head's mean score."),
    "baseline": Message("Each cell is what the same links score elsewhere in the sentence."),
    "excess": Message("Each cell is one head's excess: its score minus what the same links get elsewhere."),
    "kept": Message(
        "Each cell is the share of attention that was on real tokens before rescaling. Where it is low, a score is a "
        "sliver blown up."
    ),
}
_VERDICTS = {
    "supported": Message("supported"),
    "contradicted": Message("contradicted"),
    "unclear": Message("unclear"),
    "not_applicable": Message("not applicable"),
}


def findings(patterns: Mapping[str, PatternSummary]) -> Text:
    """A line for each pattern that has instances."""
    lines = (_finding(name, summary) for name, summary in patterns.items() if summary.count)
    return Text("\n".join(lines) or say("Nothing here has any of these patterns."), "lead")


def named_heads(patterns: Mapping[str, PatternSummary]) -> list[Head]:
    """Those that the findings name."""
    return [head for summary in patterns.values() for head in _starred(summary)[:_NAMED_HEADS]]


def _starred(summary: PatternSummary) -> list[Head]:
    if summary.entity_specific is None or summary.excess is None:
        return []
    return ranked_heads(np.where(summary.entity_specific, summary.excess, np.nan))


def _finding(name: str, summary: PatternSummary) -> str:
    strictest = summary.strictest_baseline
    any_star = Message("these links get more attention than {what} explain", what=CONTROLS_FOR[strictest])
    about = {"pattern": title_of(name), "meaning": _STAR_MEANS.get((name, strictest), any_star)}
    if summary.entity_specific is None or summary.excess is None:
        return say("{pattern}: there is too little data to say whether {meaning}.", **about)
    if not (starred := _starred(summary)):
        return say("{pattern}: in no head is it clear that {meaning}.", **about)
    heads = ", ".join(map(head_name, starred[:_NAMED_HEADS])) + (", …" if len(starred) > _NAMED_HEADS else "")
    return say("{pattern}: in {count} head{count:/s} (★ {heads}), {meaning}.", count=len(starred), heads=heads, **about)


def terms(least_effect: float) -> Block:
    lines = [
        say("A head is written layer.head, both from 0. An instance is one name, or one pair, that has the pattern."),
        say(
            "The baseline is what the same links score when slid to other places in the sentence. Word-matched keeps "
            "only the places where words start alike, and grammar-matched also asks for the same kinds of word."
        ),
        say("Excess is the score minus the baseline. A head that always looks one token back has none."),
        say(
            "The band is an interval that holds for all heads at once. A head gets ● if the whole band of its excess "
            "is above {least}, and ★ if that holds under every baseline.",
            least=least_effect,
        ),
        say(
            "Kept mass is the share of a head's attention that is on real tokens, not on marks such as [CLS]. A ★ "
            "needs {kept} or more, or a sliver would pass for a pattern.",
            kept=LEAST_KEPT_MASS,
        ),
        say(
            "Cohesion, alignment and dependency are the patterns of Shin and Jang (2025). They say where heads look. "
            "What a tag rests on is another question, and explaining it can point to other layers."
        ),
    ]
    return Folded(say("What excess, band and kept mass mean"), [Text(line) for line in lines])


def heatmaps(patterns: Mapping[str, PatternSummary], basis: FromScan, measure: str = "score") -> Iterator[Block]:
    shown = {name: summary for name, summary in patterns.items() if ":" not in name}
    yield findings(shown)
    columns = [list(heatmap(name, summary, basis, measure)) for name, summary in shown.items()]
    yield from (Columns(columns[start : start + 3]) for start in range(0, len(columns), 3))
    yield settings_line(shown, basis)
    yield Text(marks_legend(measure, basis.settings.baseline), "note")
    yield terms(basis.least_effect)


def heatmap(
    name: str,
    summary: PatternSummary,
    basis: FromScan,
    measure: str,
    selected: Head | None = None,
    placebo: bool = False,
) -> Iterator[Block]:
    """One pattern's chart, with what it means."""
    title = worded(title_of(name))
    if (values := summary.of(measure)) is None:
        yield Text(why_no_map(title, summary.count))
        return
    draw = partial(pattern_figure, name, summary, basis, measure, selected, placebo)
    counts = say(
        "{pattern}: {count:,} instance{count:/s}, {compared:,} with a baseline",
        pattern=title,
        count=summary.count,
        compared=summary.baseline_count,
    )
    yield Chart(name.replace(":", "-") + ("-placebo" if placebo else ""), draw, counts, values)
    if (known := named(name.partition(":")[0])) and not placebo:
        yield Text(known.meaning, "note")
    layers = basis.shape[0]
    if (share := summary.self_share_in(range(first := layers * 2 // 3, layers))) and not placebo:
        about = {"layers": layer_range(first, layers - 1), "depth": layers - first, "share": percent(share)}
        yield Text(say("In layer{depth:/s} {layers}, {share} of it is a token looking at itself.", **about), "note")
    if summary.unsliced:
        yield Notes([UNSLICED_NOTE])
    if not summary.enough:
        said = say(
            "Too little data to mark any head: {count} sentence{count: has/s have} a baseline, of {needed} needed.",
            count=summary.baseline_sentences,
            needed=ENOUGH_SENTENCES,
        )
        yield Text(said, "note")
    elif summary.entity_specific is None:
        yield Text(too_little_for_a_star(summary.star_sentences), "note")


def score_and_excess(name: str, summary: PatternSummary, basis: FromScan) -> Columns:
    """The two heatmaps of a report, side by side."""
    excess, *_ = heatmap(name, summary, basis, "excess")
    legend = Text(marks_legend("excess", basis.settings.baseline), "note")
    return Columns([list(heatmap(name, summary, basis, "score")), [excess, legend]])


def why_no_map(title: str, instances: int) -> str:
    if instances:
        return say("No instance of {pattern} has a place to be compared with.", pattern=title)
    return say("{pattern} has no instance here.", pattern=title)


def too_little_for_a_star(sentences: int | None) -> str:
    return say(
        "Too little data to give or refuse a ★: the strictest baseline has {count} sentence{count:/s}, and needs "
        "{needed}.",
        count=sentences,
        needed=ENOUGH_SENTENCES,
    )


def pattern_figure(
    name: str,
    summary: PatternSummary,
    basis: FromScan,
    measure: str,
    selected: Head | None = None,
    placebo: bool = False,
    about: Sequence[str] = (),
) -> Any:
    """A dot marks a cell that stands out, and a star one that is entity-specific.

    `about` are further subtitles, for a figure that stands alone, with no notes under it.
    """
    grids = {kind: grid for kind in MEASURES if (grid := summary.of(kind)) is not None}
    hover = {worded(MEASURES[kind]): each(number, grid) for kind, grid in grids.items()}
    if summary.mean is not None:
        hover[say("Score")] = each(with_interval, summary.mean, summary.low, summary.high, signed=False)
    if summary.excess is not None:
        hover[say("Excess")] = each(with_interval, summary.excess, summary.excess_low, summary.excess_high)
    unmarked = np.zeros(basis.shape, dtype=bool)
    dots = unmarked if summary.stands_out is None else summary.stands_out
    stars = unmarked if summary.entity_specific is None else summary.entity_specific
    marks = {"circle": dots & ~stars, "star": stars}
    is_compared = measure in ("baseline", "excess")
    counts = say(
        "{measure} · {count:,} instance{count:/s}, {sentences:,} sentence{sentences:/s}",
        measure=MEASURES[measure],
        count=summary.baseline_count if is_compared else summary.count,
        sentences=summary.baseline_sentences if is_compared else summary.sentences,
    )
    if about and summary.entity_specific is None:  # so that it isn't read as having no stars
        about = [*about, f"★: {worded(TOO_LITTLE)}"]
    title = say("{pattern}: placebo", pattern=title_of(name)) if placebo else worded(title_of(name))
    # Score and baseline share a scale, so that switching between them compares like with like.
    limit = {"kept": 1, "excess": None}.get(measure, largest(summary.mean, summary.baseline))
    heading = titled(title, counts, *about)
    values = grids.get(measure, np.full(basis.shape, np.nan))
    return grid_figure(
        values, heading, signed=measure == "excess", limit=limit, hover=hover, marks=marks, selected=selected
    )


def basis_lines(pattern: str, baseline: str, where: Mapping[str, Any], unsliced: Collection[str]) -> list[str]:
    """The subtitles that name a figure's baseline and slice."""
    sliced = {field: value for field, value in where.items() if field not in unsliced}
    is_syntax = pattern.partition(":")[0] in SYNTAX_PATTERNS
    return [f"{say('Baseline')}: {worded(BASELINES[baseline])}", *slice_labels(sliced, is_syntax)]


def settings_line(patterns: Iterable[str], basis: FromScan) -> Text:
    """What heatmaps that stand together have in common."""
    lines = basis_lines(next(iter(patterns), ""), basis.settings.baseline, basis.slice, ())
    return Text(" · ".join([basis.origin().caption(), *lines]), "note")


def marks_legend(measure: str, baseline: str) -> str:
    dot = say("● marks a head that does clearly more than is explained by {what}.", what=CONTROLS_FOR[baseline])
    return f"{worded(MEANINGS[measure])} {dot} {say('★ marks one that does so under every baseline.')}"


def top_heads_table(patterns: Mapping[str, PatternSummary]) -> Table:
    """Five heads for each pattern, and one for each relation of a syntax pattern."""
    rows = [
        {
            say("Pattern"): worded(title_of(name)),
            say("Layer.head"): head_cell((row.layer, row.head)),
            say("Score"): number(row.score),
            say("Excess [95%]"): with_interval(row.excess, row.excess_low, row.excess_high),
            say("Word-matched"): with_interval(row.word_excess, row.word_excess_low, row.word_excess_high),
            say("Grammar-matched"): with_interval(row.grammar_excess, row.grammar_excess_low, row.grammar_excess_high),
            say("Kept mass"): number(row.kept, digits=2),
            say("★ in this half"): yes_or_no(row.entity_specific if row.enough else None),
        }
        for name, summary in patterns.items()
        for row in summary.top_heads[: 1 if ":" in name else None]
    ]
    return Table("top-heads", rows, about=HELD_OUT_NOTE)


def top_heads(patterns: Mapping[str, PatternSummary]) -> Iterator[Block]:
    yield top_heads_table(patterns)
    explained = say(
        "Excess is the score minus what the same links get elsewhere in the sentence. The next two columns compare "
        "only with places whose words, and then whose grammar, are alike too. Kept mass is the share of attention on "
        "real tokens. Half the sentences are less sure than all, so a head with a ★ on the heatmap may miss it here."
    )
    yield Text(explained, "note")


def claim_list(claims: Sequence[JudgedClaim]) -> Iterator[Block]:
    yield from (Text(claim.sentence) for claim in claims)
    explained = say(
        "Each figure is the mean of the claimed heads minus that of the rest: first of their scores, then of their "
        "excess, which is the score minus what the same links get elsewhere in the sentence."
    )
    yield Text(explained, "note")
    rows = [
        {
            say("Claim"): claim.claim,
            say("Contrast [95%]"): with_interval(claim.raw.contrast, claim.raw.low, claim.raw.high, 4),
            say("Verdict"): _verdict(claim.raw),
            say("In excess [95%]"): with_interval(claim.excess.contrast, claim.excess.low, claim.excess.high, 4),
            say("Verdict in excess"): _verdict(claim.excess),
        }
        for claim in claims
    ]
    yield Folded(say("The claims as a table"), [Table("claims", rows)])


def _verdict(side: Contrast) -> str:
    verdict = _VERDICTS[side.verdict] if side.enough else TOO_LITTLE
    return say("negligible ({verdict})", verdict=verdict) if side.negligible else worded(verdict)


def yes_or_no(answer: bool | None) -> str:
    return worded(TOO_LITTLE) if answer is None else say("yes") if answer else say("no")


def star_count(*grids: Bools | None) -> Cell:
    """How many cells are starred in all of `grids`. One that couldn't be judged gives no count, least of all 0."""
    judged = [grid for grid in grids if grid is not None]
    if len(judged) < len(grids):
        return cell(worded(TOO_LITTLE), value=None)
    count = int(np.logical_and.reduce(judged).sum())
    return cell(str(count), value=count)
