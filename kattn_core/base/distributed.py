"""Sharing one command's work among the processes that torchrun started. Alone, each function is trivial."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from kattn_core.base.messages import InputError

T = TypeVar("T")


@contextmanager
def process_group(command: str, splits_work: bool) -> Iterator[None]:
    """Join the other processes, if torchrun started any."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or "RANK" not in os.environ:
        yield
        return
    if not splits_work:
        raise InputError("`{command}` doesn't split its work. Run it without torchrun.", command=command)
    import torch

    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() and torch.distributed.is_nccl_available() else "gloo"
    torch.distributed.init_process_group(backend, timeout=timedelta(hours=24))
    try:
        yield
        torch.distributed.barrier()
    finally:
        torch.distributed.destroy_process_group()


def leads() -> bool:
    """Whether this is the process that saves and prints."""
    return rank() == 0


def rank() -> int:
    return int(group.get_rank()) if (group := _group()) else 0


def size() -> int:
    return int(group.get_world_size()) if (group := _group()) else 1


def share(items: Sequence[T]) -> Sequence[T]:
    """This process's part of the work."""
    return items[rank() :: size()]


def gather(value: T) -> list[T]:
    """Every process's value, in rank order. All of them must call it."""
    if not (group := _group()):
        return [value]
    values: list[Any] = [None] * size()
    group.all_gather_object(values, value)
    return values


def _group() -> Any:
    group = sys.modules.get("torch.distributed")
    return group if "RANK" in os.environ and group and group.is_available() and group.is_initialized() else None
