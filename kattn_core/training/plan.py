"""All that is decided before a run starts. Whatever has to be asked of the user is asked here."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from kattn_core.base.arrays import Floats
from kattn_core.base.messages import InputError, Message, Progress, warning
from kattn_core.base.request import without
from kattn_core.evaluation.schema import ENOUGH_NAMES
from kattn_core.loading.finding import recorded_name
from kattn_core.loading.load import load_model
from kattn_core.loading.study import as_messages
from kattn_core.model.checkpoint import SEEN_SENTENCES, without_path
from kattn_core.model.model import Model
from kattn_core.tasks.names.predict import each_tagged
from kattn_core.tasks.names.token_layer import labelled_tokens
from kattn_core.text.mending import Rules, mended
from kattn_core.text.sentence import Corpus, Sentence, Span
from kattn_core.text.tokens import coverage_notes
from kattn_core.text.types import TypeMap, klue_name, match_types
from kattn_core.training import type_plan
from kattn_core.training.recipe import Recipe
from kattn_core.training.run_folder import was_begun
from kattn_core.training.splits import Splits, hold_out, too_few_note, usable

_PAPER_EPOCHS, _PAPER_RATE = 3.0, 2e-5
_RANK = 12
_LITTLE_DATA = 2000  # sentences
_LEAST_LORA_RATE = 1e-4  # full fine-tuning wants less, and LoRA more
_MOST_EPOCHS = 20


def settled(recipe: Recipe, types: type_plan.TypePlan, adapter_rank: int, sentences: int) -> Recipe:
    """With a value for every setting. `adapter_rank` is the base's, and 0 for a full model."""
    if recipe.lora_rank is not None:
        rank = recipe.lora_rank
    elif recipe.learning_rate is not None:  # it says which kind of run is meant
        rank = adapter_rank if recipe.learning_rate >= _LEAST_LORA_RATE else 0
    else:
        rank = adapter_rank or (_RANK if types.heirs and sentences < _LITTLE_DATA else 0)
    if recipe.lora_alpha and not rank:
        when = without(recipe.named("lora_rank"))
        raise InputError("{setting} does nothing {when}. Leave it out.", setting=recipe.named("lora_alpha"), when=when)
    # The upper layers are enough to learn a type, and the old types then drift less.
    adds_a_type_quickly = rank and types.heirs and types.new and sentences < _LITTLE_DATA
    if not rank:
        rate, least_steps = _PAPER_RATE, 500 if types.new else 50
    elif adds_a_type_quickly:
        rate, least_steps = 1e-3, 150
    elif not types.heirs:
        rate, least_steps = 5e-4, 500
    else:
        rate, least_steps = (5e-4, 100) if types.new else (2e-4, 50)
    enough_epochs = math.ceil(least_steps / math.ceil(sentences / recipe.batch_size))
    epochs = min(_MOST_EPOCHS, max(2 if types.heirs else _PAPER_EPOCHS, enough_epochs))
    warmup = 0.1 if rank and recipe.learning_rate is None else 0.0
    return replace(
        recipe,
        lora_rank=rank,
        learning_rate=recipe.learning_rate or rate,
        epochs=float(recipe.epochs or epochs),
        dropout=0.0 if recipe.dropout is None and types.kept else recipe.dropout,  # the anchors were read with none
        warmup=warmup if recipe.warmup is None else recipe.warmup,
        frozen_share=0.5 if recipe.frozen_share is None and adds_a_type_quickly else recipe.frozen_share,
    )


def as_in_the_paper(recipe: Recipe) -> Recipe:
    """With the paper's value for each setting that is open, whatever the base and the data."""
    return replace(Recipe(epochs=_PAPER_EPOCHS, learning_rate=_PAPER_RATE, warmup=0.0, lora_rank=0), **recipe.changed())


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    """`splits` have the user's labels alone, and `taught` is the training split with the kept types filled in.

    `unlabelled` are the new model's types that the held-out sentences say nothing of. `private_notes` may quote the
    data or a path, so only `notes` are saved. `base` has no network, since training needs that memory.
    """

    recipe: Recipe
    base: Model
    base_name: str
    rules: Rules
    types: type_plan.TypePlan
    splits: Splits
    taught: Corpus
    anchors: list[Floats]
    unlabelled: tuple[str, ...]
    notes: tuple[Message, ...]
    private_notes: tuple[Message, ...]


def plan_run(
    data: Corpus, for_figures: Corpus | None, rules: Rules, asked: Recipe, progress: Progress, device: str
) -> RunPlan:
    @cache
    def load_base() -> Model:
        return load_model(asked.base, device=device, progress=progress)

    data, for_figures = usable(data, for_figures, asked, load_base, progress)
    base = load_base()
    base_name, too_few = without_path(recorded_name(base.checkpoint)), None
    rules = rules.spelt_like([*base.types, *data.types])
    data = _ruled(data, rules, base.types, asked) if rules else data
    types = type_plan.plan_types(base.types, data.name_counts, asked)
    renaming = TypeMap(asked.type_map)
    data = renaming.relabelled(data)
    if for_figures is None:
        splits = hold_out(data, asked.seed, to_compare=base.tags)
        if not was_begun(base.checkpoint, splits.training, asked.out):  # a run keeps its split, or it couldn't resume
            splits = hold_out(data, asked.seed, to_compare=base.tags, seen=base.checkpoint.seen(SEEN_SENTENCES))
        if splits.held_out.name_counts.total() < ENOUGH_NAMES:
            too_few = too_few_note(len(data), data.name_counts.total(), base.tags)
    else:
        splits = Splits(data, renaming.relabelled(for_figures))
        match_types(types.all, splits.held_out.types)  # refuse now, not after hours
    lost = coverage_notes(base_name, map(base.tokenize, splits.training))
    types, taught, anchors = _with_kept_types(replace(base, rules=rules), types, splits.training, asked, progress)
    recipe = settled(asked, types, base.checkpoint.adapter_rank, len(taught))
    return RunPlan(
        recipe=recipe,
        base=replace(base, network=None),
        base_name=base_name,
        rules=rules,
        types=types,
        splits=splits,
        taught=taught,
        anchors=anchors,
        unlabelled=_not_to_judge(types, for_figures and splits.held_out),
        notes=(splits.note, *filter(None, [too_few]), *_about_the_base(base, base_name, types, recipe)),
        private_notes=(*as_messages(data.notes), *lost, *base.tokenizer.notes, *rules.notes),
    )


def _ruled(data: Corpus, rules: Rules, base_types: Sequence[str], recipe: Recipe) -> Corpus:
    """The labels as the rules mend them. A rule's name of a type that they never have is filled in later, with the
    base's own: as a label, it would say that all the others of its type are no names.
    """
    labelled = {klue_name(recipe.type_map.get(kind, kind)) for kind in data.types}
    without_kept = TypeMap(ignored=frozenset(kind for kind in base_types if klue_name(kind) not in labelled))
    return data.with_spans(without_kept(mended(row.spans or (), rules.matches(row.text))) for row in data)


def _with_kept_types(
    base: Model, types: type_plan.TypePlan, training: Corpus, recipe: Recipe, progress: Progress
) -> tuple[type_plan.TypePlan, Corpus, list[Floats]]:
    """The sentences with the base's own entities filled in for the types that they don't label, and their anchors."""
    absent = {kind for kind in types.heirs.values() if kind not in training.types}  # if only from this split
    types = replace(types, kept=tuple(sorted(absent)), labelled=tuple(sorted({*types.labelled} - absent)))
    old = [heir for kind, heir in types.heirs.items() if kind not in recipe.drop_types]
    rare = [kind for kind in types.labelled if kind in old and training.name_counts[kind] < type_plan.HANDFUL]
    by_base, scores = _read_by_base(base, training, progress) if types.kept or rare else ([], [])
    types = type_plan.keeping_stray_types(types, rare, training, by_base) if rare else types
    if not types.kept:
        return types, training, []
    anchors = [_anchors(base, types, *sentence) for sentence in zip(training, by_base, scores, strict=True)]
    return types, type_plan.filled_in(training, types, by_base), anchors


def _read_by_base(base: Model, corpus: Corpus, progress: Progress) -> tuple[list[tuple[Span, ...]], list[Floats]]:
    """Each sentence's entities, and its token layer's log-probabilities as [token, the base's label]."""
    tokens, spans, scores = list(map(base.tokenize, corpus)), {}, {}
    for number, tagged, outputs in each_tagged(base, tokens, Message("finding the base's own names"), progress):
        spans[number], scores[number] = tagged.spans, outputs.log_probabilities
    return [spans[number] for number in sorted(spans)], [scores[number] for number in sorted(scores)]


def _anchors(
    base: Model, types: type_plan.TypePlan, sentence: Sentence, by_base: Sequence[Span], scores: Floats
) -> Floats:
    """The base's scores, with NaN for the tokens of the user's names and of those that the base has to give up.

    Filled-in entities say only which tag won. On a few hundred sentences that lets the kept types drift.
    """
    tokens, labels = base.tokenize(sentence), sentence.spans or ()
    given_up = [span for span in by_base if not types.filling(labels, [span])]
    given_up += base.rules.matches(sentence.text)
    anchors = np.full_like(scores, np.nan)
    for token in labelled_tokens(tokens, base.info.subwords):
        if not any(map(Span(tokens.starts[token], tokens.ends[token], "").overlaps, [*labels, *given_up])):
            anchors[token] = scores[token]
    return anchors


def savable_tokenizer(model: Model) -> Any:
    """As transformers' own class. It frames and pads a text as kattn does, and knows how much the model takes."""
    source = copy.deepcopy(model.tokenizer.source)
    source.pad_token, source.model_max_length = model.tokenizer.pieces([model.tokenizer.pad_id])[0], model.own_length
    return source


def _not_to_judge(types: type_plan.TypePlan, for_figures: Corpus | None) -> tuple[str, ...]:
    """A corpus that was given for the figures may label the kept types, and may not label an added one."""
    if for_figures is None:
        return types.kept if types.labelled else ()
    doubtful = (*types.kept, *types.new) if types.heirs and for_figures.types else ()
    return tuple(kind for kind in type_plan.unlabelled_types(types.all, for_figures) if kind in doubtful)


def _about_the_base(base: Model, name: str, types: type_plan.TypePlan, recipe: Recipe) -> Iterator[Message]:
    yield from types.notes(name)
    if base.task == "name" and not base.tags:
        yield warning(
            "Warning: the tagging head of {name} has no named labels for {types}, so those start from nothing, and "
            "need more than a short run.",
            name=name,
            types=", ".join(types.new),
        )
    if base.tags and base.info.subwords != "all" and not recipe.first_subwords:
        yield warning(
            "Warning: {name} tags only a word's first subword, and this run labels every token, which a short run "
            "won't teach it. To keep its rule, turn on {setting}.",
            name=name,
            setting=Recipe.named("first_subwords"),
        )
