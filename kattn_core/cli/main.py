"""Runs a command: JSON or text on standard output, progress and errors on standard error."""

import io
import json
import os
import sys
from collections.abc import Sequence

from kattn_core.cli.arguments import parse
from kattn_core.errors import explain


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        print("\nkattn: Interrupted. Scans and training resume if you run the same command again.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        print(f"kattn: {message}", file=sys.stderr)
        return 2


def _run(argv: list[str]) -> int:
    options = parse(argv)
    if options.command == "app":
        from kattn_core.cli.app import serve

        return serve(options)

    from contextlib import redirect_stdout

    from kattn_core.cli import commands, printing
    from kattn_core.cli.progress import terminal_progress
    from kattn_core.distributed import process_group, rank

    with process_group(options.command), redirect_stdout(sys.stderr), terminal_progress(quiet=rank() > 0) as progress:
        result, leads = getattr(commands, options.command)(options, progress), rank() == 0
    if leads:
        as_json = json.dumps(result, ensure_ascii=False, allow_nan=False)
        print(as_json if options.json else printing.for_people(options.command, result), flush=True)
    return 0
