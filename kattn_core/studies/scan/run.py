"""Running a scan as its request says, and writing its exports."""

from dataclasses import replace

from kattn_core.base import distributed
from kattn_core.figures.tables import csv_parts, frame
from kattn_core.loading.inputs import Inputs
from kattn_core.scans.obtain import obtain
from kattn_core.scans.report import report_of
from kattn_core.scans.repository import merge_scans
from kattn_core.scans.request import ScanRequest, ViewRequest
from kattn_core.scans.summary import ScanResult
from kattn_core.store.outputs import check_outputs, write_output
from kattn_core.store.storage import user_path
from kattn_core.studies.scan.request import MergeRequest


def scan(request: ScanRequest, inputs: Inputs) -> ScanResult:
    check_outputs([request.csv, request.instances, request.report], [inputs.source, request.saved])
    scanned = obtain(request, inputs)
    result = scanned.summary(request)
    if distributed.leads():
        if request.csv:
            write_output(request.csv, csv_parts([frame(result.rows())]))
        if request.instances:
            write_output(request.instances, csv_parts(scanned.instance_frames(request.baseline)))
        if request.report:
            write_output(request.report, [report_of(scanned, request).encode()])
    return replace(result, path=request.saved or str(scanned.folder))


def merge(request: MergeRequest, inputs: Inputs) -> ScanResult:
    folders = [user_path(folder).resolve() for folder in request.folders]
    return replace(merge_scans(folders, user_path(request.out).resolve()).summary(ViewRequest()), path=request.out)
