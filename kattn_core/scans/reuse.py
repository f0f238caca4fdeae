"""Finding the saved scan that a request asks for, so that no corpus is scanned twice."""

from collections.abc import Sequence
from pathlib import Path

from kattn_core.base import distributed
from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress
from kattn_core.scans import repository
from kattn_core.scans.manifest import MANIFEST, read_manifest
from kattn_core.scans.saved import Scan
from kattn_core.scans.scanner import Scanner
from kattn_core.scans.shipped import copy_if_shipped
from kattn_core.store.storage import home_has_room


def scan_into(scanner: Scanner, folder: Path, progress: Progress, shard: tuple[int, int]) -> Scan:
    """Begin the scan in `folder`, or resume it there. A folder that holds anything else is left alone."""
    saved = None
    if distributed.leads() and (folder / MANIFEST).exists():
        saved = read_manifest(folder)
        # A user's function may have been edited since.
        if scanner.manifest.own_patterns or saved.identity != scanner.manifest.identity:
            raise InputError("{folder} already holds another scan. Choose an empty folder.", folder=folder)
    elif distributed.leads():
        repository.require_empty(folder)
    return scanner.run(folder, distributed.gather(saved)[0], progress, shard)


def kept_scan(scanner: Scanner, progress: Progress, shard: tuple[int, int] = (1, 1), keep: bool = True) -> Scan:
    """From under KATTN_HOME if it is there, whole or begun. A new one is saved there if `keep`."""
    if scanner.manifest.own_patterns or not distributed.gather(home_has_room())[0]:
        return scanner.run(progress=progress, shard=shard)
    folder = repository.kept_folder(scanner.manifest.id)
    if keep and distributed.leads():
        copy_if_shipped(scanner.manifest, folder)
    saved = distributed.gather(dict(repository.kept_manifests()).get(folder))[0]
    return scanner.run(folder if saved or keep else None, saved, progress, shard)


def scan_for_study(scanner: Scanner, given: Sequence[Scan], progress: Progress, keep: bool) -> Scan:
    """For a study that reads some of a scan's patterns: one of the `given` scans, or any kept one that has them."""
    for scan in given:
        if scan.complete and scan.manifest.covers(scanner.manifest):
            return scan
    if distributed.size() == 1 and not scanner.manifest.own_patterns:
        for scan_id, saved in repository.kept_scans().items():
            if scan_id == saved.id and saved.covers(scanner.manifest):  # an imported scan lies under another id
                return scanner.run(repository.kept_folder(scan_id), saved, progress)
    return kept_scan(scanner, progress, keep=keep)


def require_used(given: Sequence[Scan], used: Sequence[Scan]) -> None:
    for scan in given:
        if scan not in used:
            raise InputError(
                "The scan {name} is unfinished, or of another model, corpus or settings than this study. Leave it out.",
                name=scan.folder.name,
            )
