"""The container's health check: `python -m kattn_core.dashboard.health PORT` exits with 0 while the server answers."""

import os
import sys
from http.client import HTTPConnection

if __name__ == "__main__":
    base = f"/{os.environ.get('KATTN_BASE_PATH', '').strip('/')}".rstrip("/")
    connection = HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=8)
    connection.request("GET", f"{base}/_stcore/health")
    sys.exit(connection.getresponse().status != 200)
