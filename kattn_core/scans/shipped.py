"""The starter's scan of the sample, with its placebo, which comes with kattn."""

import shutil
from contextlib import suppress
from pathlib import Path

from kattn_core.base.errors import InputError
from kattn_core.loading.finding import starters_results
from kattn_core.scans.manifest import Manifest, read_manifest


def shipped_folder() -> Path:
    return starters_results() / "scan"


def copy_if_shipped(wanted: Manifest, folder: Path) -> None:
    """Begin a kept scan with the shipped one's files, if that is the one wanted. A chunk cut short is redone."""
    with suppress(InputError):
        if not folder.exists() and read_manifest(shipped_folder()).id == wanted.id:
            folder.mkdir(parents=True)
            for path in sorted(shipped_folder().glob("*.*")):  # the manifest comes last
                shutil.copyfile(path, folder / path.name)
