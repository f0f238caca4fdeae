"""Runs a command: JSON or text on standard output, progress and errors on standard error."""

import io
import os
import sys
from collections.abc import Sequence

from kattn_core.base.errors import explain
from kattn_core.base.processes import hide_gpus_from
from kattn_core.cli.arguments import parse


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        print(
            "\nkattn: Interrupted. Scans, tagging and training resume if you run the same command again.",
            file=sys.stderr,
        )
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        from kattn_core.cli.printing import printable

        print(f"kattn: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
        return 2


def _run(argv: list[str]) -> int:
    given = parse(argv)
    hide_gpus_from(getattr(given, "device", None))
    if given.command == "app":
        from kattn_core.cli.app import serve

        return serve(given)
    if given.command == "stored":
        from kattn_core.cli.stored import show_stored

        print(show_stored(given), flush=True)
        return 0
    from kattn_core.cli.commands import run_command

    run_command(given)
    return 0
