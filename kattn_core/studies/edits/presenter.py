"""What each edit did, and through which heads."""

from collections.abc import Iterator
from functools import partial

from kattn_core.base.arrays import ranked_heads
from kattn_core.base.notes import TOO_LITTLE_NOTE
from kattn_core.base.wording import say, worded
from kattn_core.figures.blocks import Block, Chart, Columns, Download, Notes, Table, Text
from kattn_core.figures.cells import heads_cell, interval, number, percent, with_interval
from kattn_core.figures.heatmaps import each, grid_figure
from kattn_core.figures.markup import marked, with_heading
from kattn_core.figures.style import titled, type_label
from kattn_core.studies.edits.request import EDITS, OWN_EDIT
from kattn_core.studies.edits.result import CorpusEdits, EditEffect, NameEdits, TriedEdit


def present(result: NameEdits | CorpusEdits) -> Iterator[Block]:
    if isinstance(result, CorpusEdits):
        yield from over_corpus(result)
        return
    yield marked(result.text, [entity.span for entity in result.entities])
    yield from outcomes(result)
    for edit, tried in result.edits.items():
        if tried.heads is not None:
            yield from carrying_heads(edit, tried)
    yield Notes(result.notes)


def edit_title(edit: str) -> str:
    return worded(EDITS[edit]) if edit in EDITS else say("Your edit")


def outcomes(result: NameEdits) -> Iterator[Block]:
    for edit, tried in result.edits.items():
        verdict = (
            say("same type and edges")
            if tried.right_type and tried.right_edges
            else say("other edges")
            if tried.right_type
            else say("not this type")
        )
        figures = f"{say('margin')} {number(tried.margin, True, 1)} ({number(tried.margin_change, True, 1)}), {verdict}"
        sentence = marked(tried.text, [entity.span for entity in tried.entities], small=True)
        taken_for_name = f" (“{tried.entity.text}”)" if edit == OWN_EDIT else ""
        yield with_heading(f"{edit_title(edit)}{taken_for_name}: {figures}", sentence)
    if result.skipped:
        yield Text(" ".join(f"{edit_title(edit)}: {worded(reason)}" for edit, reason in result.skipped.items()), "note")
    yield Download("edits", "CSV", result.rows)


def carrying_heads(edit: str, tried: TriedEdit) -> Iterator[Block]:
    if tried.heads is None:
        yield Text(tried.no_heads or "")
        return
    best = ranked_heads(tried.heads if tried.margin_change < 0 else -tried.heads)[:3]
    yield Text(
        say(
            "The margin changes by {change}, most of all through heads {heads}.",
            change=number(tried.margin_change, True, 2),
            heads=heads_cell(best),
        )
    )
    title = say("Margin that each head's original output wins back")
    yield Chart(
        f"patching-{edit}",
        partial(grid_figure, tried.heads, titled(edit_title(edit), title), signed=True, height=320),
        title,
        tried.heads,
    )


def over_corpus(result: CorpusEdits, kind: str | None = None) -> Iterator[Block]:
    """For the names of one `kind`, or for all."""
    effects: dict[str, EditEffect] = {
        edit: own.types[kind] if kind else own for edit, own in result.edits.items() if not kind or kind in own.types
    }
    if (dropped := effects.get("no_particle")) and dropped.enough:
        changes = {"type": percent(dropped.type_change, True, 1), "edges": percent(dropped.edge_change, True, 1)}
        yield Text(
            say(
                "Without its particle, the share of names with the right type changes by {type}, and with the right "
                "edges by {edges}.",
                **changes,
            ),
            "lead",
        )
    sliced = {say("Type"): kind} if kind else {}
    yield Table(
        "edits", [{say("Edit"): edit_title(edit), **sliced, **_effect_cells(own)} for edit, own in effects.items()]
    )
    if not all(own.enough for own in effects.values()):
        yield Text(TOO_LITTLE_NOTE, "note")
    if patched := {edit: own for edit, own in effects.items() if own.heads is not None}:
        yield Text(say("Which heads carry each edit?"), "heading")
        yield Table(
            "patching",
            [{say("Edit"): edit_title(edit), **sliced, **_patching_cells(own)} for edit, own in patched.items()],
        )
        about = say(
            "Top heads are chosen on one half of the sentences. On the other, the edited sentence gets their outputs "
            "from the original, and the figure is the share of the change in margin that this undoes. The alignment "
            "heatmap points to heads {heads}.",
            heads=heads_cell(result.alignment_heads),
        )
        yield Text(about, "note")
        yield Columns([[_shares_chart(edit, own, kind)] for edit, own in patched.items() if own.moves][:3])
        yield Download("edit-heads", say("Every head (CSV)"), result.head_rows)
    yield Download("edits-by-type", say("By entity type (CSV)"), result.rows)
    yield Notes(result.notes)


def _effect_cells(own: EditEffect) -> dict[str, object]:
    return {
        say("Names"): own.names,
        say("Change in margin [95%]"): interval(own.margin_change, 2),
        say("In having the right type"): percent(own.type_change, True, 1),
        say("In having the right edges"): percent(own.edge_change, True, 1),
    }


def _patching_cells(own: EditEffect) -> dict[str, object]:
    counts: dict[str, object] = {say("Patched"): own.patched, say("Other tokens"): own.unpatched}
    if not own.enough_patched:
        return counts | {say("Top heads"): worded(TOO_LITTLE_NOTE)}
    if not own.moves:
        return counts | {say("Top heads"): say("The margin doesn't clearly move, so there is nothing to share out.")}
    return counts | {
        say("Top heads"): heads_cell(own.top_heads),
        say("They undo"): percent(own.restored),
        say("Random sets undo"): percent(own.random_restored),
        say("Alignment's heads undo"): percent(own.alignment_restored),
        say("In both sets"): heads_cell(own.shared_with_alignment),
    }


def _shares_chart(edit: str, own: EditEffect, kind: str | None) -> Chart:
    hover = {say("Share"): each(with_interval, own.heads, own.heads_low, own.heads_high)}
    title = titled(edit_title(edit), say("Share of the change in margin"), *([type_label(kind)] if kind else []))
    return Chart(f"heads-{edit}", partial(grid_figure, own.heads, title, signed=True, hover=hover))
