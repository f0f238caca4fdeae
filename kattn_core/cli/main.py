"""Runs a command: JSON or text on standard output, progress and errors on standard error."""

import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from kattn_core.base import distributed
from kattn_core.base.errors import InputError, explain
from kattn_core.base.processes import hide_gpus_from
from kattn_core.cli.arguments import parse
from kattn_core.cli.commands import run_study
from kattn_core.cli.printing import for_people, printable
from kattn_core.cli.progress import terminal_progress
from kattn_core.figures.blocks import Text
from kattn_core.studies.table import STUDIES, TAG, methods_paragraph
from kattn_core.studies.tagging.request import STANDARD_OUTPUT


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

    study = STUDIES[given.command]
    streams = study is TAG and given.out == STANDARD_OUTPUT
    if streams and given.json:
        raise InputError("--out - and --json both write to standard output. Leave one out.")
    stdout = sys.stdout.buffer if streams else None
    with distributed.process_group(study.name, study.splits_work), redirect_stdout(sys.stderr):
        leads = distributed.leads()
        with terminal_progress(quiet=not leads) as progress:
            result = run_study(study, given, progress, stdout)
    if leads and given.json:
        methods = {"methods": methods_paragraph(result)} if given.methods else {}
        print(json.dumps(result.to_json() | methods, ensure_ascii=False, allow_nan=False), flush=True)
    elif leads:
        closing = Text(methods_paragraph(result) if given.methods else "")
        summary = for_people([Text(result.origin().caption()), *study.present(result), closing])
        print(summary, file=sys.stderr if streams else sys.stdout, flush=True)
    return 0
