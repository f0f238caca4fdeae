"""The optimisation itself, with transformers' Trainer."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import (
    DataCollatorForTokenClassification,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)
from transformers.trainer_pt_utils import LengthGroupedSampler

from kattn_core import distributed
from kattn_core.checkpoints.tokenizer import Tokenizer
from kattn_core.errors import InputError
from kattn_core.progress import Progress, Step
from kattn_core.studies.training.recipe import Recipe
from kattn_core.text.sentence import Corpus

IGNORED = -100
_COMPLETE = "complete"


def examples(
    corpus: Corpus, tokenizer: Tokenizer, labels: Sequence[str], width: int, first_subwords: bool = False
) -> Dataset:
    """Token ids and label ids. A sentence longer than `width` tokens becomes several examples."""
    label_ids: dict[str | None, int] = {label: index for index, label in enumerate(labels)} | {None: IGNORED}
    rows: dict[str, list[list[int]]] = {"input_ids": [], "labels": []}
    before, after = [IGNORED] * len(tokenizer.prefix), [IGNORED] * len(tokenizer.suffix)
    for sentence in corpus:
        tokens = tokenizer(sentence.text)
        tags = [label_ids[tag] for tag in tokens.tags(sentence.spans or (), first_subwords)]
        for start in range(0, len(tokens), width):
            if max(tags[start : start + width]) != IGNORED:
                rows["input_ids"].append(tokenizer.framed(tokens.ids[start : start + width]))
                rows["labels"].append(before + tags[start : start + width] + after)
    return Dataset.from_dict(rows)


def fit(
    network: Any, tokenizer: Tokenizer, data: Dataset, recipe: Recipe, folder: Path, device: str, progress: Progress
) -> list[tuple[int, float]]:
    """Train `network` in place, from the last whole checkpoint in `folder` if any. Returns the loss by step."""
    if recipe.batch_size % distributed.size():
        raise InputError(
            f"{distributed.size()} processes can't share batches of {recipe.batch_size}. Change --batch-size."
        )
    arguments = TrainingArguments(
        output_dir=str(folder),
        num_train_epochs=recipe.epochs,
        learning_rate=recipe.learning_rate,
        weight_decay=recipe.weight_decay,
        per_device_train_batch_size=recipe.batch_size // distributed.size(),
        warmup_steps=recipe.warmup,  # a value below 1 is read as a share
        seed=recipe.seed,
        save_steps=recipe.save_every,
        save_total_limit=recipe.keep_checkpoints + 1,  # the newest may be cut short by a kill
        logging_steps=10,
        logging_first_step=True,
        disable_tqdm=True,
        report_to="none",
        use_cpu=device == "cpu",
        dataloader_pin_memory=device.startswith("cuda"),
        ddp_find_unused_parameters=False,
    )
    if arguments.n_gpu > 1:  # Trainer would give each GPU a whole batch; sharing one out is torchrun's job
        arguments._n_gpu = 1
    trainer = _LengthGroupedTrainer(
        model=network,
        args=arguments,
        train_dataset=data,
        data_collator=DataCollatorForTokenClassification(tokenizer.source),
        compute_loss_func=_mean_token_loss,
        callbacks=[_Callbacks(progress)],
    )
    trainer.remove_callback(PrinterCallback)
    last = distributed.gather(_last_whole_checkpoint(folder) if distributed.rank() == 0 else None)[0]
    with torch.enable_grad():
        trainer.train(resume_from_checkpoint=last)
    return [(entry["step"], entry["loss"]) for entry in trainer.state.log_history if "loss" in entry]


class _LengthGroupedTrainer(Trainer):
    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        """Grouped by the whole batch, not by each process's part, so that any number of them see the same batches."""
        lengths = [len(ids) for ids in self.train_dataset["input_ids"]]
        return LengthGroupedSampler(self.args.train_batch_size * distributed.size(), lengths=lengths)


def _mean_token_loss(outputs: Any, labels: torch.Tensor, num_items_in_batch: Any) -> torch.Tensor:
    """Over the tokens of all processes; the model's own loss would weigh each process alike."""
    logits = outputs.logits.flatten(0, 1)
    return torch.nn.functional.cross_entropy(logits, labels.flatten(), reduction="sum") / num_items_in_batch


def _last_whole_checkpoint(folder: Path) -> str | None:
    for checkpoint in folder.glob("checkpoint-*"):
        if not (checkpoint / _COMPLETE).exists():
            shutil.rmtree(checkpoint)
    whole = sorted(folder.glob("checkpoint-*"), key=lambda path: int(path.name.split("-")[1]))
    return str(whole[-1]) if whole else None


class _Callbacks(TrainerCallback):
    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # The length sampler draws from torch's global state, so a resumed epoch would come in another order.
        torch.manual_seed(args.seed + int(state.epoch or 0))

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.progress(Step("training", state.global_step, state.max_steps))

    def on_log(self, args: Any, state: Any, control: Any, **details: Any) -> None:
        if "loss" in details["logs"]:
            self.progress(
                Step("training", state.global_step, state.max_steps, {"loss": float(details["logs"]["loss"])})
            )

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            (Path(args.output_dir) / f"checkpoint-{state.global_step}" / _COMPLETE).touch()
