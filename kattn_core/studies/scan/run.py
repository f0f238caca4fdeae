"""Making a scan and its placebo, writing its exports, and merging its shards."""

import random
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from kattn_core.base import distributed
from kattn_core.base.messages import InputError, Message, Progress, flag, staged
from kattn_core.base.result import shortened
from kattn_core.figures.tables import frame, write_csv
from kattn_core.loading.study import study
from kattn_core.model.info import short_name
from kattn_core.patterns.catalogue import Patterns
from kattn_core.patterns.entities import SYNTAX_PATTERNS
from kattn_core.scans.manifest import METHOD
from kattn_core.scans.repository import merge_scans
from kattn_core.scans.saved import PLACEBO, Scan
from kattn_core.scans.slices import ViewRequest
from kattn_core.scans.summary import ScanResult
from kattn_core.scoring.options import WithScoring
from kattn_core.store.outputs import write_output
from kattn_core.store.storage import is_temporary, user_path
from kattn_core.studies.scan.presenter import report_of
from kattn_core.studies.scan.schema import MergeRequest, ScanRequest
from kattn_core.text.morphemes import morphemes
from kattn_core.text.sentence import Corpus, Sentence, Span

if TYPE_CHECKING:
    from kattn_core.model.model import Model


@study
def scan(model: "Model", corpus: Corpus, request: ScanRequest, progress: Progress, keep: bool = False) -> Scan:
    """Made, resumed or found. With `keep` and no `out`, it is saved under KATTN_HOME."""
    # These load torch, which a saved scan doesn't need.
    from kattn_core.scans.scanner import Scanner, kept_scan, scan_into

    if request.placebo and request.shard != (1, 1):
        raise InputError("A placebo needs the whole scan. Merge the shards, then give --saved and --placebo.")
    scanner = Scanner(model, corpus, request, request.spans)
    if request.out:
        scanned = scan_into(scanner, user_path(request.out), progress, request.shard)
    elif keep:
        scanned = kept_scan(scanner, progress, request.shard)
    else:
        scanned = scanner.run(progress=progress, shard=request.shard)
    if request.placebo:
        _scan_placebo(model, scanned, request, progress)
    return scanned


def exported(scanned: Scan, request: ScanRequest) -> ScanResult:
    """Its summary, after writing the files that the request names."""
    result = scanned.summary(request)
    notes = result.notes
    if distributed.leads():
        if request.csv:
            notes += write_csv(request.csv, [frame(result.rows(), result.origin())])
        if request.instances:
            notes += write_csv(request.instances, scanned.instance_frames(request.baseline))
        if request.report:
            write_output(request.report, [report_of(scanned, request).encode()])
    path = request.saved or (None if is_temporary(scanned.folder) else str(scanned.folder))
    return replace(result, notes=notes, path=path)


def merge(request: MergeRequest) -> ScanResult:
    folders = [user_path(folder).resolve() for folder in request.folders]
    return replace(merge_scans(folders, user_path(request.out).resolve()).summary(ViewRequest()), path=request.out)


@study
def add_placebo(model: "Model", saved: Scan, progress: Progress) -> Scan:
    manifest = saved.manifest
    if not saved.complete or manifest.method != METHOD:
        raise InputError(
            "This scan is unfinished, or was scored by another version of kattn, so a placebo wouldn't be its like. "
            "Scan the corpus again, with the placebo."
        )
    if (model.info.revision, model.info.precision) != (manifest.model.revision, manifest.model.precision):
        raise InputError(
            "A placebo needs the model that made the scan: {name}, at revision {revision}, in {precision}. {remedy}",
            name=short_name(manifest.model.name),
            revision=shortened(manifest.model.revision),
            precision=manifest.model.precision,
            remedy=flag("Give it with --model.", Message("Add it on the Models page, and choose it in the menu.")),
        )
    patterns = Patterns.of(name for name in manifest.patterns if name not in (*manifest.own_patterns, *SYNTAX_PATTERNS))
    settings = manifest.settings
    as_made = WithScoring(patterns=patterns, min_distance=settings.min_distance, weighting=settings.weighting)
    _scan_placebo(model, saved, as_made, progress)
    return saved


def _scan_placebo(model: "Model", scan: Scan, settings: WithScoring, progress: Progress) -> None:
    from kattn_core.scans.scanner import Scanner

    nouns = placebo_corpus(scan.manifest.data, distributed.gather(list(scan.rows.sentences.values()))[0])
    progress = staged(progress, Message("scanning the placebo"))
    Scanner(model, nouns, settings, is_placebo=True).run(scan.folder / PLACEBO, progress)


def placebo_corpus(name: str, sentences: Iterable[Sentence]) -> Corpus:
    """Each name gives its type to a noun of its sentence, drawn with a fixed seed, as far as there are nouns."""
    replaced = tuple(replace(sentence, spans=_stand_ins(sentence)) for sentence in sentences)
    if not any(sentence.spans for sentence in replaced):
        raise InputError("{name} has no Korean nouns to put in place of its names, so it has no placebo.", name=name)
    return Corpus(name, replaced)


def _stand_ins(sentence: Sentence) -> tuple[Span, ...]:
    names = sentence.spans or ()
    nouns = [noun for noun in _nouns(sentence.text) if not any(noun.overlaps(name) for name in names)]
    random.Random(sentence.text).shuffle(nouns)
    return tuple(sorted(replace(noun, type=name.type) for noun, name in zip(nouns, names, strict=False)))


def _nouns(text: str) -> list[Span]:
    """Runs of common nouns that open a word, as a name does."""
    runs: list[Span] = []
    for piece in morphemes(text):
        if piece.type != "NNG":
            continue
        if runs and runs[-1].end == piece.start:
            runs[-1] = replace(runs[-1], end=piece.end)
        elif piece.start == 0 or not text[piece.start - 1].isalnum():
            runs.append(piece)
    return runs
