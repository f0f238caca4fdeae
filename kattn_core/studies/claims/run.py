"""Judging the claims on a corpus's scan, or on a saved one."""

from kattn_core.studies.base import Inputs
from kattn_core.studies.claims.judge import judge
from kattn_core.studies.claims.result import ClaimsResult
from kattn_core.studies.scan.request import ScanSourceRequest
from kattn_core.studies.scan.run import obtain


def claims(request: ScanSourceRequest, inputs: Inputs) -> ClaimsResult:
    return judge(obtain(request, inputs), request)
