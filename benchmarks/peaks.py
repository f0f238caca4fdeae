"""The time and the peak memory of a whole command."""

import math
import subprocess
import sys
import time
from contextlib import suppress

import psutil


def measured(*arguments: object, patience: float = math.inf) -> tuple[float, int, int]:
    """Of `kattn ARGUMENTS`: seconds, peak resident bytes and the exit code.

    It is stopped after `patience` seconds of processor time.
    """
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "kattn_core", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
            if process.cpu_times().user > patience:
                process.terminate()
        time.sleep(0.02)
    return time.perf_counter() - start, peak, process.returncode
