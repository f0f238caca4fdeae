"""Starting one of kattn's own modules as a process."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any


def start_module(module: str, *arguments: str, **pipes: Any) -> subprocess.Popen[bytes]:
    paths = [str(Path(__file__).parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    # Threads that sleep instead of spinning leave the cores to the pages when both want them.
    environment = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    return subprocess.Popen([sys.executable, "-P", "-m", module, *arguments], env=environment, **pipes)
