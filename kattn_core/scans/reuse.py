"""Finding the saved scan that a request asks for, so that no corpus is scanned twice."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kattn_core.base import distributed
from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress
from kattn_core.scans import repository
from kattn_core.scans.chunk_files import DamagedChunk, chunk_numbers, read_chunk
from kattn_core.scans.manifest import MANIFEST, Manifest, read_manifest
from kattn_core.scans.saved import Scan
from kattn_core.scans.scanner import Scanner
from kattn_core.scoring.score import score_sentences


def scan_into(scanner: Scanner, folder: Path, progress: Progress, shard: tuple[int, int], takes_old: bool) -> Scan:
    """Begin the scan in `folder`, or resume it there. A folder that holds anything else is left alone."""
    saved = None
    if distributed.leads() and (folder / MANIFEST).exists():
        saved = read_manifest(folder)
        # A user's function may have been edited since.
        if scanner.manifest.own_patterns or not _is_usable(scanner, folder, saved, takes_old):
            raise InputError("{folder} already holds another scan. Choose an empty folder.", folder=folder)
    elif distributed.leads():
        repository.require_empty(folder)
    return scanner.run(folder, distributed.gather(saved)[0], progress, shard)


def kept_scan(
    scanner: Scanner, progress: Progress, shard: tuple[int, int] = (1, 1), takes_old: bool = True, keep: bool = True
) -> Scan:
    """From under KATTN_HOME if it is there, whole or begun. A new one is saved there if `keep`."""
    if scanner.manifest.own_patterns:
        return scanner.run(progress=progress, shard=shard)
    folder, saved = distributed.gather(_find(scanner, takes_old) if distributed.leads() else (None, None))[0]
    if folder is None and keep:
        folder = repository.kept_folder(scanner.manifest.id)
    return scanner.run(folder, saved, progress, shard)


def scan_for_study(scanner: Scanner, given: Sequence[Scan], progress: Progress, baseline: str, keep: bool) -> Scan:
    """For a study that reads some of a scan's patterns: one of the `given` scans, or any kept one that has them."""
    takes_old = baseline != "grammar"
    for scan in given:
        if scan.complete and _is_usable(scanner, scan.folder, scan.manifest, takes_old, with_more_patterns=True):
            return scan
    if distributed.size() == 1 and not scanner.manifest.own_patterns:
        for folder, saved in repository.kept_manifests():
            is_whole = folder.name == saved.id and not saved.first_id and repository.is_finished(folder, saved)
            if is_whole and saved.answers(scanner.manifest, with_more_patterns=True):
                return scanner.run(folder, saved, progress)
    return kept_scan(scanner, progress, takes_old=takes_old, keep=keep)


def require_used(given: Sequence[Scan], used: Sequence[Scan]) -> None:
    for scan in given:
        if scan not in used:
            raise InputError(
                "The scan {name} is unfinished, or of another model, corpus or settings than this study. Leave it out.",
                name=scan.folder.name,
            )


def _find(scanner: Scanner, takes_old: bool) -> tuple[Path | None, Manifest | None]:
    # An imported scan lies under another id than its own.
    kept = [(folder, saved) for folder, saved in repository.kept_manifests() if folder.name == saved.id]
    kept.sort(key=lambda pair: (bool(pair[1].first_id), -len(chunk_numbers(pair[0]))))
    return next((pair for pair in kept if _is_usable(scanner, *pair, takes_old)), (None, None))


def _is_usable(
    scanner: Scanner, folder: Path, saved: Manifest, takes_old: bool, with_more_patterns: bool = False
) -> bool:
    if not saved.answers(scanner.manifest, with_more_patterns):
        return False
    return not saved.first_id or (takes_old and _still_scores_alike(scanner, folder, saved))


def _still_scores_alike(scanner: Scanner, folder: Path, saved: Manifest) -> bool:
    """The first release read some tokenizers wrongly, and such a scan must not be reused. One sentence shows it."""
    for number in chunk_numbers(folder):
        try:
            chunk = read_chunk(folder, saved, number, ["sentence", "pattern", "score"])
        except DamagedChunk:
            continue
        if len(chunk):
            first = chunk.slice(0, 1).to_pylist()[0]
            sentence, model = scanner.corpus.sentences[first["sentence"]], scanner.model.by_tokens
            patterns = {name: pattern for name, pattern in scanner.patterns.items() if name == first["pattern"]}
            [scored] = score_sentences(
                model, [sentence], [model.tokenize(sentence)], patterns, saved.settings, grammar=False
            )
            tolerance = 1e-3 if saved.model.precision == "float32" else 0.2
            now = scored.values()[:1].ravel()
            return len(now) > 0 and np.allclose(now, first["score"], atol=tolerance, equal_nan=True)
    return True
