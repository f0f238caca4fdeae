"""Training speed against Trainer's default order and padding, on the starter's settings: `training.py DATA`."""

import sys
import tempfile
from pathlib import Path

from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForTokenClassification,
    DataCollatorForTokenClassification,
    PrinterCallback,
    Trainer,
    TrainingArguments,
)
from turns import report, take_turns

import kattn_core as kattn
from kattn_core.base.messages import silent
from kattn_core.training.fit import examples, fit

model, corpus = kattn.load_model("starter"), kattn.read_corpus(sys.argv[1]).select(sample=504)
data = examples(corpus, model.tokenizer, model.info.labels, model.width)
base = AutoModelForTokenClassification.from_pretrained(model.checkpoint.base, num_labels=len(model.info.labels))
adapter = LoraConfig(task_type="TOKEN_CLS", r=12, target_modules="all-linear", exclude_modules=["classifier"])
network, halves = get_peft_model(base, adapter), [data.shard(2, index) for index in range(2)]


def ours(turn: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        recipe = kattn.Recipe(epochs=1, batch_size=12, learning_rate=5e-5, warmup=0, lora_rank=12)
        fit(network, model.tokenizer, halves[turn], recipe, Path(folder), model.device.type, silent)


def default(turn: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(folder, num_train_epochs=1, per_device_train_batch_size=12, disable_tqdm=True)
        trainer = Trainer(network, settings, DataCollatorForTokenClassification(model.tokenizer.source), halves[turn])
        trainer.remove_callback(PrinterCallback)
        trainer.train()


seconds = take_turns({"kattn": ours, "default": default}, rounds=2)
report("Sentences a second / Trainer's default", seconds["default"] / seconds["kattn"])
