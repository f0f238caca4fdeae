"""Testing a model on a labelled corpus."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from kattn_core.base.arrays import Head
from kattn_core.base.errors import InputError
from kattn_core.base.notes import INTERVALS_NOTE, about_model
from kattn_core.base.progress import Progress, staged
from kattn_core.base.wording import Message, flag, warning
from kattn_core.corpora.options import KLUE_ORDERS
from kattn_core.evaluation.breakdown import breakdown
from kattn_core.evaluation.empty_rows import settle_empty_rows
from kattn_core.evaluation.errors import grouped, ordered
from kattn_core.evaluation.request import EvaluationRequest
from kattn_core.evaluation.result import Evaluation, LabelOrders, Rival
from kattn_core.evaluation.tally import Tally
from kattn_core.loading.inputs import input_notes
from kattn_core.loading.study import study
from kattn_core.model.checkpoint import SEEN_NAMES, name_hashes
from kattn_core.model.info import short_name
from kattn_core.model.model import Model
from kattn_core.tasks.names.predict import in_groups, predict, read_tags
from kattn_core.text.sentence import Corpus
from kattn_core.text.tokens import Tokens
from kattn_core.text.types import TypeMap, match_corpus

_UNLIKE_WARNING = warning(
    "Warning: the two models are scored on different entity types, so their difference is not like for like."
)


@study
def evaluate(
    model: Model,
    corpus: Corpus,
    request: EvaluationRequest,
    progress: Progress,
    other: Model | None = None,
    training: Corpus | None = None,
    leaving_out: Collection[str] = (),
) -> Evaluation:
    """Beside the `other` model, if given. `training` tells seen names from unseen ones.

    `leaving_out` are types of the model that the corpus is known not to label, so that they count for nothing.
    """
    corpus.require_labels()
    model.require_tagging()
    model.info.check_heads(request.ablate)
    corpus = settle_empty_rows(corpus, request.empty_rows, lambda: model, progress)
    seen = model.checkpoint.seen(SEEN_NAMES)
    if training is not None:
        training.require_labels()
        seen = name_hashes(training)
    judged = [kind for kind in model.types if kind not in leaving_out]
    type_map = match_corpus(judged, corpus, request.type_map, model.checkpoint.types_learnt_apart)
    type_map, tokens = replace(type_map, ignored=type_map.ignored.union(leaving_out)), list(map(model.tokenize, corpus))
    notes = [*type_map.notes, *input_notes(model, corpus, tokens)]
    second = _second_model(other, corpus, request, type_map, notes, progress) if other else None
    readings = list(dict.fromkeys([model, model.by_tokens]))
    tally, *plain = _tallies(readings, corpus, tokens, type_map, request.ablate, progress)
    if seen is None:
        missing = Message(
            "The model keeps no record of its training names, so seen and unseen ones can't be told apart."
        )
        notes.append(flag(f"{missing} Give its training file with --train-data.", missing))
    figures = {name: estimate.at() for name, estimate in tally.figures().items()}
    return Evaluation(
        left_out=dict(type_map.left_out),
        **{name: figure.value for name, figure in figures.items()},  # type: ignore[arg-type]
        intervals=figures,
        types=tally.by_type(),
        breakdown=breakdown(tokens, tally.sides, seen),
        error_counts=tally.error_counts(),
        calibration=tally.calibration(),
        errors=ordered(tally.errors, request.sort_errors) if request.errors else None,
        error_groups=grouped(tally.errors) if request.errors else None,
        by_tokens=_rival(tally, plain[0]) if plain else None,
        other=_rival(tally, second) if second else None,
        sentences=len(corpus),
        model=model.info.name,
        tagging="characters" if model.character_head else "tokens",
        data=corpus.name,
        ablated=request.ablate,
        type_map=dict(type_map.names),
        model_types=model.types,
        notes=(*dict.fromkeys(notes), INTERVALS_NOTE),
    )


@study
def label_orders(model: Model, corpus: Corpus, progress: Progress) -> LabelOrders:
    """For a checkpoint whose labels have no names."""
    corpus.require_labels()
    model = model.by_tokens
    if model.task != "name":
        model.require_tagging()
    if model.label_count != 13:
        raise InputError(
            "{name} has {count} labels, not KLUE's 13. Give its tags with commas between.",
            name=short_name(model.info.name),
            count=model.label_count,
        )
    readings = [replace(model, info=replace(model.info, labels=labels)) for labels in KLUE_ORDERS.values()]
    tokens = list(map(model.tokenize, corpus))
    type_map = match_corpus(readings[0].types, corpus)
    notes = (*type_map.notes, *input_notes(model, corpus, tokens))
    tallies = _tallies(readings, corpus, tokens, type_map, (), progress)
    intervals = {order: tally.figures()["entity_f1"].at() for order, tally in zip(KLUE_ORDERS, tallies, strict=True)}
    values = {order: f1.value for order, f1 in intervals.items()}
    return LabelOrders(values, intervals, model.info.name, corpus.name, len(corpus), notes)


def _tallies(
    readings: Sequence[Model],
    corpus: Corpus,
    tokens: Sequence[Tokens],
    type_map: TypeMap,
    silenced: Sequence[Head],
    progress: Progress,
) -> list[Tally]:
    """One pass serves all the `readings`, which share a network."""
    tallies = [Tally(corpus, reading, type_map) for reading in readings]
    for group in in_groups(tokens, Message("evaluating"), progress):
        sentences = [tokens[number] for number in group]
        outputs = predict(readings[0], sentences, silenced)
        for reading, tally in zip(readings, tallies, strict=True):
            for number, tagged in zip(group, read_tags(reading, sentences, outputs), strict=True):
                tally.add(number, tokens[number], tagged)
    return tallies


def _second_model(
    model: Model,
    corpus: Corpus,
    request: EvaluationRequest,
    first_map: TypeMap,
    notes: list[Message],
    progress: Progress,
) -> Tally:
    """Adds to `notes` what there is to say of it."""
    model.require_tagging()
    given = {old: new for old, new in request.type_map.items() if old in (*model.types, *corpus.types)}
    type_map = match_corpus(model.types, corpus, given, model.checkpoint.types_learnt_apart)
    name, tokens = short_name(model.info.name), list(map(model.tokenize, corpus))
    for note in (*type_map.notes, *input_notes(model, corpus, tokens)):
        if note not in corpus.notes:
            notes.append(about_model(name, note))
    if type_map.left_out != first_map.left_out:
        notes.append(_UNLIKE_WARNING)
    progress = staged(progress, Message("evaluating the second model"))
    return _tallies([model], corpus, tokens, type_map, (), progress)[0]


def _rival(first: Tally, second: Tally) -> Rival:
    ours, theirs = first.figures(), second.figures()
    figures = {key: estimate.at() for key, estimate in theirs.items()}
    differences = {key: (ours[key] - theirs[key]).at() for key in ours}
    return Rival(second.model.info.name, figures, differences, second.error_counts())
