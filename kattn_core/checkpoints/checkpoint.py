"""Finding a checkpoint's files and reading what they say, without torch."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kattn_core.arrays import Ints, Json
from kattn_core.checkpoints import hub
from kattn_core.errors import InputError
from kattn_core.progress import Progress, silent
from kattn_core.storage import bundled, home, read_json
from kattn_core.text.sentence import Corpus
from kattn_core.text.unicode import nfc

STARTER = "starter"
RECORD = "kattn.json"
RECORD_VERSION = 1
SEEN = "training-sentences.npy"
CHECKPOINTS = "checkpoints"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @property
    def config(self) -> Json:
        return self._optional("config.json")

    @property
    def adapter(self) -> Json:
        """PEFT's settings; empty for a full model."""
        return self._optional("adapter_config.json")

    @property
    def record(self) -> Json:
        """What `kattn train` noted: labels, settings and, once it has finished, figures. Empty for other models."""
        path = self._run / RECORD
        return read_json(path, RECORD_VERSION) if path.exists() else {}

    @property
    def base(self) -> str | None:
        """The name of the model that this one was tuned from, if it says."""
        return self.adapter.get("base_model_name_or_path") or self.record.get("recipe", {}).get("base")

    @property
    def weights(self) -> list[Path]:
        return sorted(path for pattern in hub.WEIGHTS for path in self.folder.glob(pattern))

    def revision(self) -> str:
        """The hub's commit, or a hash of a local folder's weights, settings and vocabulary."""
        if self.folder.parent.name == "snapshots":
            return self.folder.name
        hashed = hashlib.sha256()
        settings = ("config.json", "adapter_config.json", "tokenizer.json", "tokenizer_config.json", "vocab.txt")
        for path in (*self.weights, *(self.folder / name for name in settings)):
            if path.exists():
                with path.open("rb") as file:
                    hashed.update(hashlib.file_digest(file, "sha256").digest())
        return hashed.hexdigest()[:40]

    def trained_on(self, corpus: Corpus) -> int:
        """How many of the sentences were in this model's training data, as far as it has a record of that."""
        path = self._run / SEEN
        return int(np.isin(sentence_hashes(corpus), np.load(path, allow_pickle=False)).sum()) if path.exists() else 0

    @property
    def _run(self) -> Path:
        """A run's intermediate checkpoints share the record beside them."""
        return self.folder.parent if self.folder.parent.name == CHECKPOINTS else self.folder

    def _optional(self, name: str) -> Json:
        return read_json(self.folder / name) if (self.folder / name).exists() else {}


def sentence_hashes(corpus: Corpus) -> Ints:
    texts = ("".join(nfc(sentence.text).split()).encode() for sentence in corpus)
    return np.frombuffer(b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts), dtype="<u8")


def local_folder(name: str) -> Path | None:
    """The folder that `name` stands for without asking the hub: the starter, a path, or one trained here."""
    if name == STARTER:
        return bundled("models") / STARTER
    try:
        return next((path for path in (Path(name).expanduser(), home("models") / name) if path.is_dir()), None)
    except (OSError, RuntimeError):  # a name too long for a path, or an unknown ~user
        return None


def at_hand(name: str) -> Checkpoint | None:
    """The checkpoint, if it needs no download."""
    folder = local_folder(name) or hub.cached(name)
    return Checkpoint(name, folder) if folder else None


def find(name: str, progress: Progress = silent) -> Checkpoint:
    """The checkpoint that a folder or hub name stands for, downloaded if need be."""
    if not name.strip():
        raise InputError("The model's name is empty. Give a folder or a hub name such as klue/roberta-base.")
    folder = local_folder(name)
    if folder is None and (Path(name).is_absolute() or name.startswith((".", "~")) or Path(name).is_file()):
        raise InputError(f"There is no model folder {name}. Check the path, or give a hub name.")
    checkpoint = Checkpoint(name, folder.resolve() if folder else hub.fetch(name, progress))
    if not (checkpoint.config or checkpoint.adapter) or not checkpoint.weights:
        unfinished = (checkpoint.folder / CHECKPOINTS).is_dir()
        remedy = "Its training has not finished: run it again." if unfinished else "Give a checkpoint's own folder."
        raise InputError(f"{name} lacks config.json or model weights. {remedy}")
    return checkpoint
