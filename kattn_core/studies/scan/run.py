"""Running or reopening a scan, and writing its exports, judging the claims on it, or merging its shards."""

from dataclasses import replace

from kattn_core.base import distributed
from kattn_core.base.errors import InputError
from kattn_core.base.progress import staged
from kattn_core.base.wording import Message
from kattn_core.figures.tables import csv_parts, frame
from kattn_core.loading.inputs import Inputs
from kattn_core.scans.claims import ClaimsResult, judge
from kattn_core.scans.manifest import MANIFEST, read_manifest
from kattn_core.scans.placebo import placebo_corpus
from kattn_core.scans.repository import merge_scans, open_scan
from kattn_core.scans.saved import PLACEBO, Scan
from kattn_core.scans.slices import ViewRequest
from kattn_core.scans.summary import ScanResult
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
        return open_scan(request.saved)
    if request.placebo and request.shard != (1, 1):
        raise InputError("A placebo needs the whole scan. Merge the shards, then scan into that folder with --placebo.")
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
        nouns = placebo_corpus(corpus.name, distributed.gather(list(scanned.rows.sentences.values()))[0])
        folder = scanned.folder / PLACEBO
        saved = distributed.gather(read_manifest(folder) if (folder / MANIFEST).exists() else None)[0]
        Scanner(inputs.model, nouns, request, is_placebo=True).run(
            folder, saved, staged(inputs.progress, Message("scanning the placebo"))
        )
    return scanned
