"""The scan that a request asks for: a saved one, or else a new one."""

from kattn_core.base import distributed
from kattn_core.base.errors import InputError
from kattn_core.base.progress import staged
from kattn_core.base.wording import Message
from kattn_core.loading.inputs import Inputs
from kattn_core.scans.manifest import MANIFEST, read_manifest
from kattn_core.scans.placebo import placebo_corpus
from kattn_core.scans.repository import open_scan
from kattn_core.scans.request import ScanRequest, ScanSourceRequest, ViewRequest
from kattn_core.scans.saved import PLACEBO, Scan
from kattn_core.store.storage import user_path


def obtain(asked: ScanSourceRequest, inputs: Inputs) -> Scan:
    """The saved scan that the request names, or else the corpus's, which is made if need be."""
    request = ScanRequest(**{name: getattr(asked, name) for name in asked.options()})
    if request.saved:
        describing = request.changed().keys() - {"saved", "csv", "instances", "report", *ViewRequest.options()}
        if describing or inputs.is_chosen:
            raise InputError("--saved reopens a scan as it was made. Leave out the flags that describe a new one.")
        return open_scan(request.saved)
    if request.placebo and request.shard != (1, 1):
        raise InputError("A placebo needs the whole scan. Merge the shards, then scan into that folder with --placebo.")
    out, corpus = user_path(request.out) if request.out else None, inputs.corpus

    # These load torch, which a saved scan doesn't need.
    from kattn_core.scans.reuse import kept_scan, scan_into
    from kattn_core.scans.scanner import Scanner

    scanner = Scanner(inputs.model, corpus, request, request.spans)
    takes_old = not (request.rescan or request.placebo or request.baseline == "grammar")
    if out:
        scanned = scan_into(scanner, out, inputs.progress, request.shard, takes_old)
    elif inputs.keeps_scans:
        scanned = kept_scan(scanner, inputs.progress, request.shard, takes_old)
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
