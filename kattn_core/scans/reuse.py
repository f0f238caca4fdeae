"""Finding the saved scan that a request asks for, so that no corpus is scanned twice."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kattn_core.base import distributed
from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress
from kattn_core.scans import repository
from kattn_core.scans.manifest import MANIFEST, Manifest, read_manifest
from kattn_core.scans.saved import Scan
from kattn_core.scans.scanner import Scanner
from kattn_core.store.storage import home_has_room


def scan_into(scanner: Scanner, folder: Path, progress: Progress, shard: tuple[int, int]) -> Scan:
    """Begin the scan in `folder`, or resume it there. A folder that holds anything else is left alone."""
    if not (folder / MANIFEST).exists():
        repository.require_empty(folder)
    # A user's function may have been edited since.
    elif scanner.manifest.own_patterns or read_manifest(folder).identity != scanner.manifest.identity:
        raise InputError("{folder} already holds another scan. Choose an empty folder.", folder=folder)
    return scanner.run(folder, progress, shard)


def kept_scan(scanner: Scanner, progress: Progress, shard: tuple[int, int] = (1, 1), keep: bool = True) -> Scan:
    """From under KATTN_HOME if it is there, whole or begun. A new one is saved there if `keep`."""
    if scanner.manifest.own_patterns or not home_has_room():
        return scanner.run(None, progress, shard)
    folder = repository.kept_folder(scanner.manifest.id)
    if keep and distributed.leads():
        _copy_if_shipped(scanner.manifest, folder)
    return scanner.run(folder if keep or (folder / MANIFEST).exists() else None, progress, shard)


def _copy_if_shipped(wanted: Manifest, folder: Path) -> None:
    """Begin a kept scan with the shipped one's files, if that is the one wanted. A chunk cut short is redone."""
    shipped = repository.shipped_folder()
    with suppress(InputError):
        if not folder.exists() and read_manifest(shipped).id == wanted.id:
            folder.mkdir(parents=True)
            for path in sorted(shipped.glob("*.*")):  # the manifest comes last
                shutil.copyfile(path, folder / path.name)


def scan_for_study(scanner: Scanner, given: Sequence[Scan], progress: Progress, keep: bool) -> Scan:
    """For a study that reads some of a scan's patterns: one of the `given` scans, or any kept one that has them."""
    for scan in given:
        if scan.complete and scan.manifest.covers(scanner.manifest):
            return scan
    if not scanner.manifest.own_patterns:
        for scan_id, saved in repository.kept_scans().items():
            if scan_id == saved.id and saved.covers(scanner.manifest):  # an imported scan lies under another id
                return scanner.run(repository.kept_folder(scan_id), progress)
    return kept_scan(scanner, progress, keep=keep)


def require_used(given: Sequence[Scan], used: Sequence[Scan]) -> None:
    for scan in given:
        if scan not in used:
            raise InputError(
                "The scan {name} is unfinished, or of another model, corpus or settings than this study. Leave it out.",
                name=scan.folder.name,
            )
