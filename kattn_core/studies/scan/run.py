"""Running or reopening a scan, and writing its exports, judging the claims on it, or merging its shards."""

from dataclasses import replace

from kattn_core.base import distributed
from kattn_core.base.errors import InputError
from kattn_core.base.progress import staged
from kattn_core.base.provenance import shortened
from kattn_core.base.wording import Message, flag
from kattn_core.figures.tables import csv_parts, frame
from kattn_core.loading.inputs import Inputs
from kattn_core.model.info import short_name
from kattn_core.patterns.catalogue import Patterns
from kattn_core.patterns.syntax import SYNTAX_PATTERNS
from kattn_core.scans.claims import ClaimsResult, judge
from kattn_core.scans.manifest import MANIFEST, METHOD, read_manifest
from kattn_core.scans.placebo import placebo_corpus
from kattn_core.scans.repository import merge_scans, open_scan
from kattn_core.scans.saved import PLACEBO, Scan
from kattn_core.scans.slices import ViewRequest
from kattn_core.scans.summary import ScanResult
from kattn_core.scoring.options import WithScoring
from kattn_core.store.outputs import check_outputs, write_output
from kattn_core.store.storage import user_path
from kattn_core.studies.scan.report import report_of
from kattn_core.studies.scan.request import MergeRequest, ScanRequest, ScanSourceRequest


def scan(request: ScanRequest, inputs: Inputs) -> ScanResult:
    check_outputs([request.csv, request.instances, request.report], [inputs.source, request.saved])
    scanned = obtain(request, inputs)
    result = scanned.summary(request)
    if distributed.leads():
        if request.csv:
            write_output(request.csv, csv_parts([frame(result.rows(), result.origin())]))
        if request.instances:
            write_output(request.instances, csv_parts(scanned.instance_frames(request.baseline)))
        if request.report:
            write_output(request.report, [report_of(scanned, request).encode()])
    return replace(result, path=request.saved or str(scanned.folder))


def claims(request: ScanSourceRequest, inputs: Inputs) -> ClaimsResult:
    return judge(obtain(request, inputs), request)


def merge(request: MergeRequest, inputs: Inputs) -> ScanResult:
    folders = [user_path(folder).resolve() for folder in request.folders]
    return replace(merge_scans(folders, user_path(request.out).resolve()).summary(ViewRequest()), path=request.out)


def obtain(asked: ScanSourceRequest, inputs: Inputs) -> Scan:
    """The saved scan that the request names, or else the corpus's, which is made if need be."""
    request = ScanRequest(**{name: getattr(asked, name) for name in asked.options()})
    if request.saved:
        return _reopened(request, request.saved, inputs)
    if request.placebo and request.shard != (1, 1):
        raise InputError("A placebo needs the whole scan. Merge the shards, then give --saved and --placebo.")
    out, corpus = user_path(request.out) if request.out else None, inputs.corpus

    # These load torch, which a saved scan doesn't need.
    from kattn_core.scans.reuse import kept_scan, scan_into
    from kattn_core.scans.scanner import Scanner

    scanner = Scanner(inputs.model, corpus, request, request.spans)
    if out:
        scanned = scan_into(scanner, out, inputs.progress, request.shard)
    elif inputs.keeps_scans:
        scanned = kept_scan(scanner, inputs.progress, request.shard)
    else:
        scanned = scanner.run(progress=inputs.progress, shard=request.shard)
    if request.placebo:
        _add_placebo(scanned, request, inputs)
    return scanned


def _reopened(request: ScanRequest, path: str, inputs: Inputs) -> Scan:
    saved = open_scan(path)
    if not request.placebo:
        return saved
    manifest = saved.manifest
    if not saved.complete or manifest.method != METHOD or manifest.first_id:
        raise InputError(
            "This scan is unfinished, or was scored by an earlier release, so a placebo wouldn't be its like. Scan the "
            "corpus again, with the placebo."
        )
    if (inputs.model.info.revision, inputs.model.info.precision) != (manifest.model.revision, manifest.model.precision):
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
    _add_placebo(saved, as_made, inputs)
    return saved


def _add_placebo(scan: Scan, settings: WithScoring, inputs: Inputs) -> None:
    from kattn_core.scans.scanner import Scanner

    nouns = placebo_corpus(scan.manifest.data, distributed.gather(list(scan.rows.sentences.values()))[0])
    folder = scan.folder / PLACEBO
    begun = distributed.gather(read_manifest(folder) if (folder / MANIFEST).exists() else None)[0]
    progress = staged(inputs.progress, Message("scanning the placebo"))
    Scanner(inputs.model, nouns, settings, is_placebo=True).run(folder, begun, progress)
