"""Judging the claims on a corpus's scan, or on a saved one."""

from kattn_core.loading.inputs import Inputs
from kattn_core.scans.claims.judge import judge
from kattn_core.scans.claims.result import ClaimsResult
from kattn_core.scans.obtain import obtain
from kattn_core.scans.request import ScanSourceRequest


def claims(request: ScanSourceRequest, inputs: Inputs) -> ClaimsResult:
    return judge(obtain(request, inputs), request)
