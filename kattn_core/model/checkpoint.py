"""What a checkpoint's files say, read without torch."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kattn_core.base.arrays import Ints, Json
from kattn_core.base.errors import InputError
from kattn_core.store.checksums import CHECKSUMS, changed_file, sha256_of
from kattn_core.store.storage import read_json
from kattn_core.text.sentence import Corpus
from kattn_core.text.unicode import as_read

WEIGHTS = ("model*.safetensors", "adapter_model.safetensors", "pytorch_model*.bin", "adapter_model.bin")
RECORD = "kattn.json"
RECORD_VERSION = 3
SEEN_SENTENCES = "training-sentences.npy"
SEEN_NAMES = "training-names.npy"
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
    def adapter_rank(self) -> int:
        """0 for a full model, and for an adapter of a kind that has none."""
        return int(self.adapter.get("r", 0))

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
        return sorted(path for pattern in WEIGHTS for path in self.folder.glob(pattern))

    def revision(self) -> str:
        """The hub's commit, or a hash of a local folder's weights, settings and vocabulary.

        As that reads the weights, it also refuses any that have lost the checksum that they were written with.
        """
        if self.folder.parent.name == "snapshots":
            return self.folder.name
        settings = ("config.json", "adapter_config.json", "tokenizer.json", "tokenizer_config.json", "vocab.txt")
        others = ("*.model", "vocab.json", "merges.txt") if not (self.folder / "tokenizer.json").exists() else ()
        vocabularies = (path for pattern in others for path in sorted(self.folder.glob(pattern)))
        paths = (*self.weights, *(self.folder / name for name in settings), *vocabularies)
        hashes = {path.name: sha256_of(path) for path in paths if path.exists()}
        if file := changed_file(self.folder, hashes):
            raise InputError(
                "{file} of {name} is damaged: it has changed since kattn wrote it. Restore it from a copy, or if you "
                "changed it yourself, remove {checksums} beside it.",
                file=file,
                name=self.name,
                checksums=CHECKSUMS,
            )
        return hashlib.sha256(bytes.fromhex("".join(hashes.values()))).hexdigest()[:40]

    def trained_on(self, corpus: Corpus) -> int:
        """How many of the sentences were in this model's training data, as far as it has a record of that."""
        seen = self.seen(SEEN_SENTENCES)
        return 0 if seen is None else int(np.isin(text_hashes(sentence.text for sentence in corpus), seen).sum())

    def seen(self, file: str) -> Ints | None:
        """The `text_hashes` of its training sentences or of their names, if it has a record of them."""
        try:
            return np.load(self._run / file, allow_pickle=False) if (self._run / file).exists() else None
        except (ValueError, EOFError) as error:
            raise InputError(
                "{file} of {name} is damaged. Restore it from a copy, or remove it.", file=file, name=self.name
            ) from error

    @property
    def _run(self) -> Path:
        """A run's intermediate checkpoints share the record beside them."""
        return self.folder.parent if self.folder.parent.name == CHECKPOINTS else self.folder

    def _optional(self, name: str) -> Json:
        return read_json(self.folder / name) if (self.folder / name).exists() else {}


def text_hashes(texts: Iterable[str]) -> Ints:
    unspaced = ("".join(as_read(text).text.split()).encode() for text in texts)
    return np.frombuffer(b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in unspaced), dtype="<u8")


def name_hashes(corpus: Corpus) -> Ints:
    return np.unique(text_hashes(row.text[span.start : span.end] for row in corpus for span in row.spans or ()))
