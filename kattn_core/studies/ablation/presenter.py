"""An ablation's knockouts, sets of heads, single heads and pruning."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from kattn_core.base.arrays import Floats, ranked_heads
from kattn_core.base.messages import Message, joined, say, worded
from kattn_core.base.request import layer_range
from kattn_core.base.result import HELD_OUT_NOTE, TOO_LITTLE, TOO_LITTLE_NOTE
from kattn_core.figures import charts
from kattn_core.figures.blocks import Block, Chart, Columns, Download, Folded, Notes, Table, Text
from kattn_core.figures.heatmaps import each, grid_chart
from kattn_core.figures.style import GREY, RED, titled
from kattn_core.figures.tables import cell, heads_cell, interval, number, percent, with_interval
from kattn_core.loading.atlases import about_heads
from kattn_core.patterns.catalogue import title_of
from kattn_core.studies.ablation.schema import AblationResult, Cut, JudgedSet, Knockout, Pruning

_VERDICTS = {
    "more": Message("hurts more than its control"),
    "less": Message("hurts less than its control"),
    "unclear": Message("not clearly unlike its control"),
}


def present(result: AblationResult) -> Iterator[Block]:
    if result.knockouts:
        yield from knockouts(result.knockouts)
        yield about_heads(result.model, (head for row in result.knockouts for head in row.heads or ()))
    if result.sets:
        yield from sets(result.sets)
        yield about_heads(result.model, (head for row in result.sets for head in row.heads[:1]))
    yield from importance(result)
    if result.pruning:
        yield Folded(say("Pruning: how many heads can go?"), list(pruning(result.pruning)))
    yield Notes(result.notes)


def knockouts(rows: Sequence[Knockout]) -> Iterator[Block]:
    """The dose-matched pair leads, since a full knockout takes more attention than its control does."""
    matched = [(row, row.dose_matched) for row in rows if row.dose_matched]
    full = list(_cuts([(row, row) for row in rows], "knockout", say("Full knockout")))
    if not matched:
        yield from full
        return
    needed = [f"{worded(title_of(row.pattern))} ({_in_words(row)})" for row, cut in matched if cut.verdict == "more"]
    if not any(cut.enough for _, cut in matched):
        lead = worded(TOO_LITTLE_NOTE)
    elif needed:
        places = joined(needed)
        lead = say("For the same dose of attention, cutting hurts more than its control for: {places}.", places=places)
    else:
        lead = say("For the same dose of attention, no cut clearly hurts more than its control.")
    yield Text(lead, "lead")
    bars, *figures = _cuts(matched, "dose-matched", say("Dose-matched"))
    yield from (bars, Folded(say("The figures behind it"), figures))
    about = say(
        "A full knockout forbids the links outright, and its control as many others at the nearest distances. The two "
        "can remove very different amounts of attention."
    )
    yield Folded(say("The full knockout"), [Text(about, "note"), *full])


def sets(rows: Sequence[JudgedSet]) -> Iterator[Block]:
    needed = joined(title_of(row.pattern) for row in rows if row.verdict == "more")
    if not any(row.enough for row in rows):
        yield Text(TOO_LITTLE_NOTE, "lead")
    elif needed:
        yield Text(say("The top heads are needed more than random sets for: {patterns}.", patterns=needed), "lead")
    else:
        yield Text(say("No pattern's top heads are clearly needed more than random sets."), "lead")
    drawn = []
    for row in rows:
        if row.rise and row.random_rises is not None:
            title = titled(worded(title_of(row.pattern)))
            rises: list[charts.Row] = [(say("Top heads"), row.rise, RED), (say("Random sets"), row.random_rises, GREY)]
            draw = partial(charts.intervals_figure, rises, title, say("Rise in loss"))
            drawn.append([Chart(f"set-{row.pattern}", draw)])
    yield Columns(drawn)
    table = [
        {
            say("Pattern"): worded(title_of(row.pattern)),
            say("Heads"): heads_cell(row.heads),
            say("Verdict"): _verdict(row),
            say("Rise in loss"): interval(row.rise, 4),
            say("More than random [95%]"): interval(row.difference, 4),
            say("Random sets beaten"): _beaten(row),
            say("Change in entity F1"): interval(row.f1_change),
        }
        for row in rows
    ]
    yield Folded(say("The figures for each set"), [Table("sets", table, about=HELD_OUT_NOTE)])


def _verdict(judged: JudgedSet | Cut) -> str:
    return worded(_VERDICTS[judged.verdict] if judged.enough else TOO_LITTLE)


def _beaten(row: JudgedSet) -> str:
    return number(None) if row.rise is None else cell(f"{row.beaten}/{row.random_sets}", value=row.beaten)


def importance(result: AblationResult) -> Iterator[Block]:
    best = result.estimate if result.importance is None else result.importance
    if best is None:
        return
    lead = say("The most important, as layer.head: {heads}.", heads=heads_cell(ranked_heads(best)[:5]))
    yield Text(f"{lead} {say('That is only an estimate.')}" if result.importance is None else lead, "lead")
    rise, drawn = say("Rise in loss"), []
    if result.estimate is not None:
        title = say("Estimate, from gradients")
        drawn.append([grid_chart("estimate", result.estimate, title, rise, printed=title, signed=True)])
    if result.importance is not None:
        hover = {
            rise: each(with_interval, result.importance, result.importance_low, result.importance_high, digits=4),
            say("On entity tokens"): each(number, result.entity_importance, signed=True, digits=4),
            say("Change in entity F1"): each(number, result.f1_change, signed=True),
        }
        exact = grid_chart("importance", best, say("Exact"), rise, printed=say("Importance"), signed=True, hover=hover)
        drawn.append([exact])
    yield Columns(drawn)
    yield about_heads(result.model, ranked_heads(best)[:3])
    if result.rank_correlation is not None:
        agreement = say(
            "Rank correlation of the estimate with the exact figure: {value}. No verdict rests on the estimate.",
            value=number(result.rank_correlation, digits=2),
        )
        yield Text(agreement, "note")
    excesses = {name: grid for name, grid in (result.excess or {}).items() if grid is not None}
    scatters = [[Chart(f"scatter-{name}", partial(_scatter, name, grid, best))] for name, grid in excesses.items()]
    yield Folded(say("Importance against each pattern's excess"), [Columns(scatters)])
    yield Download("importance", say("Every head (CSV)"), result.head_rows)


def pruning(pruned: Pruning) -> Iterator[Block]:
    if not pruned.enough:
        yield Text(TOO_LITTLE_NOTE, "note")
    curves = {say("Least important first"): pruned.least_important_first, say("Random order"): pruned.random}
    drawn = [(name, np.array(pruned.removed, dtype=float), curve) for name, curve in curves.items()]
    axes = say("Heads removed"), say("Entity F1, macro")
    yield Chart("pruning", partial(charts.curves_figure, drawn, say("Pruning"), *axes))
    rows = [
        {say("Heads removed"): count}
        | {
            name: with_interval(curve.value[place], curve.low[place], curve.high[place], signed=False)
            for name, curve in curves.items()
        }
        for place, count in enumerate(pruned.removed)
    ]
    yield Table("pruning", rows, about=HELD_OUT_NOTE)


def _scatter(pattern: str, excess: Floats, importance: Floats) -> object:
    return charts.head_scatter(excess, importance, titled(worded(title_of(pattern))), say("Excess"), say("Importance"))


def _cuts(rows: Sequence[tuple[Knockout, Cut]], name: str, kind: str) -> Iterator[Block]:
    scale = charts.shared_scale([point for _, cut in rows for point in (cut.rise, cut.control_rise)])
    drawn = []
    for pattern in dict.fromkeys(row.pattern for row, _ in rows):
        rises = []
        for row, cut in ((row, cut) for row, cut in rows if row.pattern == pattern):
            rises += [(_in_words(row), cut.rise, RED), (say("Control"), cut.control_rise, GREY)]
        title = titled(worded(title_of(pattern)), kind)
        draw = partial(charts.intervals_figure, rises, title, say("Rise in loss"), scale)
        drawn.append([Chart(f"{name}-{pattern}", draw)])
    yield Columns(drawn)
    yield Table(name, [_cut_row(row, cut) for row, cut in rows])
    by_type = [
        {"pattern": row.pattern, "layers": _place(row), "type": label, **vars(effect)}
        for row, cut in rows
        for label, effect in cut.types.items()
    ]
    yield Download(f"{name}-by-type", say("By entity type (CSV)"), lambda: by_type)


def _cut_row(row: Knockout, cut: Cut) -> dict[str, object]:
    return {
        say("Pattern"): worded(title_of(row.pattern)),
        say("Layers"): cell(_place(row), value=f"L{_place(row)}"),
        say("Verdict"): _verdict(cut),
        say("Loss over control [95%]"): interval(cut.difference, 4),
        say("Attention removed: cut / control"): cell(
            f"{number(cut.removed)} / {number(cut.control_removed)}", value=cut.removed, control=cut.control_removed
        ),
        say("Its names: right type"): percent(cut.names.type_change, signed=True, digits=1),
        say("Its names: right edges"): percent(cut.names.edge_change, signed=True, digits=1),
        say("Change in entity F1"): interval(cut.f1_change),
    }


def _place(row: Knockout) -> str:
    return heads_cell(row.heads) if row.heads else layer_range(*row.layers)


def _in_words(row: Knockout) -> str:
    if row.heads:
        return say("head{count:/s} {heads}", count=len(row.heads), heads=_place(row))
    return say("layer{count:/s} {layers}", count=row.layers[1] - row.layers[0] + 1, layers=_place(row))
