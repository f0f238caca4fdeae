"""Training on a card other than the first, which transformers' own arguments always take."""

from functools import cached_property
from typing import Any

import torch
from accelerate import PartialState
from accelerate.state import AcceleratorState
from transformers import TrainingArguments

from kattn_core.base import distributed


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
