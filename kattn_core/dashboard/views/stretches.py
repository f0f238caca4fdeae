"""Linking any two stretches of a sentence."""

from functools import partial

from kattn_core.base.arrays import Head, grid_rows, head_name, ranked_heads
from kattn_core.base.wording import say
from kattn_core.dashboard import sentences, turns, widgets
from kattn_core.dashboard.views.sentence import Shown
from kattn_core.figures.blocks import Block, Chart, Columns, Download, Text
from kattn_core.figures.cells import number
from kattn_core.figures.heatmaps import grid_figure, largest
from kattn_core.figures.style import titled
from kattn_core.loading.atlases import about_heads
from kattn_core.patterns.stretches import link


def show(shown: Shown, head: Head) -> None:
    from kattn_core.studies.sentence.run import score

    tokens = shown.forward.tokens
    if not (count := len(tokens.anchored)):
        return
    widgets.note(
        say(
            "Pick any two stretches, such as a verb and its object. Each cell is the share of attention that one's "
            "tokens give to the other's."
        )
    )
    with widgets.row():
        first = sentences.stretch(tokens, "a", "A", (max(0, count - 3), max(0, count - 2)))
        second = sentences.stretch(tokens, "b", "B", (count // 2, count // 2))
    patterns = {"A": link(first, second), "B": link(second, first)}
    scored = widgets.remember(
        "link",
        (shown.key, first, second, shown.request),
        lambda: score(shown.forward, shown.request, patterns),
        turns.for_reading(shown.forward.model, tokens.text),
    )
    if scored.plan.left_out:
        widgets.line(say("The tokens are too far apart for the model to see them together."))
        return
    names, values = [tokens.text[start:end] for start, end in (first, second)], scored.values()
    columns: list[list[Block]] = []
    for index, grid in enumerate(values):
        title = titled(f"{names[index]} → {names[1 - index]}", say("Score"))
        best = ", ".join(f"{head_name(top)} ({number(grid[top])})" for top in ranked_heads(grid)[:5])
        chart = Chart(f"link-{index}", partial(grid_figure, grid, title, limit=largest(*values), selected=head))
        columns.append([chart, Text(say("Highest, as layer.head: {heads}", heads=best), "note")])
        columns[-1].append(about_heads(shown.chosen.name, ranked_heads(grid)[:5]))
    rows = [{"a": names[0], "b": names[1], **row} for row in grid_rows({"a_to_b": values[0], "b_to_a": values[1]})]
    shown.canvas.draw([Columns(columns), Download("link", "CSV", lambda: rows)])
