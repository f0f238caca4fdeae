"""Fitting a planned run's weights with transformers' Trainer, and saving them as an ordinary checkpoint."""

import math
import random
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from accelerate.state import AcceleratorState
from datasets import Dataset
from torch.nn.utils.rnn import pad_sequence
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_pt_utils import LengthGroupedSampler

from kattn_core.base import distributed
from kattn_core.base.arrays import Floats
from kattn_core.base.messages import InputError, Message, Progress, Step
from kattn_core.model.checkpoint import CHECKPOINTS
from kattn_core.model.tokenizer import Tokenizer
from kattn_core.text.edits import Edited, apply_edit, names_by_type
from kattn_core.text.sentence import Corpus, Sentence, Span
from kattn_core.training import run_folder
from kattn_core.training.plan import RunPlan, savable_tokenizer
from kattn_core.training.recipe import Recipe
from kattn_core.training.start import Start

# Half of the names are replaced. For the others the particle changes, if there is one.
_EDITS = ("other_name",) * 3 + ("no_particle", "neutral_particle", "conflicting_particle")
IGNORED = -100
SAVE_SECONDS = 30  # or twenty times as long as saving takes, if that is more
_ABSURD_LOSS = 1e4
_DRIFT_WEIGHT = 0.5  # beside the cross-entropy


def arguments_on(device: str, **settings: Any) -> TrainingArguments:
    if device.startswith("cuda:") and device != "cuda:0" and distributed.size() == 1:
        torch.cuda.set_device(device)  # accelerate takes the current one
        return _OnTheCurrentCard(**settings)
    return TrainingArguments(**settings)


class _OnTheCurrentCard(TrainingArguments):
    @cached_property
    def _setup_devices(self) -> torch.device:
        AcceleratorState._reset_state(reset_partial_state=True)
        self.distributed_state, self._n_gpu = PartialState(), 1
        return torch.device("cuda", torch.cuda.current_device())


def with_edited_copies(corpus: Corpus, seed: int) -> Corpus:
    """The sentences, and a copy of each in which an edit applies to any name."""
    others, draw = names_by_type(corpus), random.Random(seed)
    copies = [copy for sentence in corpus if (copy := _edited(sentence, others, draw, seed)).text != sentence.text]
    return replace(corpus, sentences=(*corpus.sentences, *copies))


def _edited(sentence: Sentence, others: Mapping[str, Sequence[str]], draw: random.Random, seed: int) -> Sentence:
    """From the last name to the first, so that an edit moves only names that are done."""
    text = sentence.text
    done: list[Span] = []
    for span in sorted(sentence.spans or (), reverse=True):
        edited = apply_edit(draw.choice(_EDITS), text, span, others, seed)
        # What looks like a particle may be the start of the next name.
        if isinstance(edited, Edited) and (not done or edited.text[edited.span.end :].endswith(text[done[0].start :])):
            shift = len(edited.text) - len(text)
            done = [replace(later, start=later.start + shift, end=later.end + shift) for later in done]
            text, span = edited.text, edited.span
        done.insert(0, span)
    return Sentence(text, tuple(done))


def examples(
    corpus: Corpus,
    tokenizer: Tokenizer,
    labels: Sequence[str],
    width: int,
    first_subwords: bool = False,
    anchors: Sequence[Floats] = (),
) -> Dataset:
    """Token ids, label ids and any `anchors`. A sentence longer than `width` tokens becomes several examples."""
    label_ids: dict[str | None, int] = {label: index for index, label in enumerate(labels)} | {None: IGNORED}
    rows: dict[str, list[Any]] = defaultdict(list)
    frame = len(tokenizer.prefix), len(tokenizer.suffix)
    for sentence, scores in zip_longest(corpus, anchors):
        tokens = tokenizer(sentence.text)
        tags = [label_ids[tag] for tag in tokens.tags(sentence.spans or (), first_subwords)]
        for window in (slice(start, start + width) for start in range(0, len(tokens), width)):
            if max(tags[window]) == IGNORED:
                continue
            rows["input_ids"].append(tokenizer.framed(tokens.ids[window]))
            rows["labels"].append(np.pad(tags[window], frame, constant_values=IGNORED))
            if anchors:
                held = np.full((len(tokens), len(labels)), np.nan, np.float32) if scores is None else scores
                rows["anchors"].append(np.pad(held[window], (frame, (0, 0)), constant_values=np.nan))
    return Dataset.from_dict(rows)


def fit(
    network: Any, tokenizer: Any, data: Dataset, recipe: Recipe, folder: Path, device: str, progress: Progress
) -> list[tuple[int, float]]:
    """Train `network` in place, from the last whole checkpoint in `folder` if any. Returns the loss by step."""
    if recipe.batch_size % distributed.size():
        raise InputError(
            "{count} processes can't share batches of {size}. Change --batch-size.",
            count=distributed.size(),
            size=recipe.batch_size,
        )
    arguments = arguments_on(
        device,
        output_dir=str(folder),
        num_train_epochs=recipe.epochs,
        learning_rate=recipe.learning_rate,
        weight_decay=recipe.weight_decay,
        per_device_train_batch_size=recipe.batch_size // distributed.size(),
        warmup_steps=recipe.warmup,  # a value below 1 is read as a share
        seed=recipe.seed,
        save_strategy="no",  # _Watcher decides
        logging_nan_inf_filter=False,
        logging_steps=10,
        logging_first_step=True,
        disable_tqdm=True,
        report_to="none",
        use_cpu=device == "cpu",
        dataloader_pin_memory=device.startswith("cuda"),
        remove_unused_columns=False,
        ddp_find_unused_parameters=False,
    )
    if arguments.n_gpu > 1:  # Trainer would give each GPU a whole batch; sharing one out is torchrun's job
        arguments._n_gpu = 1
    watcher = _Watcher(recipe, folder, progress)
    trainer = _Trainer(
        model=network,
        args=arguments,
        train_dataset=data,
        data_collator=partial(_padded, pad_id=tokenizer.pad_token_id),
        processing_class=None if recipe.lora_rank else tokenizer,  # an adapter uses its base's tokenizer
        callbacks=[watcher],
    )
    trainer.remove_callback(PrinterCallback)
    last = distributed.gather(run_folder.last_checkpoint(folder) if distributed.leads() else None)[0]
    with torch.enable_grad(), watcher.deferring_interrupts():
        trainer.train(resume_from_checkpoint=last and str(last))
    if watcher.stopped_by:
        raise watcher.stopped_by
    with torch.no_grad():  # the last step's update has not been seen in any loss
        first = {name: values.to(network.device) for name, values in _padded([data[0]], tokenizer.pad_token_id).items()}
        first.pop("anchors", None)
        if not network.eval()(**first).loss < _ABSURD_LOSS:
            raise FloatingPointError
    return [(entry["step"], entry["loss"]) for entry in trainer.state.log_history if "loss" in entry]


def _padded(rows: Sequence[dict[str, list[Any]]], pad_id: int) -> dict[str, torch.Tensor]:
    fillers = {"input_ids": pad_id, "attention_mask": 0, "labels": IGNORED, "anchors": math.nan}
    rows = [row | {"attention_mask": [1] * len(row["input_ids"])} for row in rows]
    return {name: pad_sequence([torch.tensor(row[name]) for row in rows], True, fillers[name]) for name in rows[0]}


class _Trainer(Trainer):
    def compute_loss(self, model: Any, inputs: dict[str, Any], *more: Any, **named: Any) -> Any:
        self.compute_loss_func = partial(_mean_token_loss, anchors=inputs.pop("anchors", None))
        return super().compute_loss(model, inputs, *more, **named)

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        """Grouped by the whole batch, not by each process's part, so that any number of them see the same batches."""
        lengths = [len(ids) for ids in self.train_dataset["input_ids"]]
        return LengthGroupedSampler(self.args.train_batch_size * distributed.size(), lengths=lengths)


def _mean_token_loss(
    outputs: Any, labels: torch.Tensor, num_items_in_batch: Any, anchors: torch.Tensor | None
) -> torch.Tensor:
    """Over the tokens of all processes; the model's own loss would weigh each process alike."""
    loss = torch.nn.functional.cross_entropy(outputs.logits.flatten(0, 1), labels.flatten(), reduction="sum")
    if anchors is not None:
        loss = loss + _DRIFT_WEIGHT * drift(outputs.logits, anchors)
    return loss / num_items_in_batch


def drift(logits: torch.Tensor, anchors: torch.Tensor) -> torch.Tensor:
    """Each token's mean squared change, summed. A shift of all its scores together changes nothing, so it is free."""
    is_held = ~anchors.isnan()
    held = is_held.sum(dim=-1, keepdim=True).clamp(min=1)
    change = torch.where(is_held, logits - anchors.nan_to_num(), 0)
    centred = (change - change.sum(dim=-1, keepdim=True) / held) * is_held
    return (centred.square() / held).sum()


class _Watcher(TrainerCallback):
    """Reports progress, and saves by steps, by time, and before stopping for whatever `progress` raises or Ctrl-C."""

    def __init__(self, recipe: Recipe, folder: Path, progress: Progress) -> None:
        self._recipe, self._folder, self._progress = recipe, folder, progress
        self._save_at, self._saving_since = time.monotonic() + SAVE_SECONDS, 0.0
        self.stopped_by: BaseException | None = None

    @contextmanager
    def deferring_interrupts(self) -> Iterator[None]:
        """The first Ctrl-C waits for the end of the step, so that it can be saved."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def interrupted(*_: object) -> None:
            signal.signal(signal.SIGINT, earlier)
            self.stopped_by = KeyboardInterrupt()

        earlier = signal.signal(signal.SIGINT, interrupted)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, earlier)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # The length sampler draws from torch's global state, so a resumed epoch would come in another order.
        torch.manual_seed(args.seed + int(state.epoch or 0))

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._report(state)
        step = state.global_step
        is_due = step % self._recipe.save_every == 0 or step == state.max_steps or time.monotonic() > self._save_at
        wishes = distributed.gather((self.stopped_by is not None, is_due))  # all processes must do the same
        if any(stops for stops, _ in wishes):
            self.stopped_by = self.stopped_by or KeyboardInterrupt()
            control.should_training_stop = True
        if self.stopped_by or any(due for _, due in wishes):
            control.should_save, self._saving_since = True, time.monotonic()
            if state.is_world_process_zero:
                run_folder.begin_checkpoint(self._folder, step)

    def on_log(self, args: Any, state: Any, control: Any, **details: Any) -> None:
        if (loss := details["logs"].get("loss")) is not None:
            if not float(loss) < _ABSURD_LOSS:
                raise FloatingPointError
            self._report(state, loss=float(loss))

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._save_at = time.monotonic() + max(SAVE_SECONDS, 20 * (time.monotonic() - self._saving_since))
        if state.is_world_process_zero:
            run_folder.end_checkpoint(self._folder, state.global_step, self._recipe.keep_checkpoints)

    def _report(self, state: Any, **figures: float) -> None:
        try:
            self._progress(Step(Message("training"), state.global_step, state.max_steps, figures))
        except BaseException as error:  # a cancelled job, or one whose server has gone
            self.stopped_by = self.stopped_by or error


def fit_and_save(plan: RunPlan, start: Start, folder: Path, device: str, progress: Progress) -> list[tuple[int, float]]:
    """Returns the loss by step."""
    recipe, base, taught = plan.recipe, plan.base, plan.taught
    tokenizer = savable_tokenizer(base)
    sentences = with_edited_copies(taught, recipe.seed) if recipe.edited_copies else taught
    data = examples(sentences, base.tokenizer, start.labels, base.width, recipe.first_subwords, start.anchors)
    try:
        losses = fit(start.network, tokenizer, data, recipe, folder / CHECKPOINTS, device, progress)
    except FloatingPointError:
        if distributed.leads():
            run_folder.discard_run(folder)
        raise InputError(
            "Training diverged: its loss is no longer a sensible number, so no model was kept. Lower {setting} "
            "from {rate:g}.",
            setting=Recipe.named("learning_rate"),
            rate=recipe.learning_rate,
        ) from None
    if distributed.leads():
        with run_folder.saving_into(folder) as temporary:
            start.network.save_pretrained(temporary)
            start.network.config.save_pretrained(temporary)  # PEFT alone would lose the labels' names
            if not recipe.lora_rank or base.info.causal:  # else its base's tokenizer frames a text as it learnt
                tokenizer.save_pretrained(temporary)
            run_folder.make_portable(temporary)
    return losses
