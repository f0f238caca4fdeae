"""All that is decided before a run starts. Whatever has to be asked of the user is asked here."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from kattn_core.base.arrays import Floats
from kattn_core.base.progress import Progress
from kattn_core.base.wording import Message, warning
from kattn_core.evaluation.result import ENOUGH_NAMES
from kattn_core.loading.finding import recorded_name
from kattn_core.loading.inputs import as_messages
from kattn_core.loading.load import load_model
from kattn_core.model.checkpoint import SEEN_SENTENCES, Checkpoint, without_path
from kattn_core.model.info import ModelInfo
from kattn_core.model.model import Model
from kattn_core.model.tokenizer import Tokenizer
from kattn_core.tasks.names.predict import tag_all
from kattn_core.text.coverage import coverage_notes
from kattn_core.text.sentence import Corpus, Span
from kattn_core.text.types import match_types
from kattn_core.training.anchors import anchors_of, read_by_base
from kattn_core.training.counting import unlabelled_types
from kattn_core.training.defaults import settled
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
