"""The character head's file, which lies beside an ordinary checkpoint."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError, safe_open

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, Message, first_line
from kattn_core.store.storage import atomically, require_version

if TYPE_CHECKING:
    from kattn_core.tasks.names.character_head import CharacterHead

HEAD_FILE = "character-head.safetensors"
VERSION = 1


def write_head(folder: Path, head: "CharacterHead", record: Json) -> None:
    """`record` says what it was fitted on and onto, and how well it did."""
    from safetensors.torch import save

    shape = {
        "hidden": head.project[1].in_features,
        "width": head.correction.in_features,
        "depth": len(head.convolutions),
    }
    described = {"version": VERSION, "labels": head.token_labels, "alphabet": head.alphabet, "shape": shape, **record}
    described["checksum"] = head_revision(head)
    weights = {name: value.cpu().contiguous() for name, value in head.state_dict().items()}
    with atomically(folder / HEAD_FILE) as path:
        path.write_bytes(save(weights, {"kattn": json.dumps(described, ensure_ascii=False)}))


def read_head_record(folder: Path) -> Json:
    """Empty if there is no head. It needs no torch."""
    if not (folder / HEAD_FILE).exists():
        return {}
    try:
        with safe_open(folder / HEAD_FILE, "numpy") as file:
            record: Json = json.loads(file.metadata()["kattn"])
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise _damaged(folder, first_line(error)) from error
    require_version(HEAD_FILE, record.get("version"), VERSION)
    return {"checksum": None, "earlier_sentences": 0} | record  # the first heads had neither


def sentences_behind(folder: Path) -> int:
    """How many its head was fitted on, with those of any head that it went on from."""
    record = read_head_record(folder)
    return int(record["sentences"] + record["earlier_sentences"]) if record else 0


def read_head(folder: Path, labels: Sequence[str]) -> "CharacterHead":
    from safetensors.torch import load

    from kattn_core.tasks.names.character_head import CharacterHead

    record = read_head_record(folder)
    try:
        head = CharacterHead(labels, alphabet=record["alphabet"], **record["shape"])
        head.load_state_dict(load((folder / HEAD_FILE).read_bytes()))
    except (SafetensorError, KeyError, TypeError, RuntimeError) as error:
        raise _damaged(folder, first_line(error)) from error
    if record["checksum"] not in (None, head_revision(head)):
        raise _damaged(folder, Message("its weights don't match their checksum"))
    head.eval().requires_grad_(False)
    return head


def head_revision(head: "CharacterHead") -> str:
    """A hash of its weights alone, so that rewording its record changes nothing."""
    weights = b"".join(value.cpu().numpy().tobytes() for value in head.state_dict().values())
    return hashlib.sha256(weights + head.alphabet.encode()).hexdigest()[:16]


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(
        "{file} of {model} is damaged ({cause}). Restore it from a copy, or remove it and fit the head again.",
        file=HEAD_FILE,
        model=folder.name,
        cause=cause,
    )
