"""What a training run, or the fitting of a character head, is asked to do. The defaults are the paper's."""

from dataclasses import dataclass

from kattn_core.base.request import Request, option
from kattn_core.base.wording import Message

PAPER_BASE = "klue/roberta-base"
KLUE_TRAIN, KLUE_VALIDATION = "klue/klue:ner:train", "klue/klue:ner:validation"
_SHARE = (0, 0.999)
_COUNT = (1, 10**9)
_HEAD_CHOICES = {"auto": Message("If the tokenizer fuses many names"), "yes": Message("yes"), "no": Message("no")}
_EVAL_HELP = "labelled sentences for the final figures (default: a data set's validation split, or 5% held out)"
_LIMIT_HELP = Message("Train on the first sentences only, up to this many.")


@dataclass(frozen=True)
class Recipe(Request):
    """What to train, and how. Each field is also a flag of `kattn train`."""

    base: str = option(
        PAPER_BASE,
        Message("A hub name or a folder. A tagger or an adapter, such as starter, is trained on from where it is."),
        Message("Base model"),
        address="training_base",
    )
    data: str = option(KLUE_TRAIN, "labelled sentences to train on; of a data set, its train split")
    eval_data: str | None = option(None, _EVAL_HELP)
    limit: int | None = option(None, _LIMIT_HELP, Message("Sentences, at most"), parse=int, within=_COUNT)
    epochs: float = option(3.0, Message("Passes over the data."), Message("Epochs"), within=(1e-6, 100_000))
    learning_rate: float = option(
        2e-5,
        Message(
            "AdamW's peak rate, which falls linearly to 0. The paper's 2e-5 suits full fine-tuning; LoRA wants about "
            "8e-4."
        ),
        Message("Learning rate"),
        within=(1e-30, 1e30),
    )
    weight_decay: float = option(0.01, Message("AdamW's weight decay."), Message("Weight decay"), within=_SHARE)
    batch_size: int = option(8, Message("Sentences in a step."), Message("Batch size"), within=(1, 10**6))
    warmup: float = option(
        0.0,
        Message("The share of the steps over which the learning rate first rises."),
        Message("Warm-up"),
        within=_SHARE,
    )
    dropout: float | None = option(
        None,
        Message("Dropout everywhere. By default the base model's own."),
        Message("Dropout"),
        parse=float,
        within=_SHARE,
        example="0.1",
    )
    lora_rank: int = option(
        0,
        Message("0 trains every weight. A rank such as 12 trains a small adapter on every linear layer instead."),
        Message("LoRA rank"),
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


QUICK_RECIPE = Recipe(limit=6000, epochs=1.0, learning_rate=5e-5, batch_size=16)


@dataclass(frozen=True, kw_only=True)
class TrainingRequest(Recipe):
    out: str | None = option(None, "the checkpoint's folder (default: under KATTN_HOME); run again to resume")

    @property
    def recipe(self) -> Recipe:
        return Recipe(**{name: getattr(self, name) for name in Recipe.options()})


@dataclass(frozen=True, kw_only=True)
class CharacterHeadRequest(Request):
    data: str = option(KLUE_TRAIN, "labelled sentences to fit it on, best the model's own training data")
    eval_data: str | None = option(None, _EVAL_HELP)
    limit: int | None = option(None, _LIMIT_HELP, Message("Sentences, at most"), parse=int, within=_COUNT)
    seed: int = option(42, "the random seed", within=(0, 2**32 - 1))
    out: str | None = option(
        None,
        "copy the checkpoint to this folder, and put the head there (default: beside a checkpoint in a folder, and "
        "for the starter or a hub model, in a copy under KATTN_HOME)",
    )
