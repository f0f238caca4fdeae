"""Running one sentence intact and changed."""

from kattn_core.loading.study import study
from kattn_core.model.model import Model
from kattn_core.patterns.controls import CellSet, pattern_cells
from kattn_core.patterns.edges import Layout
from kattn_core.studies.intervention.schema import ChangedToken, Intervention, InterventionRequest
from kattn_core.tasks.names.predict import tag
from kattn_core.tasks.names.sweep import Change, sweep
from kattn_core.text.sentence import Sentence, entities_of


@study
def intervene(model: Model, request: InterventionRequest) -> Intervention:
    text = request.text
    model.require_tagging()
    info, tokens = model.info, model.tokenizer(text)
    notes, change, cells = model.notes_on([tokens]), Change(request.silence), CellSet()
    if request.cut:
        layout = Layout(Sentence(text, tag(model, [tokens])[0].spans), tokens, info.causal, request.min_distance)
        cells = cells.union(*(pattern_cells(pattern, layout) for pattern in request.cut.values()))
        chosen = {*request.heads, *(head for layers in request.layers for head in info.heads_in(layers))}
        change = Change(request.silence, {0: cells}, sorted(chosen) or info.heads_in(range(info.layers)))
    [(_, (intact, changed))] = sweep(model, {0: tokens}, [change])
    before, after, labels = intact.tagged, changed.tagged, tokens.labels()
    rows = []
    for token in filter(labels.__getitem__, tokens.anchored):
        unit = before.decisions.at(tokens.starts[token])
        kept = float(after.decisions.probabilities[unit, before.decisions.chosen[unit]])
        intact_side = before.tags[token], before.confidences[token] or 0.0
        changed_side = after.tags[token], after.confidences[token] or 0.0
        rows.append(ChangedToken(labels[token], *intact_side, *changed_side, kept))
    queries = {query for query, _ in cells}
    return Intervention(
        text=text,
        entities_before=entities_of(text, before.spans),
        entities_after=entities_of(text, after.spans),
        tokens=tuple(rows),
        cells_cut=len(cells),
        removed=float(changed.removed.sum()) / len(queries) if queries else None,
        model=info.name,
        settings=request.to_text(),
        notes=notes,
    )
