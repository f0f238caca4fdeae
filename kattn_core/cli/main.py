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

_SUMMARIES = {
    "app": "open the dashboard (also plain `kattn`)",
    "analyze": "tag a sentence and score its attention",
    "tag": "tag files, keeping what came with each text",
    "explain": "say why a model gave an answer: a name, a masked word, a next token, a class or a passage's stretch",
    "edit": "show what would change an answer",
    "scan": "draw the heatmaps of a corpus",
    "claims": "test the paper's claims on a corpus",
    "merge": "join the saved shards of a scan",
    "replicate": "pool the saved scans of several training seeds",
    "eval": "measure tagging quality",
    "labels": "show which KLUE label order fits a LABEL_0... checkpoint",
    "intervene": "switch heads off or cut links in one sentence",
    "ablate": "test whether the model needs its heads and links",
    "compare": "compare two models",
    "atlas": "say what every head does",
    "review": "list a file's sentences with the likeliest wrong labels, or the least certain tags, first",
    "train": "fine-tune a tagger; by default the paper's model, but with every token labelled (see --first-subwords)",
    "fit-characters": "fit a character head onto a tagger, so that names can end inside a token",
    "export": "write a tagger as one folder that transformers' pipeline and kattn both load",
    "data": "show what is read from a corpus, and as which format",
    "stored": "list what is stored under KATTN_HOME, or delete some of it",
}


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
    parser = _Parser(prog="kattn", description="See how a Transformer reads Korean names.")
    parser.add_argument("--version", action="version", version=f"kattn {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _SUMMARIES.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == argv[0]:
            from kattn_core.cli.arguments import add_flags

            add_flags(command, name)
    return parser.parse_args(argv)
