"""Finding the checkpoint that a name stands for, in a folder or the hub's cache, and fetching it. No torch."""

import glob
import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import psutil
from huggingface_hub import constants, get_cached_repo_tree, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import CachedRepoTreeNotFoundError, HFValidationError
from tqdm import tqdm

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, Message, Progress, Step, first_line, hub_failure, silent
from kattn_core.base.processes import start_module
from kattn_core.loading.head_file import HEAD_FILE
from kattn_core.model.checkpoint import CHECKPOINTS, INNER_NETWORK, RECORD, WEIGHTS, Checkpoint
from kattn_core.model.info import family_of
from kattn_core.store.storage import bundled, home_path, read_json

CONFIGS = ("config.json", "adapter_config.json")
TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_SETTINGS = ("*.json", "vocab.txt", "merges.txt", "*.model", "training-*.npy", HEAD_FILE)
_PATIENCE_SECONDS = 5  # for the hub's first answer, when there is a copy to fall back on
STARTER = "starter"
_ON_THE_HUB = "hf:"
# kattn asks for these itself, so a folder that is called klue, say, must not hide them.
_BUILT_IN = ("klue/roberta-base", "FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased")


def local_folder(name: str) -> Path | None:
    """The folder that `name` stands for without asking the hub: the starter, a path, or one trained here."""
    if name == STARTER:
        return bundled("models") / STARTER
    try:
        places = (Path(name).expanduser(), home_path("models", name))
        return next((path for path in places if path.is_dir()), None)
    except (OSError, RuntimeError, ValueError):  # a name too long for a path, or an unknown ~user
        return None


def recorded_name(checkpoint: Checkpoint) -> str:
    """A folder by its whole path, so that the name holds from anywhere."""
    return str(checkpoint.folder) if local_folder(checkpoint.name) and checkpoint.name != STARTER else checkpoint.name


def starters_results() -> Path:
    """Its atlas and its scan of the sample, which `make starter-results` makes."""
    return bundled("models") / STARTER / "sample"


def at_hand(name: str) -> Checkpoint | None:
    """The checkpoint, if it needs no download."""
    folder = local_folder(name) or cached(name := name.removeprefix(_ON_THE_HUB))
    return Checkpoint(name, folder) if folder else None


def find(name: str, progress: Progress = silent) -> Checkpoint:
    """The checkpoint that a folder or hub name stands for, downloaded if need be."""
    if not name.strip():
        raise InputError("The model's name is empty. Give a folder or a hub name such as klue/roberta-base.")
    folder = local_folder(name)
    if folder is None and _is_path(name):
        raise InputError("There is no model folder {name}. Check the path, or give a hub name.", name=name)
    if folder is None and _could_be_a_slip(name):
        raise InputError(
            "There is no model folder {name}. Check the path, or write hf:{name} for the hub's model.", name=name
        )
    name = name.removeprefix(_ON_THE_HUB)
    folder = folder.resolve() if folder else fetch(name, progress)
    checkpoint = Checkpoint(name, next(folder.glob(INNER_NETWORK), folder))
    _require_readable(checkpoint)
    if not (checkpoint.config or checkpoint.adapter) or not checkpoint.weights:
        if (checkpoint.folder / CHECKPOINTS / RECORD).exists():
            raise InputError("The training of {name} has not finished. Run it again.", name=name)
        raise InputError("{name} lacks config.json or model weights. Give a checkpoint's own folder.", name=name)
    return checkpoint


def base_of(checkpoint: Checkpoint, progress: Progress = silent) -> Checkpoint:
    """The full model under an adapter. A full model is its own."""
    if not checkpoint.adapter:
        return checkpoint
    if not checkpoint.base:
        raise InputError(
            "The adapter {name} names no base model. Set base_model_name_or_path in its config.", name=checkpoint.name
        )
    base = find(checkpoint.base, progress)
    if base.adapter:
        raise InputError(
            "The base of {name}, {base}, is an adapter too. Merge that one first.", name=checkpoint.name, base=base.name
        )
    return base


def awaits_download(name: str) -> str | None:
    """The hub model that must be fetched before `name` can load, which for an adapter may be its base."""
    checkpoint = at_hand(name)
    if checkpoint and checkpoint.adapter and checkpoint.base:
        name, checkpoint = checkpoint.base, at_hand(checkpoint.base)
    return None if checkpoint or _is_path(name) or _could_be_a_slip(name) else name


def _require_readable(checkpoint: Checkpoint) -> None:
    """safetensors writes files for their owner alone, and calls one that it may not read missing."""
    try:
        for path in checkpoint.folder.iterdir():
            if path.suffix in (".safetensors", ".bin", ".json") and path.is_file():
                path.open("rb").close()
    except PermissionError as error:
        raise InputError(
            "This account may not read {path}. Give it the model's files, with chown or chmod: in Docker, "
            "`docker compose exec --user root SERVICE chown -R kattn /data/models`.",
            path=error.filename,
        ) from error


def _is_path(name: str) -> bool:
    """Whether no hub name is spelled like this."""
    has_depth = (name.count("/") > 1 and "://" not in name) or name.endswith("/") or "\\" in name
    return Path(name).is_absolute() or name.startswith((".", "~")) or has_depth or os.path.isfile(name)


def _could_be_a_slip(name: str) -> bool:
    """Such as runs/missing, where runs is a folder. A stranger may have a model of that name on the hub."""
    parent = os.path.dirname(name)
    if not parent or name in _BUILT_IN:
        return False
    return (os.path.isdir(parent) or os.path.isdir(home_path("models", parent))) and not cached(name)


def _wanted_files(files: Iterable[str], with_modules: bool = True) -> list[str]:
    """Settings and weights, and never code. There is nothing to want without weights.

    A sentence-transformers model has more in a folder for each module, which only its similarities need. A chat
    template is wanted with those, since only replies need it.
    """
    by_folder = defaultdict(list)
    for path in map(PurePosixPath, files):
        if str(path.parent) in (".", INNER_NETWORK) or (with_modules and re.fullmatch(r"\d+_\w+", str(path.parent))):
            by_folder[path.parent].append(path.name)
    settings, weights = list[str](), list[str]()
    for folder, names in by_folder.items():
        settings += (
            str(folder / name) for name in _matching(names, (*_SETTINGS, "*.jinja") if with_modules else _SETTINGS)
        )
        weights += (str(folder / name) for name in _matching(names, WEIGHTS[:2]) or _matching(names, WEIGHTS[2:]))
    return settings + weights if weights else []


def cached(name: str) -> Path | None:
    """The folder of an earlier download that can be loaded. Never touches the network."""
    if (folder := _snapshot(name)) is None:
        return None
    if (listed := _listing(name)) is not None:
        wanted = _wanted_files(listed, with_modules=False)
        return folder if wanted and all((folder / file).exists() for file in wanted) else None
    return folder if _looks_whole(folder) else None


def fetch(name: str, progress: Progress) -> Path:
    """The model's folder in the cache. A copy that another program began is checked against the hub, once."""
    folder, listed = cached(name), _listing(name)
    is_whole = folder and listed and all((folder / file).exists() for file in _wanted_files(listed))
    if folder and (is_whole or constants.HF_HUB_OFFLINE):
        return folder
    begun = _snapshot(name)
    has_weights = begun is not None and bool(_matching(os.listdir(begun), WEIGHTS))
    try:
        return _download(name, begun.name if begun and has_weights else "main", progress, is_optional=bool(folder))
    except InputError:
        if folder and cached(name):  # the hub named nothing missing that loading needs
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
    if not sizes.keys() & {"adapter_config.json", f"{INNER_NETWORK}/config.json"}:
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
