"""Threads take turns on Apple's GPU. torch encodes all their work into one buffer, and two at once end the process."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_GPU = threading.RLock()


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
