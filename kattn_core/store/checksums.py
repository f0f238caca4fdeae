"""Checksums of the weights that kattn writes, in a file beside them that `sha256sum -c` reads too."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

CHECKSUMS = "weights.sha256"
_COVERED = ("model*.safetensors", "adapter_model.safetensors", "optimizer.pt")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
