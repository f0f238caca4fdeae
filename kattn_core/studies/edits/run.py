"""Trying edits on one answer, or on every answer of a corpus."""

from dataclasses import replace

from kattn_core.attention.patching import Patcher, why_unpatchable
from kattn_core.attention.target import Reading, Target
from kattn_core.base.progress import Progress, silent
from kattn_core.base.wording import Message
from kattn_core.corpora.sources import read_corpus
from kattn_core.figures.tables import frame, to_csv
from kattn_core.loading.study import provenance_of, study
from kattn_core.model.model import Model
from kattn_core.store.outputs import write_output
from kattn_core.studies.edits.over_corpus import over_corpus
from kattn_core.studies.edits.request import OWN_EDIT, EditsRequest
from kattn_core.studies.edits.result import AnswerEdits, CorpusEdits, TriedEdit
from kattn_core.tasks.asking import target_of
from kattn_core.text.edits import names_by_type
from kattn_core.text.sentence import Corpus, entities_of


@study
def edit(
    model: Model, corpus: Corpus | None, request: EditsRequest, progress: Progress = silent, keep: bool = False
) -> AnswerEdits | CorpusEdits:
    """Of the request's text, or else of `corpus`. With `keep`, the work is saved as it goes, and can be resumed."""
    result = _of_one_answer(model, request) if corpus is None else over_corpus(model, corpus, request, progress, keep)
    if request.csv:
        rows = result.pairs if isinstance(result, CorpusEdits) else result.rows()
        origin = replace(result.origin(), provenance=provenance_of([model, corpus]))
        write_output(request.csv, [to_csv(frame(rows, origin))])
    return result


def _of_one_answer(model: Model, request: EditsRequest) -> AnswerEdits:
    # An edit of the user's own is read whole, so the original has to be too.
    target = target_of(model, replace(request, keep_paragraphs=True) if request.has_own_edit else request).editable()
    candidates, notes = _built_in_edits(target, request), target.notes
    if request.has_own_edit:
        texts = [request.edited or request.text, request.edited_second or request.second]
        candidates[OWN_EDIT] = changed = target.edited([text for text in texts if text])
        notes = tuple(dict.fromkeys([*notes, *target.model.notes_on(changed.texts)]))
    edited = {edit: candidate for edit, candidate in candidates.items() if isinstance(candidate, Target)}
    before, *after = target.read_all([target, *edited.values()], silent)
    return AnswerEdits(
        task=target.task,
        text=target.texts[0].text,
        offset=target.offsets[0],
        answer=target.answer,
        model_answer=before.answer,
        entity=target.entity,
        entities=entities_of(target.texts[-1].text, before.spans),
        margin=before.margin,
        edits={
            edit: _tried(target, before, edited[edit], reading, not request.no_patching)
            for edit, reading in zip(edited, after, strict=True)
        },
        skipped={edit: reason for edit, reason in candidates.items() if isinstance(reason, Message)},
        model=target.model.info.name,
        notes=notes,
    )


def _built_in_edits(target: Target, request: EditsRequest) -> dict[str, Target | Message]:
    if not target.entity and request.has_own_edit and "edits" not in request.changed():
        return {}
    others = names_by_type(read_corpus("sample")) if "other_name" in request.edits else {}
    return {edit: target.after(edit, others, request.seed) for edit in request.edits}


def _tried(original: Target, before: Reading, edited: Target, after: Reading, patches: bool) -> TriedEdit:
    no_heads, (first, *others) = why_unpatchable(original, edited), edited.texts
    right_type, right_edges = edited.rightness(after)
    return TriedEdit(
        text=first.text,
        second=others[0].text if others else None,
        answer=after.answer,
        entity=edited.entity,
        entities=entities_of(edited.texts[-1].text, after.spans),
        asked=edited.answer,
        right_type=right_type,
        right_edges=right_edges,
        margin=after.margin,
        margin_change=after.margin - before.margin,
        heads=Patcher(original, edited).shares() if patches and not no_heads else None,
        no_heads=no_heads,
    )
