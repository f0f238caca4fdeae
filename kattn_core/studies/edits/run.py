"""Trying edits on one name, or on every name of a corpus."""

from dataclasses import replace

from kattn_core.base.arrays import Head
from kattn_core.base.notes import INTERVALS_NOTE
from kattn_core.base.progress import silent, staged
from kattn_core.base.wording import Message
from kattn_core.corpora import read_corpus
from kattn_core.loading.inputs import Inputs
from kattn_core.scans.reuse import scan_for_study
from kattn_core.scans.scanner import Scanner
from kattn_core.scoring.options import WithScoring
from kattn_core.studies.edits.measuring import Measured, edited_name, measure
from kattn_core.studies.edits.over_corpus import Pair, summed, with_patching
from kattn_core.studies.edits.patching import Patcher, why_unpatchable
from kattn_core.studies.edits.request import EDITS, OWN_EDIT, EditsRequest
from kattn_core.studies.edits.result import CorpusEdits, NameEdits, TriedEdit
from kattn_core.studies.edits.splicing import apply_edit, located, names_by_type
from kattn_core.studies.explanation.choosing import corpus_names, one_name
from kattn_core.studies.explanation.name import Name
from kattn_core.text.sentence import Entity, Span, entities_of


def edit(request: EditsRequest, inputs: Inputs) -> NameEdits | CorpusEdits:
    return _over_corpus(request, inputs) if request.text is None else _of_one_name(request, request.text, inputs)


def _of_one_name(request: EditsRequest, given: str, inputs: Inputs) -> NameEdits:
    model = inputs.model
    # An edit of the user's own is read whole, so the original has to be too.
    chosen, notes = one_name(replace(request, keep_paragraphs=True) if request.edited else request, given, model)
    name, text = _with_its_types_tags(chosen), chosen.tokens.text
    others = (
        names_by_type(inputs.corpus if inputs.source else read_corpus("sample"))
        if "other_name" in request.edits
        else {}
    )
    edited = {own: apply_edit(own, text, name.span, others, request.seed) for own in request.edits}
    if request.edited:
        in_given = Span(name.offset + name.span.start, name.offset + name.span.end, name.span.type)
        edited[OWN_EDIT] = located(given, in_given, request.edited)
        notes = tuple(dict.fromkeys([*notes, *model.notes_on([model.tokenizer(request.edited)])]))
    candidates = {own: edited_name(model, found) for own, found in edited.items()}
    names = {own: found for own, found in candidates.items() if isinstance(found, Name)}
    before, *after = measure(model, [name, *names.values()], silent)
    return NameEdits(
        text=text,
        offset=name.offset,
        entity=Entity.of(text, name.span),
        entities=entities_of(text, before.spans),
        margin=before.margin,
        edits={own: _tried(before, found, not request.no_patching) for own, found in zip(names, after, strict=True)},
        skipped={own: found for own, found in candidates.items() if isinstance(found, Message)},
        model=model.info.name,
        notes=notes,
    )


def _tried(before: Measured, after: Measured, patches: bool) -> TriedEdit:
    text, no_heads = after.name.tokens.text, why_unpatchable(before.name, after.name)
    return TriedEdit(
        text=text,
        entity=Entity.of(text, after.name.span),
        entities=entities_of(text, after.spans),
        margin=after.margin,
        margin_change=after.margin - before.margin,
        right_type=after.right_type,
        right_edges=after.right_edges,
        heads=Patcher(before.name, after.name).shares() if patches and not no_heads else None,
        no_heads=no_heads,
    )


def _over_corpus(request: EditsRequest, inputs: Inputs) -> CorpusEdits:
    found, model, corpus = corpus_names(request, inputs), inputs.model, inputs.corpus
    others, size = names_by_type(corpus.with_spans(found.sentence_spans)), len(corpus)
    originals = measure(model, [_with_its_types_tags(name) for _, name in found.names], inputs.progress)
    alignment = [] if request.no_patching else _alignment_heads(request, inputs)
    edits, notes = {}, list(found.notes)
    for own in request.edits:
        tried = []
        for (number, name), before in zip(found.names, originals, strict=True):
            after = edited_name(model, apply_edit(own, name.tokens.text, name.span, others, request.seed))
            if isinstance(after, Name):
                tried.append((number, before, after))
        measured = measure(
            model, [after for *_, after in tried], staged(inputs.progress, Message("trying: {edit}", edit=EDITS[own]))
        )
        pairs = [Pair(number, before, after) for (number, before, _), after in zip(tried, measured, strict=True)]
        heads: list[Head] = []
        if not request.no_patching:
            progress = staged(inputs.progress, Message("patching: {edit}", edit=EDITS[own]))
            pairs, heads = with_patching(pairs, size, request.top, alignment, progress)
        edits[own] = summed(pairs, size, heads, alignment, not request.no_patching)
    if why_not := why_unpatchable(originals[0].name, originals[0].name):
        notes.append(why_not)
    return CorpusEdits(
        edits,
        tuple(alignment),
        len(found.names),
        model.info.name,
        corpus.name,
        size,
        found.source,
        (*notes, INTERVALS_NOTE),
    )


def _with_its_types_tags(name: Name) -> Name:
    """An edited name has no tags of the model's own to keep, so both sides are measured on the type's."""
    return replace(Name.of(name.model, name.tokens, name.span), offset=name.offset)


def _alignment_heads(request: EditsRequest, inputs: Inputs) -> list[Head]:
    scanner = Scanner(inputs.model, inputs.corpus, WithScoring(), request.spans)
    scan = scan_for_study(scanner, [], inputs.progress, inputs.keeps_scans)
    return scan.heatmap("alignment").choose_heads(request.top)
