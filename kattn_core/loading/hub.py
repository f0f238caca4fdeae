"""A model's copy in the Hugging Face cache: whether it is whole, and fetching it in a process that can be stopped."""

import glob
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from huggingface_hub import constants, get_cached_repo_tree, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import CachedRepoTreeNotFoundError, HFValidationError
from tqdm import tqdm

from kattn_core.base.arrays import Json
from kattn_core.base.errors import InputError, first_line
from kattn_core.base.hub_errors import hub_failure
from kattn_core.base.processes import start_module
from kattn_core.base.progress import Progress, Step
from kattn_core.base.wording import Message
from kattn_core.loading.head_file import HEAD_FILE
from kattn_core.model.checkpoint import WEIGHTS
from kattn_core.model.families import family_of
from kattn_core.store.storage import read_json

CONFIGS = ("config.json", "adapter_config.json")
TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_SETTINGS = ("*.json", "vocab.txt", "merges.txt", "*.model", "training-*.npy", HEAD_FILE)
_PATIENCE_SECONDS = 5  # for the hub's first answer, when there is a copy to fall back on


def _wanted_files(files: Iterable[str]) -> list[str]:
    """Never code. There is nothing to want without them."""
    top = [file for file in files if "/" not in file]
    weights = _matching(top, WEIGHTS[:2]) or _matching(top, WEIGHTS[2:])
    return _matching(top, _SETTINGS) + weights if weights else []


def cached(name: str) -> Path | None:
    """The folder of an earlier download that can be loaded. Never touches the network."""
    if (folder := _snapshot(name)) is None:
        return None
    if (listed := _listing(name)) is not None:
        wanted = _wanted_files(listed)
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
    """In a process of its own, since nothing else stops `snapshot_download` while it waits for Xet."""
    cache, stage = str(constants.HF_HUB_CACHE), Message("downloading {name} (MB)", name=name)
    child = start_module(__name__, name, revision, cache, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    began = time.monotonic()
    try:
        for state in map(json.loads, child.stdout or ()):
            if "error" in state:
                raise InputError(Message.from_stored(state["error"]))
            if state["total"] or not is_optional:
                progress(Step(stage, state["done"] // 10**6, max(1, state["total"] // 10**6)))
            elif time.monotonic() - began > _PATIENCE_SECONDS:
                break
            if "folder" in state:
                return Path(state["folder"])
    finally:
        unfinished = _unfinished_files(child.pid)
        child.kill()
        child.wait()
        for path in unfinished:
            path.unlink(missing_ok=True)
    raise InputError("The download of {name} stopped before its end. Try again.", name=name)


def _unfinished_files(process: int) -> list[Path]:
    """What a download has half written. The hub's client never resumes such a file, so whoever stops it removes it."""
    with suppress(psutil.Error):
        return [Path(file.path) for file in psutil.Process(process).open_files() if file.path.endswith(".incomplete")]
    return []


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


def _fetch_files(name: str, revision: str, cache: str, state: Json) -> None:
    """Notes in `state` the bytes `done` and their `total`, and at last the `folder`."""

    class Counting(tqdm):
        def display(self, *_: Any, **__: Any) -> None:
            if self.unit == "B":  # bytes received and bytes written have a bar each, and the further one counts
                state["done"] = min(state["total"], max(state["done"], int(self.n)))

    download = partial(snapshot_download, name, cache_dir=cache)
    folder = Path(download(revision=revision, allow_patterns=list(CONFIGS)))
    sizes = {file.path: file.size for file in get_cached_repo_tree(name, revision=folder.name, cache_dir=cache)}
    if not (wanted := _wanted_files(sizes)):
        raise InputError(
            "{name} has no PyTorch weights on the hub. Choose a model that has model.safetensors.", name=name
        )
    if "adapter_config.json" not in sizes:
        family_of(read_json(folder / "config.json").get("model_type"), name)
    state["total"] = sum(sizes[file] for file in wanted if not (folder / file).exists())
    download(revision=folder.name, allow_patterns=list(map(glob.escape, wanted)), tqdm_class=Counting)
    state |= {"done": state["total"], "folder": str(folder)}


def _run_download(name: str, revision: str, cache: str) -> None:
    """The process that `_download` starts. It prints its state as a line of JSON, three times a second."""
    state: Json = {"done": 0, "total": 0}
    fetching = ThreadPoolExecutor().submit(_fetch_files, name, revision, cache, state)
    try:
        while not fetching.done():
            print(json.dumps(state), flush=True)
            wait([fetching], timeout=0.3)
    except OSError:  # whoever asked for it is gone
        with suppress(OSError):  # Windows keeps an open file
            for path in _unfinished_files(os.getpid()):
                path.unlink()
        os._exit(1)
    if error := fetching.exception():  # the hub's client lets the errors of its HTTP library and of Xet through
        message = error.message if isinstance(error, InputError) else hub_failure(name, error)
        message = message or Message(
            "Can't download {name} from the Hugging Face hub ({cause}). Try again, or fetch it elsewhere and give its "
            "path.",
            name=name,
            cause=first_line(error),
        )
        state["error"] = message.to_stored()
    print(json.dumps(state), flush=True)


if __name__ == "__main__":
    _run_download(*sys.argv[1:])
