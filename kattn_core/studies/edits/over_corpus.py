"""Trying each edit on every answer of a corpus: the built-in edits of names, or the corpus's own pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from kattn_core.attention.patching import why_unpatchable
from kattn_core.attention.target import Target
from kattn_core.base.arrays import Head, Json
from kattn_core.base.errors import InputError
from kattn_core.base.notes import INTERVALS_NOTE
from kattn_core.base.progress import Progress, Step, silent, staged
from kattn_core.base.wording import Message, flag, warning
from kattn_core.loading.inputs import input_notes
from kattn_core.loading.questions import journal_of
from kattn_core.model.model import Model
from kattn_core.scans.reuse import scan_for_study
from kattn_core.scans.scanner import Scanner
from kattn_core.scoring.options import WithScoring
from kattn_core.store.journal import Journal
from kattn_core.studies.edits.effects import MinimalPair, Standing, patching, summed
from kattn_core.studies.edits.own_pairs import edited_texts, has_pairs
from kattn_core.studies.edits.request import OWN_EDIT, EditsRequest, edit_title
from kattn_core.studies.edits.result import CorpusEdits
from kattn_core.tasks.asking import CorpusTargets, corpus_targets
from kattn_core.tasks.labels import as_rows
from kattn_core.text.edits import names_by_type
from kattn_core.text.particles import is_particle
from kattn_core.text.rows import column
from kattn_core.text.sentence import Corpus

_A_STEP = 128  # answers that are read, and then saved, together
Edits = dict[int, Target]  # each edited answer, by the number of its original


def over_corpus(model: Model, corpus: Corpus, request: EditsRequest, progress: Progress, keep: bool) -> CorpusEdits:
    if is_paired := has_pairs(corpus):
        corpus = as_rows(model, corpus, ["edited", "edited_second", "name"])
    built_ins = _built_in_edits(request, model.task == "name", is_paired)
    notes = list(input_notes(model, corpus, map(model.tokenize, corpus)))
    asked = corpus_targets(model, corpus, request.spans, request.type_map, progress)
    asked = replace(asked, targets=[(number, target.editable()) for number, target in asked.targets])
    originals, others, size = [target for _, target in asked.targets], names_by_type(asked.rows), len(asked.rows)
    edits = {edit: _applied(edit, originals, others, request.seed) for edit in built_ins}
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
        task=str(model.task),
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


def _built_in_edits(request: EditsRequest, finds_names: bool, is_paired: bool) -> Sequence[str]:
    """A table of pairs gets only its own, unless others are asked for."""
    is_chosen = "edits" in request.changed()
    if not finds_names and (not is_paired or (is_chosen and request.edits)):
        raise InputError(
            "The built-in edits change a name, and this model finds none. {remedy} with the columns original and "
            "edited.",
            remedy=flag("Give --data a table", Message("Upload a table")),
        )
    return request.edits if is_chosen or not is_paired else ()


def _applied(edit: str, names: Sequence[Target], others: dict[str, list[str]], seed: int) -> Edits:
    candidates = (name.after(edit, others, seed) for name in names)
    return {index: edited for index, edited in enumerate(candidates) if isinstance(edited, Target)}


def _own_edits(asked: CorpusTargets, corpus_name: str) -> tuple[Edits, list[Message]]:
    """With notes on the rows and the answers that are left out."""
    edits, lost = Edits(), []
    for index, (number, target) in enumerate(asked.targets):
        texts = edited_texts(asked.rows[number], len(target.texts))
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
    return list(map(Standing.of, targets, targets[0].read_all(targets, silent)))
