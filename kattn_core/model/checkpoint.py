"""What a checkpoint's files say, and whether they are whole, read without torch."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np

from kattn_core.base.arrays import Ints, Json
from kattn_core.base.messages import InputError
from kattn_core.store.storage import digest, home, home_has_room, home_path, read_json, sha256_of, write_json
from kattn_core.text.sentence import Corpus
from kattn_core.text.unicode import as_read

WEIGHTS = ("model*.safetensors", "adapter_model.safetensors", "pytorch_model*.bin", "adapter_model.bin")
RECORD = "kattn.json"
RECORD_VERSION = 5
SEEN_SENTENCES = "training-sentences.npy"
SEEN_NAMES = "training-names.npy"
CHECKPOINTS = "checkpoints"
INNER_NETWORK = "0_Transformer"  # where the first releases of sentence-transformers kept the network
CHECKSUMS = "weights.sha256"
_COVERED = ("model*.safetensors", "adapter_model.safetensors", "optimizer.pt")
# People share a model's folder. So what it was trained on, and where its base lies, are kept under KATTN_HOME.
TRAININGS, _BASES = "trainings", "bases"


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
    def modules(self) -> list[tuple[str, Path]]:
        """The kind and the folder of each module of a sentence-transformers model; none for any other."""
        root = self.folder.parent if self.folder.name == INNER_NETWORK else self.folder
        listed = [module for path in root.glob("modules.json") for module in json.loads(path.read_bytes())]
        kinds = (re.sub(r"^sentence_transformers\.(.*\.)?", "", module["type"]) for module in listed)
        return [(kind, root / PurePath(module["path"]).name) for kind, module in zip(kinds, listed, strict=True)]

    @property
    def record(self) -> Json:
        """What `kattn train` noted: labels, settings and, once it has finished, figures. Empty for other models."""
        path = self._run / RECORD
        return read_record(path) if path.exists() else {}

    @property
    def base(self) -> str | None:
        """The name of the model that this one was tuned from, if it says and it can be found from here."""
        return self.adapter.get("base_model_name_or_path") or self.record.get("base")

    @property
    def types_learnt_apart(self) -> list[list[str]]:
        """Groups of its types that came from other labels than the rest: those that it kept, and each added one."""
        record = self.record
        return [record["kept_types"], *([kind] for kind in record["added_types"])] if record else []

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
        """How many of the sentences were in this model's training data, as far as there is a record of that."""
        seen = self.seen(SEEN_SENTENCES)
        return 0 if seen is None else int(np.isin(sentence_hashes(corpus), seen).sum())

    def seen(self, file: str) -> Ints | None:
        """The `text_hashes` of its training sentences or of their names, its bases' included, if they are here."""
        kept = [home_path(TRAININGS, PurePath(name).name, file) for name in self.record.get("trainings", ())]
        if file == SEEN_NAMES and not all(map(os.path.exists, kept)):  # any other name would be called unseen
            return None
        parts = [self._hashes(path) for path in kept if os.path.exists(path)] + self.shipped(file)
        return np.unique(np.concatenate(parts)) if parts else None

    def shipped(self, file: str) -> list[Ints]:
        """Any such hashes in its own folder, where a model of public data has them."""
        return [self._hashes(path) for path in self._run.glob(file)]

    def _hashes(self, path: Path) -> Ints:
        try:
            hashes: Ints = np.load(path, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise InputError(
                "{file} of {name} is damaged. Restore it from a copy, or remove it.", file=path.name, name=self.name
            ) from error
        return hashes

    @property
    def _run(self) -> Path:
        """A run's intermediate checkpoints share the record beside them, and so does the model until it is measured."""
        if not (self.folder / RECORD).exists() and (self.folder / CHECKPOINTS / RECORD).exists():
            return self.folder / CHECKPOINTS
        return self.folder.parent if self.folder.parent.name == CHECKPOINTS else self.folder

    def _optional(self, name: str) -> Json:
        return read_json(self.folder / name) if (self.folder / name).exists() else {}


def read_record(path: Path) -> Json:
    """Its `base` is the name to load, and is None for a folder of another installation. The recipe's is for show."""
    record = _upgraded(read_json(path, RECORD_VERSION))
    if not record.get("base") and os.path.exists(place := home_path(_BASES, _base_file(record))):
        record["base"] = read_json(place, 1)["folder"]
    return record


def write_record(folder: Path, record: Json) -> None:
    if PurePath(record["base"] or "").is_absolute():
        if home_has_room():
            write_json(home(_BASES) / _base_file(record), {"version": 1, "folder": record["base"]})
        record = record | {"base": None}
    write_json(folder / RECORD, record | {"version": RECORD_VERSION})


def forget_bases(folders: Collection[str | None]) -> None:
    """Remove the entries that lead to these folders."""
    for path in home_path(_BASES).glob("*.json"):
        with suppress(InputError):
            if read_json(path, 1).get("folder") in folders:
                path.unlink()


def without_path(name: str) -> str:
    return PurePath(name).name if PurePath(name).is_absolute() else name


def _base_file(record: Json) -> str:
    return digest([record.get("base_revision"), record.get("recipe", {}).get("base")]) + ".json"


def _upgraded(record: Json) -> Json:
    record = {"rules_hash": None} | record
    if record["version"] >= 4:
        return record
    recipe, data = dict(record.get("recipe", {})), dict(record.get("data", {}))
    if data.get("name") in ("klue/klue", "klue/klue:ner"):  # version 1 took these for the validation split
        data["name"] = "klue/klue:ner:validation"
    added = {
        "base": recipe.get("base"),
        "kept_types": [],
        "added_types": [],
        "trainings": [],
        "held_out_hash": None,
        "first_token": True,
        "tested_on_training_data": float(recipe.get("eval_data") == recipe.get("data")),
        "has_papers_defaults": record["version"] < 3,
    }
    recipe |= {"base": without_path(recipe.get("base", "")), "data": data.get("name")}
    if recipe.get("eval_data"):
        recipe["eval_data"] = record.get("figures", {}).get("data") or PurePath(recipe["eval_data"]).name
    return added | record | {"recipe": recipe, "data": data}


def make_readable(folder: Path) -> None:
    """safetensors writes files that only their owner can read. Give them the mode that the folder's others have."""
    for path in folder.glob("*.safetensors"):
        path.chmod(folder.stat().st_mode & 0o666)


def write_checksums(folder: Path) -> None:
    (folder / CHECKSUMS).write_bytes("".join(f"{value}  {name}\n" for name, value in _hashes(folder).items()).encode())


def changed_file(folder: Path, known: Mapping[str, str] | None = None) -> str | None:
    """The name of a file that no longer has its checksum. With `known`, only those hashes are checked."""
    if not (folder / CHECKSUMS).exists():
        return None
    hashes = _hashes(folder) if known is None else known
    lines = (folder / CHECKSUMS).read_text(encoding="utf-8", errors="replace").splitlines()
    listed = (line.partition("  ") for line in lines)
    return next((name for wanted, _, name in listed if hashes.get(name, wanted) != wanted), None)


def _hashes(folder: Path) -> dict[str, str]:
    return {path.name: sha256_of(path) for pattern in _COVERED for path in sorted(folder.glob(pattern))}


def text_hashes(texts: Iterable[str]) -> Ints:
    unspaced = ("".join(as_read(text).text.split()).encode() for text in texts)
    return np.frombuffer(b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in unspaced), dtype="<u8")


def sentence_hashes(corpus: Corpus) -> Ints:
    return text_hashes(sentence.text for sentence in corpus)


def name_hashes(corpus: Corpus) -> Ints:
    return np.unique(text_hashes(row.text[span.start : span.end] for row in corpus for span in row.spans or ()))
