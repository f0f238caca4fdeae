"""Choosing the device, and saying why a GPU that is present goes unused."""

import os
import platform
import re
import shutil
import warnings
from contextlib import suppress
from functools import cache

import pynvml
import torch

from kattn_core.base import distributed
from kattn_core.base.messages import InputError, Message, first_line, is_out_of_memory, joined


def choose_device(name: str | None = None) -> str:
    """By default, and for "cuda", the working card with the most free memory. Only the device in question is tried."""
    if name == "cpu" or (name == "mps" and torch.backends.mps.is_available()):
        return name
    if name in (None, "auto"):
        return _best_device()[0]
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name in cards:
        if fault := _fault_of(name):
            raise InputError(fault)
        return name
    reason = None
    if re.match("cuda|mps", name):
        device, reason = _best_device()
        if name == "cuda" and device in cards:
            return device
    present = [*cards, *["mps"] * torch.backends.mps.is_available(), "cpu"]
    refusal = Message("There is no device {name!r} here. Choose from: {usable}.", name=name, usable=", ".join(present))
    raise InputError(reason if name == "cuda" and cards and reason else joined([refusal, *filter(None, [reason])], " "))


def device_name(device: str) -> str:
    if device.startswith("cuda"):
        return f"{torch.cuda.get_device_name(device)} ({device})"
    return "Apple GPU (mps)" if device.startswith("mps") else "CPU"


def device_notes(device: str) -> tuple[Message, ...]:
    """Someone who asked for the CPU is told nothing of GPUs, as finding out would touch them."""
    was_left_to_us = _best_device.cache_info().currsize
    reason = _best_device()[1] if device == "cpu" and was_left_to_us else None
    return Message("Running on: {device}.", device=device_name(device)), *filter(None, [reason])


@cache  # a process keeps to one card, though its own models then make another the freest
def _best_device() -> tuple[str, Message | None]:
    """With the CPU comes the reason why a GPU that is present goes unused."""
    faults = []
    for card in _cards_by_free_memory():
        if (fault := _fault_of(card)) is None:
            return card, None
        faults.append(fault)
    if torch.backends.mps.is_available():
        return "mps", None
    return "cpu", faults[0] if faults else _why_no_card()


def _cards_by_free_memory() -> list[str]:
    # device_count asks NVML, which also counts cards whose driver is too old for this torch.
    with warnings.catch_warnings(action="ignore"):
        indexes = list(range(torch.cuda.device_count())) if torch.cuda.is_available() else []
    if indexes and distributed.size() > 1:  # torchrun gave each process its card
        indexes = [torch.cuda.current_device()]
    return [f"cuda:{index}" for index in sorted(indexes, key=_free_bytes, reverse=True)]


def _free_bytes(index: int) -> int:
    """From NVML, since torch's mem_get_info leaves a context on each card that it asks. The two number cards apart."""
    with suppress(pynvml.NVMLError, RuntimeError, torch.cuda.DeferredCudaCallError):
        pynvml.nvmlInit()
        card = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(index).uuid}")
        return int(pynvml.nvmlDeviceGetMemoryInfo(card).free)
    return 0


def _fault_of(card: str) -> Message | None:
    """torch calls a card available even if it is full, or if it has no code for it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            (torch.ones(1, device=card) + 1).item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        if is_out_of_memory(error):
            return Message("The GPU {card} is not used, as its memory is full. Free some, and start again.", card=card)
        return Message(
            "An NVIDIA GPU is present but not used, as this build of torch, for CUDA {version}, can't run on it "
            "({cause}). Update the driver, or install the build for an older CUDA; the README says how.",
            version=str(torch.version.cuda),
            cause=first_line(error),
        )
    return None


def _why_no_card() -> Message | None:
    if platform.system() == "Darwin":
        return Message("This Mac's GPU is not used: torch needs Apple silicon and macOS 14 or later.")
    if not shutil.which("nvidia-smi"):
        return None
    if torch.version.cuda is None:
        return Message(
            "An NVIDIA GPU is present but not used, as this build of torch has no CUDA. Install a CUDA build; the "
            "README says how."
        )
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return Message("An NVIDIA GPU is present but not used, as CUDA_VISIBLE_DEVICES hides it.")
    return _fault_of("cuda")
