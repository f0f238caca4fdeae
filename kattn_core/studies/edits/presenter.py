"""What each edit did, and through which heads."""

from collections.abc import Iterator, Mapping
from functools import partial

from kattn_core.base.arrays import leading_heads
from kattn_core.base.messages import say, worded
from kattn_core.base.result import HELD_OUT_NOTE, TOO_LITTLE, TOO_LITTLE_NOTE
from kattn_core.figures.blocks import Block, Chart, Columns, Download, Folded, Notes, Table, Text
from kattn_core.figures.charts import intervals_figure
from kattn_core.figures.heatmaps import each, grid_chart
from kattn_core.figures.markup import marked, with_heading
from kattn_core.figures.style import RED, titled, type_label
from kattn_core.figures.tables import answer_words, heads_cell, interval, number, percent, with_interval
from kattn_core.loading.atlases import about_heads
from kattn_core.stats.bootstrap import Interval
from kattn_core.studies.edits.schema import OWN_EDIT, AnswerEdits, CorpusEdits, EditEffect, TriedEdit, edit_title
from kattn_core.tasks.table import SIMILARITY

_LEAST_CHANGE = 0.05  # of the margin; below this there is nothing to share out among heads


def present(result: AnswerEdits | CorpusEdits) -> Iterator[Block]:
    if isinstance(result, CorpusEdits):
        yield from over_corpus(result)
        return
    yield original(result)
    yield from outcomes(result)
    yield from _changes_chart({edit: Interval(tried.margin_change, None, None) for edit, tried in result.edits.items()})
    for edit, tried in result.edits.items():
        if edit == OWN_EDIT:
            yield from carrying_heads(result, edit)
        elif tried.heads is not None:
            yield Folded(worded(edit_title(edit)), list(carrying_heads(result, edit)))
    yield Download("edits", "CSV", result.rows)
    yield Notes(result.notes)


def original(result: AnswerEdits) -> Block:
    """With the text that was edited."""
    answer = answer_words(result.task, result.model_answer, result.edges_differ)
    answer = "" if _is_similarity(result) else f"{answer}. "
    heading = f"{say('As it is')}: {answer}{_margin(result, result.answer, number(result.margin, True, 2))}"
    spans = [entity.span for entity in result.entities] if result.entity else []
    own = result.edits.get(OWN_EDIT)
    shown = result.second if result.second and own and own.text == result.text else result.text
    return with_heading(heading, marked(shown, spans, small=True))


def outcomes(result: AnswerEdits) -> Iterator[Block]:
    for edit, tried in result.edits.items():
        verdict = _verdict(result, tried)
        if edit == OWN_EDIT:
            heading = say("With your edit, {verdict}", verdict=verdict)
        else:
            heading = f"{worded(edit_title(edit))}: {verdict}"
        figures = f"{number(tried.margin, True, 2)} ({number(tried.margin_change, True, 2)})"
        spans = [entity.span for entity in tried.entities] if tried.entity else []
        changed = tried.second if tried.second and tried.text == result.text else tried.text
        yield with_heading(f"{heading} {_margin(result, tried.asked, figures)}", marked(changed, spans, small=True))
    if skipped := [f"{worded(edit_title(edit))}: {worded(reason)}" for edit, reason in result.skipped.items()]:
        yield Notes([" ".join(skipped)])


def _is_similarity(result: AnswerEdits) -> bool:
    return (result.task, result.answer) == ("similar", SIMILARITY)


def _margin(result: AnswerEdits, asked: str, figures: str) -> str:
    """It says whose margin it is, unless that is the answer which the model gave at first."""
    if _is_similarity(result):
        return say("Similarity {figures}", figures=figures)
    if asked == result.model_answer:
        return say("Margin {figures}", figures=figures)
    return say("Margin for {answer} {figures}", answer=answer_words(result.task, asked), figures=figures)


def _verdict(result: AnswerEdits, tried: TriedEdit) -> str:
    if _is_similarity(result):
        return say("the two are less alike.") if tried.margin_change < 0 else say("the two are no less alike.")
    before = answer_words(result.task, result.model_answer, result.edges_differ)
    after = answer_words(result.task, tried.answer, tried.edges_differ)
    if tried.entity is None:
        if before == after:
            return say("the answer is still {answer}.", answer=after)
        return say("the answer is {answer}. It was {before}.", answer=after, before=before)
    name = tried.entity.text
    if tried.edges_differ:
        if before == after:
            return say("the model still finds {found} there.", found=after)
        return say(
            "the model finds {found} in place of {name}. It was {before}.", found=after, name=name, before=before
        )
    if before == after:
        return say("{name} is still {kind}.", name=name, kind=after)
    return say("{name} is {kind}. It was {before}.", name=name, kind=after, before=before)


def has_heads(tried: TriedEdit) -> bool:
    return tried.no_heads is None and abs(tried.margin_change) >= _LEAST_CHANGE


def carrying_heads(result: AnswerEdits, edit: str) -> Iterator[Block]:
    tried = result.edits[edit]
    if not has_heads(tried):
        yield Text(tried.no_heads or say("The margin doesn't clearly move, so there is nothing to share out."))
    if tried.heads is None or not has_heads(tried):
        return
    best = leading_heads(tried.heads if tried.margin_change < 0 else -tried.heads, 3)
    yield Text(
        say(
            "The margin changes by {change}, most of all through head{count:/s} {heads}.",
            count=len(best),
            change=number(tried.margin_change, True, 2),
            heads=heads_cell(best),
        )
    )
    yield about_heads(result.model, best)
    title = say("Margin that each head's original output wins back")
    name = worded(edit_title(edit))
    yield grid_chart(f"patching-{edit}", tried.heads, name, title, printed=title, signed=True, height=320)


def over_corpus(result: CorpusEdits, kind: str | None = None) -> Iterator[Block]:
    """For the names or answers of one `kind`, or for all."""
    effects: dict[str, EditEffect] = {
        edit: whole.types[kind] if kind else whole
        for edit, whole in result.edits.items()
        if not kind or kind in whole.types
    }
    yield from _lead(effects)
    sliced = {say("Type"): kind} if kind else {}
    titles = {edit: {say("Edit"): worded(edit_title(edit)), **sliced} for edit in effects}
    yield Table("edits", [titles[edit] | _effect_cells(effect, result.task) for edit, effect in effects.items()])
    changes = {edit: effect.margin_change for edit, effect in effects.items()}
    yield from _changes_chart(changes, type_label(kind) if kind else "")
    if not all(effect.enough for effect in effects.values()):
        yield Notes([TOO_LITTLE_NOTE])
    if patched := {edit: effect for edit, effect in effects.items() if effect.heads is not None}:
        rows = [titles[edit] | _patching_cells(effect) for edit, effect in patched.items()]
        moving = {edit: effect for edit, effect in patched.items() if effect.moves}
        patching: list[Block] = [
            Table("patching", rows, about=HELD_OUT_NOTE),
            Text(_on_patching(result), "note"),
            about_heads(result.model, (head for effect in moving.values() for head in effect.top_heads[:1])),
            Columns([[_shares_chart(edit, effect, kind)] for edit, effect in moving.items()][:3]),
            Download("edit-heads", say("Every head (CSV)"), result.head_rows),
        ]
        yield Folded(say("Which heads carry each edit?"), patching)
    yield Download("edits-by-type", say("By entity type (CSV)"), result.rows)
    if result.pairs:
        yield Download("edits-by-row", say("Row by row (CSV)"), lambda: result.pairs)
    yield Notes(result.notes)


def _lead(effects: Mapping[str, EditEffect]) -> Iterator[Block]:
    if (users := effects.get(OWN_EDIT)) and users.enough:
        change, shown = users.margin_change, interval(users.margin_change, 2)
        if (change.low or 0) > 0:
            said = say("Your edit makes the model surer of its answer: the margin rises by {change}.", change=shown)
        elif (change.high or 0) < 0:
            said = say(
                "Your edit makes the model less sure of its answer: the margin changes by {change}.", change=shown
            )
        else:
            said = say("Your edit makes no clear difference: the margin changes by {change}.", change=shown)
        yield Text(said, "lead")
    elif (dropped := effects.get("no_particle")) and dropped.enough:
        said = say(
            "Without its particle, the share of names with the right type changes by {type}, and with the right edges "
            "by {edges}.",
            type=percent(dropped.type_change, True, 1),
            edges=percent(dropped.edge_change, True, 1),
        )
        yield Text(said, "lead")


def _on_patching(result: CorpusEdits) -> str:
    about = say(
        "The edited sentence gets the top heads' outputs from the original, and the figure is the share of the change "
        "in margin that this undoes."
    )
    if not result.alignment_heads:
        return about
    return f"{about} {say('The alignment heatmap points to heads {heads}.', heads=heads_cell(result.alignment_heads))}"


def _effect_cells(effect: EditEffect, task: str) -> dict[str, object]:
    counted = say("Names") if task == "name" else say("Answers")
    cells = {counted: effect.names, say("Change in margin [95%]"): interval(effect.margin_change, 2)}
    if task == "name":
        cells[say("In having the right type")] = percent(effect.type_change, True, 1)
        cells[say("In having the right edges")] = percent(effect.edge_change, True, 1)
    elif task != "similar":
        cells[say("In giving that answer")] = percent(effect.type_change, True, 1)
    return cells


def _patching_cells(effect: EditEffect) -> dict[str, object]:
    cells: dict[str, object] = {say("Patched"): effect.patched, say("Not patchable"): effect.unpatched}
    if not effect.enough_patched:
        return cells | {say("Top heads"): worded(TOO_LITTLE)}
    if not effect.moves:
        return cells | {say("Top heads"): say("The margin doesn't clearly move, so there is nothing to share out.")}
    cells[say("Top heads")] = heads_cell(effect.top_heads)
    cells |= {say("They undo"): percent(effect.restored), say("Random sets undo"): percent(effect.random_restored)}
    if effect.alignment_restored:
        cells[say("Alignment's heads undo")] = percent(effect.alignment_restored)
        cells[say("In both sets")] = (
            heads_cell(effect.shared_with_alignment) if effect.shared_with_alignment else say("none")
        )
    return cells


def _shares_chart(edit: str, effect: EditEffect, kind: str | None) -> Chart:
    hover = {say("Share"): each(with_interval, effect.heads, effect.heads_low, effect.heads_high)}
    titles = [worded(edit_title(edit)), say("Share of the change in margin"), *([type_label(kind)] if kind else [])]
    return grid_chart(f"heads-{edit}", effect.heads, *titles, signed=True, hover=hover)


def _changes_chart(changes: Mapping[str, Interval], sliced: str = "") -> Iterator[Chart]:
    if rows := [(worded(edit_title(edit)), change, RED) for edit, change in changes.items()]:
        title = titled(say("What each edit does"), sliced)
        yield Chart("effects", partial(intervals_figure, rows, title, say("Change in margin")))
