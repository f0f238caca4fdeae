"""Starting one of kattn's own modules as a process, and keeping a process quick, small and safe on a Mac's GPU."""

import ctypes
import gc
import os
import platform
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from kattn_core.base.messages import explaining_torchvision

_MANY_MODULES = 500
# torch's idle threads would spin, on cores that a browser, a page or a job is waiting for.
_SLEEPING_THREADS = {"OMP_WAIT_POLICY": "PASSIVE"}
_GPU = threading.RLock()


def start_module(module: str, *arguments: str, **pipes: Any) -> subprocess.Popen[bytes]:
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**_SLEEPING_THREADS, **os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    return subprocess.Popen([sys.executable, "-P", "-m", module, *arguments], env=environment, **pipes)


def share_the_cores() -> None:
    """It takes effect only before torch is imported."""
    for name, value in _SLEEPING_THREADS.items():
        os.environ.setdefault(name, value)


def hide_gpus_from(device: str | None) -> None:
    """Even on the CPU, transformers' trainer and torch's optimizers would open the first GPU that they can see."""
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # on Windows an empty value would unset it


@contextmanager
def importing() -> Iterator[None]:
    """Around the imports of torch and transformers, whose objects are many and stay for good.

    The garbage collector would go over them again and again, and once more at exit, for a fifth of a command's time.
    """
    modules = len(sys.modules)
    gc.disable()
    try:
        with explaining_torchvision():
            yield
    finally:
        if len(sys.modules) > modules + _MANY_MODULES:
            gc.freeze()
        gc.enable()


def give_back_memory() -> None:
    """glibc would keep what has been freed, up to each thread's peak."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def mps_turns() -> Iterator[None]:
    """Around any use of torch. On a Mac, each call of torch in this thread then waits for any other thread's to end.

    A whole backward pass is one call. Nothing is held between calls, so it may go around work that waits or nests.
    """
    if sys.platform == "darwin":
        with _one_call_at_a_time()():
            yield
    else:
        yield


@cache
def _one_call_at_a_time() -> Any:
    from torch.overrides import TorchFunctionMode  # late, for callers that mostly have no need of torch

    class OneCallAtATime(TorchFunctionMode):
        def __torch_function__(
            self, function: Callable[..., Any], _types: Any, arguments: Any = (), keywords: Any = None
        ) -> Any:
            with _GPU:
                return function(*arguments, **keywords or {})

    return OneCallAtATime
