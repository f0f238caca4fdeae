"""Fitting a character head on a frozen tagger's states."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from kattn_core.base.arrays import Floats, Ints
from kattn_core.base.progress import Progress, Step
from kattn_core.base.wording import Message
from kattn_core.tasks.names.character_head import CharacterHead
from kattn_core.tasks.names.characters import Characters

# Chosen on a held-out tenth of KLUE-NER's training sentences.
EPOCHS = 3
STATE_DROPOUT = 0.2
_BATCH = 32


@dataclass(frozen=True)
class Pace:
    rate: float
    least_steps: int


# A head that was fitted before is moved gently, so that a few sentences don't undo it.
FROM_NOTHING, WITH_NEW_TYPES, ON_ITS_TYPES = Pace(2e-3, 150), Pace(2e-4, 40), Pace(2e-4, 1)


@dataclass(frozen=True)
class HeadExample:
    """`states` is [token, log-probabilities then last hidden state], and `gold` each character's tag."""

    characters: Characters
    states: Floats
    gold: Ints


def alphabet_of(examples: Sequence[HeadExample]) -> str:
    """Characters seen only once stay unknown, so that the head learns what to do with a new one."""
    counts = Counter(letter for example in examples for letter in example.characters.text)
    return "".join(sorted(letter for letter, count in counts.items() if count > 1))


def fit_head(head: CharacterHead, examples: Sequence[HeadExample], pace: Pace, seed: int, progress: Progress) -> None:
    """In place."""
    batches = math.ceil(len(examples) / _BATCH)
    epochs = max(EPOCHS, math.ceil(pace.least_steps / batches))
    optimizer = torch.optim.AdamW(head.parameters(), pace.rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / (epochs * batches))
    order = np.random.default_rng(seed)
    head.train().requires_grad_(True)
    with torch.enable_grad():
        for epoch in range(epochs):
            for number, members in enumerate(np.array_split(order.permutation(len(examples)), batches)):
                progress(Step(Message("fitting the character head"), epoch * batches + number, epochs * batches))
                optimizer.zero_grad()
                _loss(head, [examples[member] for member in members]).backward()
                optimizer.step()
                schedule.step()
    head.eval().requires_grad_(False)


def _loss(head: CharacterHead, batch: Sequence[HeadExample]) -> torch.Tensor:
    count = len(head.token_labels)
    states = torch.from_numpy(np.concatenate([example.states for example in batch])).float()
    features = head.project(torch.nn.functional.dropout(states[:, count:], STATE_DROPOUT))
    lengths = [len(example.states) for example in batch]
    scores = head([example.characters for example in batch], states[:, :count], features, lengths)
    gold = torch.from_numpy(np.concatenate([example.gold for example in batch]))
    return torch.nn.functional.nll_loss(scores, gold, ignore_index=-1, reduction="sum") / len(gold)
