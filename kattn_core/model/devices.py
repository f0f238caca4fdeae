"""Choosing the device, and saying why a GPU that is present goes unused."""

import os
import platform
import shutil
import warnings
from functools import cache

import torch

from kattn_core.base.errors import InputError, first_line
from kattn_core.base.wording import Message, joined


def choose_device(name: str | None = None) -> str:
    usable = ["cpu"]
    if torch.backends.mps.is_available():
        usable.insert(0, "mps")
    if _cuda_fault() is None:
        usable = ["cuda", *usable, *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name in (None, "auto"):
        return usable[0]
    if name not in usable:
        refusal = Message(
            "There is no device {name!r} here. Choose from: {usable}.", name=name, usable=", ".join(usable)
        )
        raise InputError(joined([refusal, *filter(None, [unusable_gpu()])], " "))
    return name


def device_name(device: str) -> str:
    if device.startswith("cuda"):
        return f"{torch.cuda.get_device_name(device)} ({device})"
    return "Apple GPU (mps)" if device.startswith("mps") else "CPU"


def device_notes(device: str) -> tuple[Message, ...]:
    reason = unusable_gpu() if device == "cpu" else None
    return Message("Running on: {device}.", device=device_name(device)), *filter(None, [reason])


def unusable_gpu() -> Message | None:
    """None if there is no GPU, or if it works."""
    if torch.cuda.is_available() or shutil.which("nvidia-smi"):
        return _cuda_fault()
    if platform.system() == "Darwin" and not torch.backends.mps.is_available():
        return Message("This Mac's GPU is not used: torch needs Apple silicon and macOS 14 or later.")
    return None


@cache
def _cuda_fault() -> Message | None:
    if torch.version.cuda is None and not torch.cuda.is_available():
        return Message(
            "An NVIDIA GPU is present but not used, as this build of torch has no CUDA. Install a CUDA build; the "
            "README says how."
        )
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return Message("An NVIDIA GPU is present but not used, as CUDA_VISIBLE_DEVICES hides it.")
    try:
        with warnings.catch_warnings(action="ignore"):
            # torch calls a card available even if it has no code for it.
            (torch.ones(1, device="cuda") + 1).item()
    except (RuntimeError, AssertionError) as error:
        return Message(
            "An NVIDIA GPU is present but not used, as this build of torch, for CUDA {version}, can't run on it "
            "({cause}). Update the driver, or install the build for an older CUDA; the README says how.",
            version=str(torch.version.cuda),
            cause=first_line(error),
        )
    return None
