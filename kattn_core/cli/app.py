"""`kattn app`: checks the options, then serves the dashboard."""

import socket
from argparse import Namespace
from dataclasses import replace

from kattn_core.base.messages import InputError
from kattn_core.cli.arguments import filled
from kattn_core.cli.terminal import terminal_progress
from kattn_core.jobs.launch import serve_with
from kattn_core.loading import registry
from kattn_core.loading.finding import find
from kattn_core.loading.options import ModelOptions
from kattn_core.store.storage import gigabytes_setting


def serve(given: Namespace) -> int:
    chosen = filled(ModelOptions, given)
    _check_address(given.host, given.port)
    for variable in ("KATTN_STORAGE_GB", "KATTN_MEMORY_GB"):
        gigabytes_setting(variable)  # refuses a bad one now
    reading = {name: value for name, value in chosen.changed().items() if name in ("labels", "subwords")}
    if chosen.model or reading:
        with terminal_progress() as progress:
            name = find(chosen.model or registry.default(), progress).name
        chosen = replace(chosen, model=registry.add(name, **reading))
    serve_with(chosen)

    from kattn_core.dashboard.server import run

    run(given.host, given.port, given.base_path, open_browser=not given.no_browser)
    return 0


def _check_address(host: str, port: int | None) -> None:
    try:
        socket.create_server((host, port or 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(
            "Can't listen on {host}, port {port}: {reason}. Choose another --host or --port.",
            host=host,
            port=port or 8501,
            reason=reason,
        ) from error
