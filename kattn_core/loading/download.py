"""The process that `hub.fetch` starts: `python -m kattn_core.loading.download NAME REVISION CACHE`.

It prints a JSON object a line: the bytes `done` and their `total`, and at last the `folder` or an `error`.
"""

import io
import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import get_cached_repo_tree, hf_hub_download, snapshot_download
from tqdm import tqdm

from kattn_core.base.errors import InputError, first_line
from kattn_core.base.hub_errors import hub_failure
from kattn_core.base.wording import Message
from kattn_core.loading.hub import CONFIGS, unfinished_files, wanted_files
from kattn_core.model.families import family_of
from kattn_core.store.storage import read_json


def download(name: str, revision: str, cache: str) -> Path:
    folder = Path(snapshot_download(name, revision=revision, cache_dir=cache, allow_patterns=list(CONFIGS)))
    sizes = {file.path: file.size for file in get_cached_repo_tree(name, revision=folder.name, cache_dir=cache)}
    if not (wanted := wanted_files(sizes)):
        raise InputError(
            "{name} has no PyTorch weights on the hub. Choose a model that has model.safetensors.", name=name
        )
    if "adapter_config.json" not in sizes:
        config = read_json(hf_download(name, "config.json", folder, cache))
        family_of(config.get("model_type"), name)
    missing = [file for file in wanted if not (folder / file).exists()]
    done = 0
    for file in missing:
        _report(done=done, total=sum(sizes[file] for file in missing))
        hf_download(name, file, folder, cache, tqdm_class=_bar(done, sizes[file]))
        done += sizes[file]
        _report(done=done)
    return folder


def hf_download(name: str, file: str, snapshot: Path, cache: str, **options: Any) -> Path:
    return Path(hf_hub_download(name, file, revision=snapshot.name, cache_dir=cache, **options))


def _bar(before: int, size: int) -> Any:
    """Xet draws two bars for a file, for bytes received and bytes written. The further one counts."""
    furthest = 0

    class Reporting(tqdm):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            keywords.pop("name", None)
            super().__init__(*arguments, **keywords | {"file": io.StringIO(), "disable": False})

        def update(self, n: float | None = 1) -> None:
            nonlocal furthest
            super().update(n)
            furthest = max(furthest, min(size, int(self.n)))
            _report(done=before + furthest)

    return Reporting


def _report(**state: object) -> None:
    os.write(sys.stdout.fileno(), f"{json.dumps(state)}\n".encode())


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    for path in unfinished_files(os.getpid()):
        with suppress(OSError):  # Windows keeps an open file
            path.unlink()
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        _report(folder=str(download(*sys.argv[1:])))
    except Exception as error:  # the hub's client lets the errors of its HTTP library and of Xet through
        message = error.message if isinstance(error, InputError) else hub_failure(sys.argv[1], error)
        message = message or Message(
            "Can't download {name} from the Hugging Face hub ({cause}). Try again, or fetch it elsewhere and give its "
            "path.",
            name=sys.argv[1],
            cause=first_line(error),
        )
        _report(error=message.to_stored())
