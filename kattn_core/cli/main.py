"""Runs a command: JSON or text on standard output, progress and errors on standard error."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from kattn_core import __version__
from kattn_core.base.messages import InputError, user_message
from kattn_core.base.processes import hide_gpus_from

# By what people want to do, with the rare ones last.
_COMMANDS = {
    "Look at one text": {
        "app": "open the dashboard (also plain `kattn`)",
        "analyze": "tag a sentence and score its attention",
        "explain": "say why a model gave its answer",
        "edit": "show what would change an answer",
    },
    "Find names in your files, and improve the tagger": {
        "tag": "tag files, keeping what came with each text",
        "review": "list the likeliest wrong labels or tags first",
        "train": "fine-tune a tagger; by default the paper's model",
        "eval": "measure tagging quality",
        "export": "write a tagger as one folder, for transformers too",
    },
    "Study the heads over a corpus": {
        "scan": "draw the heatmaps of a corpus",
        "claims": "test the paper's claims",
        "paper": "remake the paper's figures and tables, by default on KLUE",
        "atlas": "say what every head does",
        "ablate": "test whether the model needs its heads and links",
        "compare": "compare two models",
    },
    "Less often": {
        "intervene": "switch heads off or cut links in one sentence",
        "replicate": "pool the saved scans of several training seeds",
        "merge": "join the saved shards of a scan",
        "fit-characters": "teach a tagger to end names inside a token",
        "labels": "show which KLUE label order fits a LABEL_0... checkpoint",
        "data": "show what is read from a corpus, and as which format",
        "stored": "list what is stored under KATTN_HOME, or delete some of it",
    },
}
_SUMMARIES = {name: summary for group in _COMMANDS.values() for name, summary in group.items()}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError("{fault}. See `{command} --help`.", fault=message, command=self.prog)


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        given = parse(list(sys.argv[1:] if argv is None else argv))
        hide_gpus_from(getattr(given, "device", None))
        from kattn_core.cli.commands import run_command

        run_command(given)
        return 0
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
        if (message := user_message(error)) is None:
            raise
        from kattn_core.cli.terminal import printable

        print(f"kattn: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
        return 2


def parse(argv: list[str]) -> argparse.Namespace:
    """Only the command that is given gets its flags, so that `kattn --help` loads no study."""
    if not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version")):
        argv = ["app", *argv]
    parser = _Parser(
        prog="kattn",
        usage="kattn COMMAND [--help]",
        description=_overview(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"kattn {__version__}")
    commands = parser.add_subparsers(
        prog="kattn", dest="command", required=True, metavar="COMMAND", help=argparse.SUPPRESS
    )
    for name, summary in _SUMMARIES.items():
        command = commands.add_parser(name, description=summary, allow_abbrev=False)
        if name == argv[0]:
            from kattn_core.cli.arguments import add_flags

            add_flags(command, name)
    return parser.parse_args(argv)


def _overview() -> str:
    lines = ["See how a Transformer reads Korean names."]
    for purpose, summaries in _COMMANDS.items():
        lines += [f"\n{purpose}:", *(f"  {name:16}{summary}" for name, summary in summaries.items())]
    return "\n".join(lines)
