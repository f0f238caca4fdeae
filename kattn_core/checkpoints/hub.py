"""Fetching a model from the Hugging Face hub, once."""

import io
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, hf_hub_download, snapshot_download
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from tqdm import tqdm

from kattn_core.errors import InputError, first_line
from kattn_core.progress import Progress, Step
from kattn_core.storage import read_json

_SETTINGS = ("*.json", "vocab.txt", "merges.txt", "*.model", "training-sentences.npy")
WEIGHTS = ("model*.safetensors", "adapter_model.safetensors", "pytorch_model*.bin", "adapter_model.bin")
TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "sentencepiece.bpe.model", "tokenizer.model")


def cached(name: str) -> Path | None:
    """The folder of an earlier download that holds the weights and the tokenizer. Never touches the network."""
    try:
        folder = Path(snapshot_download(name, local_files_only=True, allow_patterns=["config.json"]))
    except (OSError, HFValidationError):
        return None
    indexes = (read_json(index)["weight_map"].values() for index in folder.glob("*.index.json"))
    sharded = any(all((folder / shard).exists() for shard in shards) for shards in indexes)
    single = any("-of-" not in path.name for pattern in WEIGHTS for path in folder.glob(pattern))
    has_text = any((folder / file).exists() for file in (*TOKENIZER_FILES, "adapter_config.json"))
    return folder if (sharded or single) and has_text else None


def fetch(name: str, progress: Progress) -> Path:
    """The model's folder in the hub's cache, downloaded if it isn't there. Code files are never fetched."""
    if folder := cached(name):
        return folder
    try:
        files = [file for file in HfApi().list_repo_files(name) if "/" not in file]
        weights = _matching(files, WEIGHTS[:2]) or _matching(files, WEIGHTS[2:])
        # The weights come last, so that having them means having everything.
        wanted = _matching(files, _SETTINGS) + weights if weights else []
        paths = [hf_hub_download(name, file, tqdm_class=_bar(f"{name}/{file}", progress)) for file in wanted]
    except (RepositoryNotFoundError, HFValidationError) as error:
        raise InputError(
            f"{name} is neither a folder here nor a model that the hub lets you read. Check the name, "
            "or run `hf auth login` if it is private."
        ) from error
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        raise InputError(
            f"Can't download {name} from the Hugging Face hub ({first_line(error)}). Check the connection and "
            "try again, or copy the model here and give its folder."
        ) from error
    if not paths:
        raise InputError(f"{name} has no PyTorch weights on the hub. Choose a model that has model.safetensors.")
    return Path(paths[0]).parent


def _matching(files: list[str], patterns: tuple[str, ...]) -> list[str]:
    return [file for file in files if any(fnmatch(file, pattern) for pattern in patterns)]


def _bar(file: str, progress: Progress) -> Any:
    class Reporting(tqdm):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            keywords.pop("name", None)
            super().__init__(*arguments, **keywords | {"file": io.StringIO(), "disable": False, "mininterval": 0.5})

        def display(self, *_: Any, **__: Any) -> bool:
            if (self.total or 0) > 5e6:
                progress(Step(f"downloading {file} (MB)", int(self.n / 1e6), int(self.total / 1e6)))
            return True

    return Reporting
