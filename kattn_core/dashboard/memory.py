"""Giving back the memory of visitors who have left."""

import ctypes
import gc
import platform
import threading
import time

_PAUSE_SECONDS = 120


def give_back_memory() -> None:
    """Each run has a new thread, and glibc lets each thread's arena keep its peak."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_memory_down() -> None:
    """Streamlit would collect after every run, which with torch loaded holds up every visitor."""

    def tidy() -> None:
        while True:
            time.sleep(_PAUSE_SECONDS)
            gc.collect()
            give_back_memory()

    threading.Thread(target=tidy, name="kattn-memory", daemon=True).start()
