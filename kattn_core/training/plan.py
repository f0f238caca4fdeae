"""All that is decided before a run starts. Whatever has to be asked of the user is asked here.

Filled-in entities say only which tag won. On a few hundred sentences that lets the kept types drift.
"""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kattn_core.base.arrays import Floats
from kattn_core.base.messages import InputError, Message, warning
from kattn_core.base.progress import Progress
from kattn_core.base.request import without
from kattn_core.evaluation.schema import ENOUGH_NAMES
from kattn_core.loading.finding import recorded_name
from kattn_core.loading.load import load_model
from kattn_core.loading.study import as_messages
from kattn_core.model.checkpoint import SEEN_SENTENCES, Checkpoint, without_path
from kattn_core.model.info import ModelInfo
from kattn_core.model.model import Model
from kattn_core.model.tokenizer import Tokenizer
from kattn_core.tasks.names.predict import in_groups, predict, read_tags, tag_all
from kattn_core.tasks.names.token_layer import labelled_tokens
from kattn_core.text.sentence import Corpus, Sentence, Span
from kattn_core.text.tokens import coverage_notes
from kattn_core.text.types import match_types
from kattn_core.training.counting import unlabelled_types
from kattn_core.training.recipe import Recipe
from kattn_core.training.splits import Splits, hold_out, too_few_note, usable
from kattn_core.training.type_plan import (
    TypePlan,
    filled_in,
    keeping_stray_types,
    name_counts,
    plan_types,
    rare_types,
    renamed,
)

WEIGHT = 0.5  # beside the cross-entropy
PAPER_EPOCHS, PAPER_RATE = 3.0, 2e-5
_RANK = 12
_LITTLE_DATA = 2000  # sentences
_LEAST_LORA_RATE = 1e-4  # full fine-tuning wants less, and LoRA more
_MOST_EPOCHS = 20


@dataclass(frozen=True)
class BaseReading:
    """Of one sentence. `scores` are the token layer's log-probabilities, as [token, the base's label]."""

    spans: tuple[Span, ...]
    scores: Floats


def read_by_base(base: Model, corpus: Corpus, progress: Progress) -> list[BaseReading]:
    tokens, readings = list(map(base.tokenize, corpus)), {}
    for group in in_groups(tokens, Message("finding the base's own names"), progress):
        sentences = [tokens[number] for number in group]
        outputs = predict(base, sentences)
        for number, tagged, output in zip(group, read_tags(base, sentences, outputs), outputs, strict=True):
            readings[number] = BaseReading(tagged.spans, output.log_probabilities)
    return [readings[number] for number in range(len(corpus))]


def anchors_of(base: Model, sentence: Sentence, reading: BaseReading, types: TypePlan) -> Floats:
    """The base's scores, with NaN for the tokens of the user's names and of those that the base has to give up."""
    tokens, labels = base.tokenize(sentence), sentence.spans or ()
    given_up = [span for span in reading.spans if not types.filling(labels, [span])]
    anchors = np.full_like(reading.scores, np.nan)
    for token in labelled_tokens(tokens, base.info.subwords):
        if not any(map(Span(tokens.starts[token], tokens.ends[token], "").overlaps, [*labels, *given_up])):
            anchors[token] = reading.scores[token]
    return anchors


def in_order(anchors: Floats, old_rows: Mapping[str, int], labels: Sequence[str]) -> Floats:
    """As [token, the new model's label], with NaN for a new one."""
    with_nan = np.pad(anchors, ((0, 0), (0, 1)), constant_values=np.nan)
    return with_nan[:, [old_rows.get(label, -1) for label in labels]]


def drift(logits: Tensor, anchors: Tensor) -> Tensor:
    """Each token's mean squared change, summed. A shift of all its scores together changes nothing, so it is free."""
    is_held = ~anchors.isnan()
    held = is_held.sum(dim=-1, keepdim=True).clamp(min=1)
    change = torch.where(is_held, logits - anchors.nan_to_num(), 0)
    centred = (change - change.sum(dim=-1, keepdim=True) / held) * is_held
    return (centred.square() / held).sum()


def settled(recipe: Recipe, types: TypePlan, adapter_rank: int, sentences: int) -> Recipe:
    """With a value for every setting. `adapter_rank` is the base's, and 0 for a full model."""
    rank = _rank(recipe, types, adapter_rank, sentences) if recipe.lora_rank is None else recipe.lora_rank
    if recipe.lora_alpha and not rank:
        when = without(recipe.named("lora_rank"))
        raise InputError("{setting} does nothing {when}. Leave it out.", setting=recipe.named("lora_alpha"), when=when)
    # The upper layers are enough to learn a type, and the old types then drift less.
    adds_a_type_quickly = rank and types.heirs and types.new and sentences < _LITTLE_DATA
    if not rank:
        rate, least_steps = PAPER_RATE, 500 if types.new else 50
    elif adds_a_type_quickly:
        rate, least_steps = 1e-3, 150
    elif not types.heirs:
        rate, least_steps = 5e-4, 500
    else:
        rate, least_steps = (5e-4, 100) if types.new else (2e-4, 50)
    enough_epochs = math.ceil(least_steps / math.ceil(sentences / recipe.batch_size))
    epochs = min(_MOST_EPOCHS, max(2 if types.heirs else PAPER_EPOCHS, enough_epochs))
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
    return replace(Recipe(epochs=PAPER_EPOCHS, learning_rate=PAPER_RATE, warmup=0.0, lora_rank=0), **recipe.changed())


def _rank(recipe: Recipe, types: TypePlan, adapter_rank: int, sentences: int) -> int:
    if recipe.learning_rate is not None:  # it says which kind of run is meant
        return adapter_rank if recipe.learning_rate >= _LEAST_LORA_RATE else 0
    return adapter_rank or (_RANK if types.heirs and sentences < _LITTLE_DATA else 0)


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    """`splits` have the user's labels alone, and `taught` is the training split with the kept types filled in.

    `unlabelled` are the new model's types that the held-out sentences say nothing of. `private_notes` may quote the
    data or a path, so only `notes` are saved.
    """

    recipe: Recipe
    base: Checkpoint
    base_name: str
    base_info: ModelInfo
    base_head: Any
    tokenizer: Tokenizer
    saved_tokenizer: Any
    width: int
    types: TypePlan
    splits: Splits
    taught: Corpus
    anchors: list[Floats]
    unlabelled: tuple[str, ...]
    notes: tuple[Message, ...]
    private_notes: tuple[Message, ...]


def plan_run(data: Corpus, for_figures: Corpus | None, asked: Recipe, progress: Progress, device: str) -> RunPlan:
    @cache
    def load_base() -> Model:
        return load_model(asked.base, device=device, progress=progress)

    data, for_figures = usable(data, for_figures, asked, load_base, progress)
    base = load_base()
    base_name, too_few = without_path(recorded_name(base.checkpoint)), None
    types = plan_types(base.types, name_counts(data), asked)
    data = renamed(data, asked.type_map)
    if for_figures is None:
        splits = hold_out(data, asked.seed, to_compare=base.tags, seen=base.checkpoint.seen(SEEN_SENTENCES))
        if name_counts(splits.held_out).total() < ENOUGH_NAMES:
            too_few = too_few_note(len(data), name_counts(data).total(), base.tags)
    else:
        splits = Splits(data, renamed(for_figures, asked.type_map))
        match_types(types.all, splits.held_out.types)  # refuse now, not after hours
    lost = coverage_notes(base_name, map(base.tokenize, splits.training))
    types, taught, anchors = _with_kept_types(base, types, splits.training, asked, progress)
    recipe = settled(asked, types, base.checkpoint.adapter_rank, len(taught))
    return RunPlan(
        recipe=recipe,
        base=base.checkpoint,
        base_name=base_name,
        base_info=base.info,
        base_head=base.character_head,
        tokenizer=base.tokenizer,
        saved_tokenizer=savable_tokenizer(base),
        width=base.width,
        types=types,
        splits=splits,
        taught=taught,
        anchors=anchors,
        unlabelled=_not_to_judge(types, for_figures and splits.held_out),
        notes=(splits.note, *filter(None, [too_few]), *_about_the_base(base, base_name, types, recipe)),
        private_notes=(*as_messages(data.notes), *lost, *base.tokenizer.notes),
    )


def _with_kept_types(
    base: Model, types: TypePlan, training: Corpus, recipe: Recipe, progress: Progress
) -> tuple[TypePlan, Corpus, list[Floats]]:
    """The sentences with the base's own entities filled in for the types that they don't label, and their anchors."""
    absent = {kind for kind in types.heirs.values() if kind not in training.types}  # if only from this split
    types = replace(types, kept=tuple(sorted(absent)), labelled=tuple(sorted({*types.labelled} - absent)))
    rare = rare_types(types, training, recipe)
    readings = read_by_base(base, training, progress) if types.kept or rare else []
    by_base = [reading.spans for reading in readings]
    types = keeping_stray_types(types, rare, training, by_base) if rare else types
    if not types.kept:
        return types, training, []
    anchors = [anchors_of(base, *pair, types) for pair in zip(training, readings, strict=True)]
    return types, filled_in(training, types, by_base), anchors


def savable_tokenizer(model: Model) -> Any:
    """As transformers' own class. It frames and pads a text as kattn does, and knows how much the model takes."""
    source = copy.deepcopy(model.tokenizer.source)
    source.pad_token, source.model_max_length = model.tokenizer.pieces([model.tokenizer.pad_id])[0], model.own_length
    return source


def spans_by(model: Model, corpus: Corpus, progress: Progress) -> list[tuple[Span, ...]]:
    return [tagged.spans for tagged in tag_all(model, list(map(model.tokenize, corpus)), progress)]


def _not_to_judge(types: TypePlan, for_figures: Corpus | None) -> tuple[str, ...]:
    """A corpus that was given for the figures may label the kept types, and may not label an added one."""
    if for_figures is None:
        return types.kept if types.labelled else ()
    doubtful = (*types.kept, *types.new) if types.heirs and for_figures.types else ()
    return tuple(kind for kind in unlabelled_types(types.all, for_figures) if kind in doubtful)


def _about_the_base(base: Model, name: str, types: TypePlan, recipe: Recipe) -> Iterator[Message]:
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
