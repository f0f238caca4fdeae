"""Trying edits on one answer, or on every answer of a corpus."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from kattn_core.attention.patching import Patcher, why_unpatchable
from kattn_core.attention.target import Reading, Target
from kattn_core.base.arrays import Head, Json
from kattn_core.base.messages import InputError, Message, Progress, Step, flag, silent, staged, warning
from kattn_core.base.result import INTERVALS_NOTE
from kattn_core.corpora.sources import read_corpus
from kattn_core.figures.tables import frame, write_csv
from kattn_core.loading.questions import journal_of
from kattn_core.loading.study import input_notes, provenance_of, study
from kattn_core.model.model import Model
from kattn_core.scans.scanner import Scanner, scan_for_study
from kattn_core.scoring.options import WithScoring
from kattn_core.store.journal import Journal
from kattn_core.studies.edits.effects import MinimalPair, Standing, patching, summed
from kattn_core.studies.edits.schema import OWN_EDIT, AnswerEdits, CorpusEdits, EditsRequest, TriedEdit, edit_title
from kattn_core.tasks.asking import CorpusTargets, corpus_targets, target_of
from kattn_core.tasks.labels import as_rows
from kattn_core.text.edits import names_by_type
from kattn_core.text.morphemes import is_particle
from kattn_core.text.sentence import SECOND_COLUMNS, Corpus, GivenText, Sentence, column, entities_of, whole_rows

Editor = Callable[[str], str | None]
_EDITED_COLUMNS = ("edited", "edited_second")
_A_STEP = 128  # answers that are read, and then saved, together
Edits = dict[int, Target]  # each edited answer, by the number of its original


@study
def edit(
    model: Model, corpus: Corpus | None, request: EditsRequest, progress: Progress = silent, keep: bool = False
) -> AnswerEdits | CorpusEdits:
    """Of the request's text, or else of `corpus`. With `keep`, the work is saved as it goes, and can be resumed."""
    result = _of_one_answer(model, request) if corpus is None else _over_corpus(model, corpus, request, progress, keep)
    if request.csv:
        rows = result.pairs if isinstance(result, CorpusEdits) else result.rows()
        origin = replace(result.origin(), provenance=provenance_of([model, corpus]))
        result = replace(result, notes=result.notes + write_csv(request.csv, [frame(rows, origin)]))
    return result


def _of_one_answer(model: Model, request: EditsRequest) -> AnswerEdits:
    # An edit of the user's own is read whole, so the original has to be too.
    target = target_of(model, replace(request, keep_paragraphs=True) if request.has_own_edit else request).editable()
    candidates, notes = _built_in_edits(target, request), target.notes
    if request.has_own_edit:
        texts = list(filter(None, [request.edited or request.text, request.edited_second or request.second]))
        changed, rival = target.edited(texts), target.rival_apart
        candidates[OWN_EDIT] = changed.versus(rival.edited(texts)) if rival else changed
        notes = tuple(dict.fromkeys([*notes, *target.model.notes_on(changed.given)]))
    edited = {edit: candidate for edit, candidate in candidates.items() if isinstance(candidate, Target)}
    before, *after = target.read_all([target, *edited.values()])
    return AnswerEdits(
        task=target.task,
        text=target.given[0].text,
        second=target.given[1].text if target.given[1:] else None,
        offset=target.parts[0].offsets[0],
        answer=target.answer,
        model_answer=before.answer,
        edges_differ=before.edges_differ,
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
    no_heads, (first, *others) = why_unpatchable(original, edited), edited.given
    right_type, right_edges = edited.rightness(after)
    return TriedEdit(
        text=first.text,
        second=others[0].text if others else None,
        answer=after.answer,
        edges_differ=after.edges_differ,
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


def _edited_texts(row: Sentence, count: int) -> list[str] | None:
    """A row's `count` texts after its edit, or None if that changes nothing."""
    before = [row.text, column(row, SECOND_COLUMNS)][:count]
    after = [column(row, [name]) or text for name, text in zip(_EDITED_COLUMNS, before, strict=False)]
    return [str(text) for text in after] if after != before else None


def edited_by(corpus: Corpus, editor: Editor) -> Corpus:
    """The corpus with each row's edit beside it."""
    rows = []
    for row in whole_rows(corpus):
        if not isinstance(edited := editor(row.text), str | None):
            raise InputError(
                "The editing function gave {kind} for “{text}”. Return the edited text, or None to leave it out.",
                kind=type(edited).__name__,
                text=row.text[:40],
            )
        rows.append(replace(row, given=GivenText(row.text, columns={**row.columns, "edited": edited or row.text})))
    return replace(corpus, sentences=tuple(rows))


def _over_corpus(model: Model, corpus: Corpus, request: EditsRequest, progress: Progress, keep: bool) -> CorpusEdits:
    if is_paired := any(column(row, _EDITED_COLUMNS) for row in corpus):
        corpus = as_rows(model, corpus, [*_EDITED_COLUMNS, "name"], request.reply)
    built_ins = _edits_to_try(request, model.task == "name", is_paired)
    notes = list(input_notes(model.answering, corpus, map(model.tokenize, corpus)))
    asked = corpus_targets(model, corpus, request, request.spans, request.type_map, progress)
    asked = replace(asked, targets=[(number, target.editable()) for number, target in asked.targets])
    originals, others, size = [target for _, target in asked.targets], names_by_type(asked.rows), len(asked.rows)
    edits = dict[str, Edits]()
    for edit in built_ins:
        candidates = (name.after(edit, others, request.seed) for name in originals)
        edits[edit] = {index: edited for index, edited in enumerate(candidates) if isinstance(edited, Target)}
    if is_paired:
        edits[OWN_EDIT], left_out = _own_edits(asked, corpus.name)
        notes += left_out
    alignment: list[Head] = []
    if model.task == "name" and not request.no_patching:
        scan = scan_for_study(Scanner(model, corpus, WithScoring(), request.spans), [], progress, keep)
        alignment = scan.heatmap("alignment").choose_heads(request.top)
    effects, listed = {}, list[Json]()
    with journal_of(replace(request, csv=None), model, asked, keep) as journal:
        before = list(_standings(originals, journal.under("original"), progress))
        for edit, edited in edits.items():
            trying = staged(progress, Message("trying: {edit}", edit=edit_title(edit)))
            after = _standings(list(edited.values()), journal.under(edit), trying)
            pairs = [
                MinimalPair(*asked.targets[index], edited[index], before[index], outcome)
                for index, outcome in zip(edited, after, strict=True)
            ]
            heads, stage = None, staged(progress, Message("patching: {edit}", edit=edit_title(edit)))
            if not request.no_patching:
                heads = patching(pairs, size, request.top, alignment, journal.under(edit), stage)
            effects[edit] = summed(pairs, size, heads)
            listed += [{"edit": edit, "id": asked.rows[pair.sentence].id} | pair.row() for pair in pairs]
    if why_not := why_unpatchable(originals[0], originals[0]):
        notes.append(why_not)
    return CorpusEdits(
        task=originals[0].task,
        edits=effects,
        pairs=tuple(listed),
        alignment_heads=tuple(alignment),
        names=len(originals),
        model=model.info.name,
        data=corpus.name,
        sentences=size,
        spans=asked.source,
        notes=(*notes, *asked.notes, INTERVALS_NOTE),
    )


def _edits_to_try(request: EditsRequest, finds_names: bool, is_paired: bool) -> Sequence[str]:
    """A table of pairs gets only its own, unless others are asked for."""
    is_chosen = "edits" in request.changed()
    if not finds_names and (not is_paired or (is_chosen and request.edits)):
        raise InputError(
            "The built-in edits change a name, and this model finds none. {remedy} with the columns original and "
            "edited.",
            remedy=flag("Give --data a table", Message("Upload a table")),
        )
    return request.edits if is_chosen or not is_paired else ()


def _own_edits(asked: CorpusTargets, corpus_name: str) -> tuple[Edits, list[Message]]:
    """With notes on the rows and the answers that are left out."""
    edits, lost = Edits(), []
    for index, (number, target) in enumerate(asked.targets):
        texts = _edited_texts(asked.rows[number], len(target.given))
        if texts is None or not _is_picked(target, column(asked.rows[number], ["name"])):
            continue
        try:
            edits[index] = target.edited(texts)
        except InputError as error:
            lost.append(error.message)
    if not edits:
        raise InputError(
            "No row of {name} has an edit that can be measured. {cause}",
            name=corpus_name,
            cause=lost[0] if lost else Message("Each needs an answer from the model, and an edited text that differs."),
        )
    notes = []
    if lost:
        notes.append(warning("Left out of your edit: {count:,}. The first: {cause}", count=len(lost), cause=lost[0]))
    if gone := sum(
        edited.answer.casefold() != asked.targets[index][1].answer.casefold() for index, edited in edits.items()
    ):
        notes.append(
            Message("Answers that were edited away, and measured on what took their place: {count:,}.", count=gone)
        )
    if unused := len(asked.rows) - len({asked.targets[index][0] for index in edits}):
        notes.append(Message("Rows with no edit, or with no answer to follow through it: {count:,}.", count=unused))
    return edits, notes


def _is_picked(target: Target, wanted: str | None) -> bool:
    """A column `name` picks one name of its row, and may give it with its particle."""
    if not wanted or not (name := target.entity):
        return True
    wanted = wanted.strip()
    return wanted in name.text or (wanted.startswith(name.text) and is_particle(wanted.removeprefix(name.text)))


def _standings(targets: Sequence[Target], journal: Journal, progress: Progress) -> Iterator[Standing]:
    for start in range(0, len(targets), _A_STEP):
        progress(Step(Message("trying the edits"), start, len(targets)))
        yield from journal.step(f"read-{start}", list[Standing], partial(_read, targets[start : start + _A_STEP]))


def _read(targets: Sequence[Target]) -> list[Standing]:
    return list(map(Standing.of, targets, targets[0].read_all(targets)))
