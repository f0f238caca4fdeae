"""A model's copy in the Hugging Face cache: whether it is whole, and fetching it in a process that can be stopped."""

import json
import os
import queue
import subprocess
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

import psutil
from huggingface_hub import constants, get_cached_repo_tree, try_to_load_from_cache
from huggingface_hub.errors import CachedRepoTreeNotFoundError, HFValidationError

from kattn_core.base.arrays import Json
from kattn_core.base.errors import InputError
from kattn_core.base.processes import start_module
from kattn_core.base.progress import Progress, Step
from kattn_core.base.wording import Message
from kattn_core.loading.head_file import HEAD_FILE
from kattn_core.model.checkpoint import WEIGHTS
from kattn_core.store.storage import read_json

CONFIGS = ("config.json", "adapter_config.json")
TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_SETTINGS = ("*.json", "vocab.txt", "merges.txt", "*.model", "training-*.npy", HEAD_FILE)
_PATIENCE_SECONDS = 5  # for the hub's first answer, when there is a copy to fall back on


def wanted_files(files: Iterable[str]) -> list[str]:
    """Never code. The weights come last, and there is nothing to want without them."""
    top = [file for file in files if "/" not in file]
    weights = _matching(top, WEIGHTS[:2]) or _matching(top, WEIGHTS[2:])
    return _matching(top, _SETTINGS) + weights if weights else []


def cached(name: str) -> Path | None:
    """The folder of an earlier download that can be loaded. Never touches the network."""
    if (folder := _snapshot(name)) is None:
        return None
    if (listed := _listing(name)) is not None:
        wanted = wanted_files(listed)
        return folder if wanted and all((folder / file).exists() for file in wanted) else None
    return folder if _looks_whole(folder) else None


def fetch(name: str, progress: Progress) -> Path:
    """The model's folder in the cache. A copy that another program began is checked against the hub, once."""
    folder = cached(name)
    if folder and (_listing(name) is not None or constants.HF_HUB_OFFLINE):
        return folder
    begun = _snapshot(name)
    has_weights = begun is not None and bool(_matching(os.listdir(begun), WEIGHTS))
    try:
        return _download(name, begun.name if begun and has_weights else "main", progress, is_optional=bool(folder))
    except InputError:
        if folder and _listing(name) is None:  # the hub can't say what is missing
            return folder
        raise


def _download(name: str, revision: str, progress: Progress, is_optional: bool) -> Path:
    """In a process of its own: Xet reports from its own threads, and can't be interrupted from them."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    child = start_module("kattn_core.loading.download", name, revision, str(constants.HF_HUB_CACHE), **pipes)
    reports: queue.SimpleQueue[Json] = queue.SimpleQueue()

    def listen() -> None:
        for line in child.stdout or ():
            reports.put(json.loads(line))
        reports.put({"ended": True})

    threading.Thread(target=listen, daemon=True).start()
    began, state = time.monotonic(), Json()
    try:
        while not state.keys() & {"folder", "error", "ended"}:
            if is_optional and not state and time.monotonic() - began > _PATIENCE_SECONDS:
                break
            if "total" in state or not is_optional:
                stage = Message("downloading {name} (MB)", name=name)
                progress(Step(stage, state.get("done", 0) // 10**6, max(1, state.get("total", 0) // 10**6)))
            with suppress(queue.Empty):
                state |= reports.get(timeout=0.3)
    finally:
        _stop(child)
    if "folder" in state:
        return Path(state["folder"])
    if "error" in state:
        raise InputError(Message.from_stored(state["error"]))
    raise InputError("The download of {name} stopped before its end. Try again.", name=name)


def unfinished_files(process: int) -> list[Path]:
    """What a download has half written. The hub's client never resumes such a file, so whoever stops it removes it."""
    with suppress(psutil.Error):
        return [Path(file.path) for file in psutil.Process(process).open_files() if file.path.endswith(".incomplete")]
    return []


def _stop(child: subprocess.Popen[bytes]) -> None:
    unfinished = unfinished_files(child.pid)
    child.kill()
    child.wait()
    for path in unfinished:
        path.unlink(missing_ok=True)


def _snapshot(name: str) -> Path | None:
    with suppress(HFValidationError):
        for file in (*CONFIGS, "model.safetensors", "pytorch_model.bin"):
            if isinstance(path := try_to_load_from_cache(name, file), str):
                return Path(path).parent
    return None


def _listing(name: str) -> list[str] | None:
    try:
        return [file.path for file in get_cached_repo_tree(name)]
    except CachedRepoTreeNotFoundError:
        return None


def _looks_whole(folder: Path) -> bool:
    files = os.listdir(folder)
    indexes = (read_json(index)["weight_map"].values() for index in folder.glob("*.index.json"))
    sharded = any(set(shards) <= set(files) for shards in indexes)
    single = any("-of-" not in file for file in _matching(files, WEIGHTS))
    described = "adapter_config.json" in files or ("config.json" in files and bool(_matching(files, TOKENIZER_FILES)))
    return (sharded or single) and described


def _matching(files: Iterable[str], patterns: tuple[str, ...]) -> list[str]:
    return [file for file in files if any(fnmatch(file, pattern) for pattern in patterns)]
