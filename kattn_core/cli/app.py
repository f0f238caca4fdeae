"""`kattn app`: checks the options, then serves the dashboard."""

import os
import socket
from argparse import Namespace

from kattn_core.checkpoints import registry
from kattn_core.checkpoints.checkpoint import find
from kattn_core.errors import InputError


def serve(options: Namespace) -> int:
    _check_address(options.host, options.port)
    if options.model or options.labels or options.subwords:
        from kattn_core.cli.progress import terminal_progress

        with terminal_progress() as progress:
            name = registry.listed_name(find(options.model or registry.default(), progress).name)
        given = {key: value for key in ("labels", "subwords") if (value := getattr(options, key))}
        os.environ["KATTN_MODEL"] = registry.add(name, **registry.added().get(name, {}) | given)
    if options.device:
        os.environ["KATTN_DEVICE"] = options.device
    if options.precision != "float32":
        os.environ["KATTN_PRECISION"] = options.precision

    from kattn_core.dashboard.server import run

    run(options.host, options.port, options.base_path, open_browser=not options.no_browser)
    return 0


def _check_address(host: str, port: int | None) -> None:
    try:
        socket.create_server((host, port or 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(
            f"Can't listen on {host}, port {port or 8501}: {reason}. Choose another --host or --port."
        ) from error
