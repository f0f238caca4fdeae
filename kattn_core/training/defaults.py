"""The settings that a recipe leaves open, chosen for its base and for how much data there is. No torch."""

import math
from dataclasses import replace

from kattn_core.base.errors import InputError
from kattn_core.base.request import without
from kattn_core.training.recipe import Recipe
from kattn_core.training.type_plan import TypePlan

PAPER_EPOCHS, PAPER_RATE = 3.0, 2e-5
_RANK = 12
_LITTLE_DATA = 2000  # sentences
_LEAST_LORA_RATE = 1e-4  # full fine-tuning wants less, and LoRA more
_MOST_EPOCHS = 20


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
