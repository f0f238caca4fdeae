"""Running a command from its flags, and printing its result. Its settings are checked before anything is loaded."""

import json
import socket
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from kattn_core.base import distributed
from kattn_core.base.arrays import Head
from kattn_core.base.messages import InputError
from kattn_core.base.request import STANDARD_OUTPUT, parse_heads, refuse_idle
from kattn_core.base.result import Result
from kattn_core.cli.arguments import filled
from kattn_core.cli.terminal import for_people, in_brief, printable, terminal_progress
from kattn_core.corpora.options import ReadOptions
from kattn_core.figures.blocks import Table, Text
from kattn_core.figures.markup import figures_of
from kattn_core.jobs import stored
from kattn_core.jobs.deleting import deletion_of
from kattn_core.jobs.worker import serve_with
from kattn_core.loading import registry
from kattn_core.loading.finding import find
from kattn_core.loading.options import DataOptions, DataOrSample, ModelOptions
from kattn_core.store.outputs import check_writable, write_folder
from kattn_core.store.storage import gigabytes_setting, home, user_path
from kattn_core.studies.resolver import Resolver, run
from kattn_core.studies.sentence.schema import Analysis
from kattn_core.studies.table import STUDIES, methods_paragraph, study_of

_SPLIT_UNDER_TORCHRUN = ("scan", "claims", "ablate", "train")


def run_command(given: Namespace) -> None:
    if given.command == "app":
        _serve(given)
    elif given.command == "stored":
        print(_stored(given), flush=True)
    else:
        _run_study(given)


def _run_study(given: Namespace) -> None:
    study = STUDIES[given.command]
    request = filled(study.request, given)
    chosen = filled(ModelOptions, given)
    reading = filled(ReadOptions, given)
    data = filled(DataOrSample if given.command == "atlas" else DataOptions, given)
    refuse_idle(request, chosen, reading, data)
    streams = given.command == "tag" and given.out == STANDARD_OUTPUT
    if streams and given.json:
        raise InputError("--out - and --json both write to standard output. Leave one out.")
    stdout = sys.stdout.buffer if streams else None
    folder, head = _figure_settings(given)
    with distributed.process_group(study.name, study.name in _SPLIT_UNDER_TORCHRUN), redirect_stdout(sys.stderr):
        leads = distributed.leads()
        with terminal_progress(quiet=not leads) as progress:
            names = Resolver(chosen, data, reading, progress, stdout)
            if head:
                names.model().info.check_heads([head])
            result = run(request, names)
    if result is None or not leads:
        return
    if given.json:
        methods = {"methods": methods_paragraph(result)} if given.methods else {}
        print(json.dumps(result.to_json() | methods, ensure_ascii=False, allow_nan=False), flush=True)
    else:
        closing = Text(methods_paragraph(result) if given.methods else "")
        blocks = [Text(result.origin().caption()), *study.present(result), closing]
        summary = for_people(blocks) if given.details else in_brief(blocks)
        print(summary, file=sys.stderr if streams else sys.stdout, flush=True)
    if folder:
        _save_figures(result, names, folder, head, getattr(given, "view", None))


def _figure_settings(given: Namespace) -> tuple[Path | None, Head | None]:
    """The folder for the pictures, and the head for a head view."""
    name = getattr(given, "figures", None)
    heads = parse_heads(given.head or "") if given.command == "analyze" else ()
    if len(heads) > 1 or (heads and not name):
        raise InputError("--head picks the head view that --figures saves. Give one head, and --figures.")
    if getattr(given, "view", None) and not name:
        raise InputError("--view picks the picture that --figures saves. Give --figures too.")
    if name is None:
        return None, None
    check_writable(folder := user_path(name))
    return folder, heads[0] if heads else None


def _save_figures(result: Result, names: Resolver, folder: Path, head: Head | None, view: str | None) -> None:
    from kattn_core.figures.static import figure_files

    blocks = list(study_of(result).present(result))
    if isinstance(result, Analysis):
        from kattn_core.studies.sentence.run import head_views

        blocks += head_views(names.model(), result, view or "head", head)
    figures = figures_of(blocks, result.origin())
    for name, figure in figures.items():
        write_folder(folder, figure_files(name, figure))
    print(
        f"Figures in {printable(folder)}: {printable(', '.join(figures) or 'this result has none')}.", file=sys.stderr
    )


def _serve(given: Namespace) -> None:
    """Checks the options, then serves the dashboard."""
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

    from kattn_core.dashboard import server

    server.run(given.host, given.port, given.base_path, open_browser=not given.no_browser)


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


def _stored(given: Namespace) -> str:
    """What lies under KATTN_HOME, after any deletion."""
    stored.inherit()
    deleted, said = [], []
    if given.delete:
        deletion = deletion_of(given.delete)
        deletion.carry_out()
        deleted = [item.id for item in (*deletion.chosen, *deletion.made)]
        said = [f"Deleted with it: {item.id} ({item.name})" for item in deletion.made]
        said += [f"Its content stays, as another upload has the same file: {thing}" for thing in deletion.staying]
        said += [f"Trained on it, and kept: {item.id}" for item in deletion.models]
    items, total, cap = stored.numbered(stored.items()), stored.total_size(), stored.cap()
    if given.json:
        rows = [
            {"id": item.id, "kind": item.kind, "name": item.name, "date": item.date, "bytes": item.size}
            for item in items
        ]
        return json.dumps({"items": rows, "deleted": deleted, "bytes": total, "cap": cap}, ensure_ascii=False)
    rows = [
        {"Id": item.id, "Name": item.name, "Date": item.date, "Size": stored.size_text(item.size)} for item in items
    ]
    allowed = f", of the {stored.size_text(cap)} allowed" if cap else ""
    closing = f"{stored.size_text(total)} in {home()}{allowed}."
    return for_people([Table("stored", rows), *map(Text, said), Text(closing)])
