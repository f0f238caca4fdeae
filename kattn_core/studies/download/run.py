"""Fetching a model's files, without loading it."""

from kattn_core.loading.finding import find
from kattn_core.loading.inputs import Inputs
from kattn_core.studies.download.request import DownloadRequest
from kattn_core.studies.download.result import DownloadResult


def download(request: DownloadRequest, inputs: Inputs) -> DownloadResult:
    return DownloadResult(request.name, find(request.name, inputs.progress).revision())
