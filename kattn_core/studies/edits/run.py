"""Trying edits on one answer, or on every answer of a corpus."""

from dataclasses import replace

from kattn_core.attention.patching import Patcher, why_unpatchable
from kattn_core.attention.target import Reading, Target
from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress, silent
from kattn_core.base.wording import Message
from kattn_core.corpora import read_corpus
from kattn_core.loading.study import study
from kattn_core.model.model import Model
from kattn_core.studies.edits.outcomes import editable, standing
from kattn_core.studies.edits.over_corpus import over_corpus
from kattn_core.studies.edits.request import OWN_EDIT, EditsRequest
from kattn_core.studies.edits.result import AnswerEdits, CorpusEdits, TriedEdit
from kattn_core.tasks.asking import target_of
from kattn_core.tasks.names.name import Name
from kattn_core.text.edits import names_by_type
from kattn_core.text.sentence import Corpus, Entity, entities_of


@study
def edit(
    model: Model, corpus: Corpus | None, request: EditsRequest, progress: Progress = silent, keep: bool = False
) -> AnswerEdits | CorpusEdits:
    """Of the request's text, or else of `corpus`. With `keep`, the work is saved as it goes, and can be resumed."""
    return _of_one_answer(model, request) if corpus is None else over_corpus(model, corpus, request, progress, keep)


def _of_one_answer(model: Model, request: EditsRequest) -> AnswerEdits:
    # An edit of the user's own is read whole, so the original has to be too.
    target = editable(target_of(model, replace(request, keep_paragraphs=True) if request.has_own_edit else request))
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
        entity=_name(target),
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
    if isinstance(target, Name):
        others = names_by_type(read_corpus("sample")) if "other_name" in request.edits else {}
        return {edit: target.after(edit, others, request.seed) for edit in request.edits}
    if not request.has_own_edit or (request.edits and "edits" in request.changed()):
        raise InputError("The built-in edits change a name. For this model, give an edit of your own with --edited.")
    return {}


def _tried(original: Target, before: Reading, edited: Target, after: Reading, patches: bool) -> TriedEdit:
    no_heads, (first, *others) = why_unpatchable(original, edited), edited.texts
    return TriedEdit(
        **vars(standing(edited, after)),
        text=first.text,
        second=others[0].text if others else None,
        answer=after.answer,
        entity=_name(edited),
        entities=entities_of(edited.texts[-1].text, after.spans),
        margin_change=after.margin - before.margin,
        heads=Patcher(original, edited).shares() if patches and not no_heads else None,
        no_heads=no_heads,
    )


def _name(target: Target) -> Entity | None:
    return Entity.of(target.tokens.text, target.span) if isinstance(target, Name) else None
