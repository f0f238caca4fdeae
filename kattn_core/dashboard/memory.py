"""Giving back the memory of visitors who have left."""

import ctypes
import gc
import platform
import threading
import time

_PAUSE_SECONDS = 120


def keep_memory_down() -> None:
    """Streamlit would collect after every run, which with torch loaded holds up every visitor."""

    def tidy() -> None:
        while True:
            time.sleep(_PAUSE_SECONDS)
            gc.collect()
            if platform.libc_ver()[0] == "glibc":  # each run has a new thread, and each thread's arena keeps its peak
                ctypes.CDLL(None).malloc_trim(0)

    threading.Thread(target=tidy, name="kattn-memory", daemon=True).start()
