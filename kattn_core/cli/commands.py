"""Running a study from its flags, and printing its result. Its settings are checked before anything is loaded."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout

from kattn_core.base import distributed
from kattn_core.base.messages import InputError
from kattn_core.base.request import STANDARD_OUTPUT, refuse_idle
from kattn_core.cli.arguments import COMMANDS, filled
from kattn_core.cli.terminal import for_people, terminal_progress
from kattn_core.corpora.options import ReadOptions
from kattn_core.figures.blocks import Text
from kattn_core.loading.options import DataOptions, DataOrSample, ModelOptions
from kattn_core.studies.resolver import Resolver, run
from kattn_core.studies.table import STUDIES, methods_paragraph


def run_command(given: Namespace) -> None:
    command = COMMANDS[given.command]
    request, chosen, reading = (
        filled(command.request, given),
        filled(ModelOptions, given),
        filled(ReadOptions, given),
    )
    data = filled(DataOrSample if DataOrSample in command.inputs else DataOptions, given)
    refuse_idle(request, chosen, reading, data)
    streams = given.command == "tag" and given.out == STANDARD_OUTPUT
    if streams and given.json:
        raise InputError("--out - and --json both write to standard output. Leave one out.")
    stdout = sys.stdout.buffer if streams else None
    with distributed.process_group(given.command, command.splits_work), redirect_stdout(sys.stderr):
        leads = distributed.leads()
        with terminal_progress(quiet=not leads) as progress:
            result = run(request, Resolver(chosen, data, reading, progress, stdout))
    if result is None or not leads:
        return
    if given.json:
        methods = {"methods": methods_paragraph(result)} if given.methods else {}
        print(json.dumps(result.to_json() | methods, ensure_ascii=False, allow_nan=False), flush=True)
    else:
        closing = Text(methods_paragraph(result) if given.methods else "")
        summary = for_people([Text(result.origin().caption()), *STUDIES[given.command].present(result), closing])
        print(summary, file=sys.stderr if streams else sys.stdout, flush=True)
