"""What a training run, or the fitting of a character head, is asked to do. With no settings, it is the paper's run."""

from dataclasses import dataclass
from typing import Any

from kattn_core.base.messages import Message
from kattn_core.base.request import Idle, comma_list, option
from kattn_core.corpora.rule_tables import WithRules
from kattn_core.evaluation.schema import WithEmptyRows
from kattn_core.loading.options import idle_on_labels
from kattn_core.loading.registry import as_typed
from kattn_core.text.types import parse_type_map, write_type_map

PAPER_BASE = "klue/roberta-base"
KLUE_TRAIN, KLUE_VALIDATION = "klue/klue:ner:train", "klue/klue:ner:validation"
_SHARE = (0, 0.999)
_COUNT = (1, 10**9)
_HEAD_CHOICES = {"auto": Message("If the tokenizer fuses many names"), "yes": Message("yes"), "no": Message("no")}
_EVAL_HELP = "labelled sentences for the final figures (default: a data set's validation split, or 5% held out)"
_TYPE_LIST: dict[str, Any] = {
    "parse": comma_list,
    "write": ",".join,
    "convert": lambda given: comma_list(given) if isinstance(given, str) else tuple(given),
}
_LIMIT_HELP = Message("Train on the first sentences only, up to this many.")


@dataclass(frozen=True)
class Recipe(WithEmptyRows, WithRules):
    """What to train, and how. Each field is also a flag of `kattn train`.

    The epochs, rate, warm-up, rank and frozen share that are left at None are chosen for the base and the data.
    """

    base: str = option(
        PAPER_BASE,
        Message("A hub name or a folder. A tagger or an adapter, such as starter, is trained on from where it is."),
        Message("Base model"),
        parse=as_typed,
        address="training_base",
    )
    data: str = option(KLUE_TRAIN, "labelled sentences to train on; of a data set, its train split")
    eval_data: str | None = option(None, _EVAL_HELP)
    limit: int | None = option(None, _LIMIT_HELP, Message("Sentences, at most"), parse=int, within=_COUNT)
    epochs: float | None = option(
        None,
        Message("Passes over the data. By default the paper's 3, but more for little data, and 2 from a tagger."),
        Message("Epochs"),
        parse=float,
        within=(1e-6, 100_000),
    )
    learning_rate: float | None = option(
        None,
        Message(
            "AdamW's peak rate, which falls linearly to 0. By default the paper's 2e-5 for full fine-tuning, and for "
            "LoRA from 2e-4 to 1e-3, as suits the base and the data."
        ),
        Message("Learning rate"),
        parse=float,
        within=(1e-30, 1e30),
    )
    weight_decay: float = option(0.01, Message("AdamW's weight decay."), Message("Weight decay"), within=_SHARE)
    batch_size: int = option(8, Message("Sentences in a step."), Message("Batch size"), within=(1, 10**6))
    warmup: float | None = option(
        None,
        Message(
            "The share of the steps over which the learning rate first rises. By default 0, or 0.1 at LoRA's rate."
        ),
        Message("Warm-up"),
        parse=float,
        within=_SHARE,
    )
    dropout: float | None = option(
        None,
        Message("Dropout everywhere. By default the base model's own, or 0 if types of it are kept."),
        Message("Dropout"),
        parse=float,
        within=_SHARE,
        example="0.1",
    )
    lora_rank: int | None = option(
        None,
        Message(
            "0 trains every weight. A rank such as 12 trains a small adapter on every linear layer instead, which is "
            "the default from an adapter, and from a tagger with little data."
        ),
        Message("LoRA rank"),
        parse=int,
        within=(0, 4096),
    )
    lora_alpha: int | None = option(None, "LoRA's scale (default: twice the rank)", parse=int, within=_COUNT)
    first_subwords: bool = option(
        False,
        Message(
            "The paper says that it labels only a word's first subword. Our default differs, and labels every token: "
            "most Korean names end inside a word, so the paper's rule lowers entity F1 a great deal."
        ),
        Message("Label only each word's first subword, as the paper says"),
    )
    seed: int = option(42, Message("The random seed."), Message("Seed"), within=(0, 2**32 - 1), address="training_seed")
    save_every: int = option(
        200, "steps between checkpoints; one is also saved by time, and when you stop it", within=_COUNT
    )
    keep_checkpoints: int = option(2, "how many of the latest checkpoints to keep", within=_COUNT)
    character_head: str = option(
        "auto",
        Message("Whether to end by fitting a character head, which lets a name end inside a token."),
        Message("Character head"),
        choices=_HEAD_CHOICES,
    )
    frozen_share: float | None = option(
        None,
        Message(
            "The share of the layers, from the first, that training leaves as they are. By default 0, or 0.5 when LoRA "
            "adds a type to a tagger from little data."
        ),
        Message("Frozen layers"),
        parse=float,
        within=_SHARE,
        example="0.5",
    )
    edited_copies: bool = option(
        False,
        Message("Also train on a copy of each sentence, with other names of the same type or with other particles."),
        Message("Add edited copies"),
    )
    type_map: dict[str, str] = option(
        {},
        Message("Rename types of the data before training, as FROM=TO with commas between."),
        Message("Rename types"),
        parse=parse_type_map,
        write=write_type_map,
        convert=dict,
        example="ORG=OG",
        address="training_types",
    )
    new_types: tuple[str, ...] = option(
        (),
        Message("Types that are meant to be new, though they look like slips for others."),
        Message("New types"),
        **_TYPE_LIST,
    )
    drop_types: tuple[str, ...] = option(
        (),
        Message("Types of the base to forget. Any other that the data never labels is kept."),
        Message("Types to drop"),
        example="QT,TI",
        **_TYPE_LIST,
    )
    out: str | None = option(None, "the checkpoint's folder (default: under KATTN_HOME); run again to resume")

    def idle(self) -> Idle:
        yield from idle_on_labels()

    def settings(self) -> dict[str, Any]:
        """All but where it is saved."""
        return {name: getattr(self, name) for name in self.options() if name != "out"}


QUICK_RECIPE = Recipe(limit=6000, epochs=1.0, learning_rate=5e-5, batch_size=16)


@dataclass(frozen=True, kw_only=True)
class CharacterHeadRequest(WithEmptyRows):
    data: str = option(KLUE_TRAIN, "labelled sentences to fit it on, best the model's own training data")
    eval_data: str | None = option(None, _EVAL_HELP)
    limit: int | None = option(None, _LIMIT_HELP, Message("Sentences, at most"), parse=int, within=_COUNT)
    seed: int = option(42, "the random seed", within=(0, 2**32 - 1))
    out: str | None = option(
        None,
        "copy the checkpoint to this folder, and put the head there (default: beside a checkpoint in a folder, and "
        "for the starter or a hub model, in a copy under KATTN_HOME)",
    )

    def idle(self) -> Idle:
        yield from idle_on_labels()
        yield ["tagging"], Message("here, as a head is always fitted onto the tokens' tags")
