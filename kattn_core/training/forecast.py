"""What a run will do and cost, told from its base's files and its data's size, with no weights loaded."""

from collections.abc import Sequence
from dataclasses import dataclass

from kattn_core.corpora.options import label_order
from kattn_core.loading import registry
from kattn_core.loading.finding import at_hand, awaits_download, base_of
from kattn_core.loading.network import loading, read_config
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.text.bio import parse_label
from kattn_core.training.defaults import as_in_the_paper, settled
from kattn_core.training.price import NetworkSize, Price, Workload, price_of
from kattn_core.training.recipe import PAPER_BASE, Recipe
from kattn_core.training.type_plan import HANDFUL, TypePlan, plan_types

PUBLISHED_F1 = 0.846
DOWNLOAD_MB = 450
_PAPER_SIZE = NetworkSize(layers=12, width=768, inner_width=3072, vocabulary=32_000)
_TOKENS_A_CHARACTER = 0.65  # of Korean, with a batch's padding


@dataclass(frozen=True)
class DataSize:
    """`characters` is a sentence's mean length. `for_figures` is the size of a test corpus that comes with it."""

    types: Sequence[str]
    sentences: int
    characters: float
    for_figures: int | None = None


KLUE_SIZE = DataSize(("DT", "LC", "OG", "PS", "QT", "TI"), 21_008, 52, 5_000)


@dataclass(frozen=True)
class Forecast:
    recipe: Recipe
    types: TypePlan
    sentences: int
    price: Price


def forecast(asked: Recipe, data: DataSize, device: str) -> Forecast | None:
    """None if the base has yet to be downloaded, unless it is the paper's."""
    base = None if awaits_download(asked.base) else at_hand(asked.base)
    if base is None and asked.base != PAPER_BASE:
        return None
    # The run itself counts the names, and asks about any slip.
    types = plan_types(_tagged_types(base) if base else (), dict.fromkeys(data.types, HANDFUL), asked)
    sentences = min(data.sentences, asked.limit or data.sentences)
    held_out = sentences // 10 if data.for_figures is None else data.for_figures
    trained = sentences - held_out if data.for_figures is None else sentences
    recipe = settled(asked, types, base.adapter_rank if base else 0, trained)
    # From a tagger, the base fills in, the character head is fitted, and both models are tested.
    tagged = 2 * trained + 3 * held_out if types.heirs else held_out
    workload = Workload(trained * (2 if asked.edited_copies else 1), tagged, _tokens(data))
    return Forecast(recipe, types, sentences, price_of(recipe, _size(base) if base else _PAPER_SIZE, workload, device))


def price_on_klue(recipe: Recipe, device: str) -> Price:
    """Of a recipe for the paper's base."""
    workload = Workload(recipe.limit or KLUE_SIZE.sentences, KLUE_SIZE.for_figures or 0, _tokens(KLUE_SIZE))
    return price_of(as_in_the_paper(recipe), _PAPER_SIZE, workload, device)


def _tokens(data: DataSize) -> int:
    return 2 + round(data.characters * _TOKENS_A_CHARACTER)


def _tagged_types(base: Checkpoint) -> list[str]:
    order = registry.options_of(base.name).get("labels")
    named = base.config.get("id2label") or base_of(base).config.get("id2label", {})
    return sorted({parse_label(label)[1] for label in (label_order(order) if order else named.values())} - {""})


def _size(base: Checkpoint) -> NetworkSize:
    with loading(base.name):
        return NetworkSize.of(read_config(base_of(base))[0])
