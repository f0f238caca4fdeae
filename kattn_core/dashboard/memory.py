"""Giving back the memory of visitors who have left."""

import gc
import threading
import time

from kattn_core.base.processes import give_back_memory

_PAUSE_SECONDS = 120


def keep_memory_down() -> None:
    """Streamlit would collect after every run, which with torch loaded holds up every visitor."""

    def tidy() -> None:
        while True:
            time.sleep(_PAUSE_SECONDS)
            gc.collect()
            give_back_memory()

    threading.Thread(target=tidy, name="kattn-memory", daemon=True).start()
